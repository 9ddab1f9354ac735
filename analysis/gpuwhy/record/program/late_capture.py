"""Counters for a program that runs only once: saves a few launches, and probes them afterwards."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from gpuwhy.errors import GpuwhyError
from gpuwhy.files import write_atomically
from gpuwhy.library_names import collective_of_kernel, library_of
from gpuwhy.names import kernel_name, short_name
from gpuwhy.profile import capture as fmt
from gpuwhy.profile.format import Missing
from gpuwhy.record import journal, kernels, replay
from gpuwhy.record.common import PROBE_PASSES, Progress
from gpuwhy.record.disassemble import Cubin, Cubins
from gpuwhy.record.program import injection, wanted
from gpuwhy.record.program.digest import Digest
from gpuwhy.record.program.running import shares_of_late
from gpuwhy.record.sources import without_folders
from gpuwhy.trace.launches import Traced
from gpuwhy.trace.shape import Launch

MAX_KERNELS, MAX_BYTES = 3, 2 * 10**9
#: Saving stops the program for 0.75 s a gigabyte, so this is 2.5% of its time so far.
BYTES_A_SECOND = MAX_BYTES // 60
MIN_SHARE = 0.1
# The saved launch stands for the typical one if their times are this close, or if both are short.
_SAME_WORK, _SAME_SECONDS = 0.15, 5e-6


@dataclass(frozen=True)
class _Request:
    wanted: journal.Wanted
    launch: Launch
    log: journal.Journal
    device: journal.Device


def _costliest(log: journal.Journal) -> Iterator[tuple[float, Launch]]:
    """The user's own launches outside graphs, each with its time of late."""
    for seconds, share, launch in shares_of_late(log, in_graphs=False):
        name = kernel_name(launch.symbol)
        if share > MIN_SHARE and not (library_of(name) or collective_of_kernel(name)):
            yield seconds, launch


class LateCapture:
    def __init__(self, folder: Path) -> None:
        self._folder, self._kept = folder, Cubins(folder / injection.KEPT)
        self._requests: list[_Request] = []

    @property
    def has_asked(self) -> bool:
        return bool(self._requests)

    def request(self, seconds: float) -> None:
        """Asks the busiest process of a program that has run this long to save its launches."""
        logs = journal.Journals(self._folder, "trace").read()
        found = [(log, sorted(_costliest(log), key=lambda own: -own[0])) for log in logs]
        found = [(log, own) for log, own in found if own and len(log.all(journal.Device)) == 1]
        if not found:
            return
        log, costliest = max(found, key=lambda pair: pair[1][0][0])
        self._kept.look()
        chosen = [(own, self._kept.find(own.symbol, None)) for _, own in costliest[:MAX_KERNELS]]
        room = min(int(BYTES_A_SECOND * seconds), MAX_BYTES) // len(chosen)
        for number, (launch, cubin) in enumerate(chosen):
            if cubin:
                folder = self._folder / f"late-{number}"
                folder.mkdir()
                folder.with_suffix(".cubin").symlink_to(cubin)
                own = journal.Wanted(str(folder), "", "", launch.as_called(), False, 0, False, room)
                self._requests.append(_Request(own, launch, log, log.all(journal.Device)[0]))
        lines = msgspec.json.Encoder().encode_lines(one.wanted for one in self._requests)
        if lines:
            write_atomically(log.path.with_suffix(".wanted"), lines)

    def _probes(
        self, request: _Request, is_interrupted: Callable[[], bool]
    ) -> list[journal.Probed]:
        request.log.read_more()
        folder = Path(request.wanted.folder)
        if not (capture := wanted.complete(request.wanted, request.log.records, "")):
            return []
        saved = {variable.symbol: index for index, variable in enumerate(capture.variables)}
        variables = {name: saved.get(name, -1) for name in Cubin.read(folder / fmt.CODE).variables}
        own = journal.Candidate("1", str(folder / fmt.CODE), replay.launch_of(capture), variables)
        plan = journal.Plan(
            "", str(folder), replay.as_record(capture), [], own, [], False, False, 0
        )
        replayer = replay.Replayer(plan, folder, card=request.device.visible_as)
        probes = []
        for name in PROBE_PASSES:
            if is_interrupted():
                break
            records = replayer.probe(name, [own])
            if lacks := journal.missing_in(records):
                raise GpuwhyError(f"its saved launch could not be probed: {lacks[0].reason}")
            probes += journal.of_kind(records, journal.Probed)
        for parameter in (parameter for probed in probes for parameter in probed.parameters):
            parameter.bytes = None  # The replay maps more than the program had allocated.
        return probes

    def _attach(self, digest: Digest, traced: Traced, probes: list[journal.Probed]) -> bool:
        seconds, typical = (
            1e-9 * probes[0].counters.get("nanoseconds", 0),
            traced.kernel.typical_seconds,
        )
        if abs(seconds - typical) > _SAME_WORK * typical + _SAME_SECONDS:
            return False
        kernels.attach([(traced.kernel, probes)], self._kept, digest.sources, digest.profile.codes)
        return True

    def probe(
        self, digests: Sequence[Digest], progress: Progress, is_interrupted: Callable[[], bool]
    ) -> list[str]:
        """Once the program has ended. Returns the names of the kernels that got counters."""
        names = []
        for step, request in enumerate(self._requests):
            progress.step("replaying saved launches", step, len(self._requests))
            name = short_name(kernel_name(request.launch.symbol))
            users = [(d, own) for d in digests for own in d.traced if own.launch == request.launch]
            try:
                probes = self._probes(request, is_interrupted) if users else []
                if probes and not sum(self._attach(*user, probes) for user in users):
                    raise GpuwhyError("the launch that was saved is not a typical one")
                names += [name] * bool(probes)
            except (GpuwhyError, OSError) as error:
                for digest, _ in users:
                    digest.profile.missing.append(
                        Missing(f"counters for {name}", without_folders(str(error)))
                    )
        return names
