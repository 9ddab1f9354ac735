"""The later runs of a program, each of which applies one probe to the chosen launches."""

import subprocess
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from gpuwhy.profile.format import Missing, Profile
from gpuwhy.record import journal, kernels
from gpuwhy.record.common import PROBE_PASSES, Progress
from gpuwhy.record.disassemble import Cubins
from gpuwhy.record.program import injection, process, targets
from gpuwhy.record.program.digest import Digest
from gpuwhy.record.program.failures import pin_down_fault
from gpuwhy.record.program.launches import Traced
from gpuwhy.record.program.stdin import StdinWatch

# Patched code can run a hundred times slower, but a run that hangs must still end.
_SLOWDOWN_ALLOWED = 20
_LEAST_TIMEOUT = 120.0


class Journals:
    """The journals of one pass, as its processes make them."""

    def __init__(self, folder: Path, pass_name: str) -> None:
        self._folder, self._pattern = folder, f"{pass_name}-*.jsonl"
        self._known: dict[Path, journal.Journal] = {}

    def read(self) -> list[journal.Journal]:
        for path in sorted(self._folder.glob(self._pattern)):
            if path not in self._known:
                self._known[path] = journal.Journal(path)
            self._known[path].read_more()
        return list(self._known.values())

    def records(self) -> list[journal.Record]:
        return [record for log in self.read() for record in log.records]


def _records_of(target: Traced, records: list[journal.Record]) -> list[journal.Record]:
    return [r for r in records if getattr(r, "scope", None) == targets.scope(target)]


def _attach(
    digest: Digest, chosen: list[Traced], records: list[journal.Record], cubins: Cubins
) -> None:
    probed = []
    for target in chosen:
        own = _records_of(target, records)
        probes = journal.of_kind(own, journal.Probed)
        refusals = [status.detail for status in journal.of_kind(own, journal.Status)]
        if refusals or not probes:
            target.kernel.skipped = refusals[0] if refusals else "no later run could probe it"
        probed.append((target.kernel, probes))
    digest.profile.codes, missing = kernels.attach(probed, cubins, digest.sources)
    digest.profile.missing += missing


@dataclass
class Reruns:
    command: Sequence[str]
    folder: Path
    stdin: StdinWatch
    first: process.Outcome
    timeout: float | None
    stop_early: bool
    progress: Progress
    #: The kernels of a profile for which PC samples are worth a run.
    worth_sampling: Callable[[Profile], Collection[str]]

    def probe(self, chosen: Sequence[tuple[Digest, list[Traced]]]) -> None:
        """Adds what the probes find to each digest's profile."""
        expected = sum((Counter(digest.launches) for digest, _ in chosen), Counter[str]())
        records: list[journal.Record] = []
        missing: list[Missing] = []

        def goes_on_after(name: str, wanted: list[Traced]) -> bool:
            step = PROBE_PASSES.index(name)
            self.progress.step(f"running it again for {name}", step, len(PROBE_PASSES))
            outcome, found = self._run(name, wanted)
            records.extend(found)
            missing.extend(
                journal.missing_in(found) or self._deviations(name, outcome, found, expected)
            )
            reached = any(hasattr(record, "scope") for record in found)
            return reached and outcome.ending not in ("interrupt", "timeout")

        everything = [target for _, own in chosen for target in own]
        cubins = Cubins(self.folder / "cubins")
        if goes_on := goes_on_after("counters", everything):
            with cubins.reading_ahead(target.launch.symbol for target in everything):
                goes_on = goes_on_after("instructions", everything)
        unsettled: list[tuple[Digest, Traced]] = []
        for digest, own in chosen:
            _attach(digest, own, records, cubins)
            ids = self.worth_sampling(digest.profile) if goes_on else ()
            unsettled += [(digest, target) for target in own if target.kernel.id in ids]
        if unsettled:
            goes_on_after("samples", [target for _, target in unsettled])
        for digest, target in unsettled:
            probes = journal.of_kind(_records_of(target, records), journal.Probed)
            kernels.absorb(target.kernel, probes, digest.profile.codes)
        for digest, _ in chosen:
            digest.profile.missing += [m for i, m in enumerate(missing) if m not in missing[:i]]

    def _run(self, name: str, wanted: list[Traced]) -> tuple[process.Outcome, list[journal.Record]]:
        (self.folder / "targets").write_text(targets.as_text(wanted))
        scopes = {targets.scope(target) for target in wanted}
        journals = Journals(self.folder, name)

        def all_probed() -> bool:
            return self.stop_early and scopes <= {
                getattr(r, "scope", None) for r in journals.records()
            }

        return (
            self._run_quietly(injection.environment(name, self.folder), all_probed),
            journals.records(),
        )

    def find_fault(self, digests: Sequence[Digest]) -> None:
        self.progress.step("running it again to find the kernel that faulted", 0, 1)
        folder = self.folder / "blocking"
        folder.mkdir()
        self._run_quietly(
            {**injection.environment("trace", folder), "CUDA_LAUNCH_BLOCKING": "1"}, lambda: False
        )
        for digest in digests:
            pin_down_fault(digest.program, Journals(folder, "trace").read(), digest.sources)

    def _run_quietly(
        self, environment: dict[str, str], should_stop: Callable[[], bool]
    ) -> process.Outcome:
        quiet = subprocess.DEVNULL
        streams = process.Streams(None if self.stdin.rewind() else quiet, quiet, quiet)
        timeout = max(_SLOWDOWN_ALLOWED * self.first.seconds, _LEAST_TIMEOUT)
        if self.first.ending == "timeout" and self.timeout:
            timeout = self.timeout + _LEAST_TIMEOUT
        return process.run(self.command, environment, streams, timeout, should_stop)

    def _deviations(
        self,
        name: str,
        outcome: process.Outcome,
        found: list[journal.Record],
        expected: Counter[str],
    ) -> list[Missing]:
        if outcome.ending in ("interrupt", "timeout"):
            return [
                Missing(
                    name,
                    "the run for them was ended by"
                    f" {'an' if outcome.ending == 'interrupt' else 'a'} {outcome.ending}",
                )
            ]
        if outcome.ending == "stopped" or self.first.ending != "exit":
            return []
        ends = journal.of_kind(found, journal.End)
        counted = sum((Counter(end.launches) for end in ends), Counter[str]())
        if (outcome.ending, outcome.status) != (self.first.ending, self.first.status):
            difference = f"it ended with {outcome.ending} {outcome.status}"
        elif ends and counted != expected:
            changed = ((counted - expected) + (expected - counted)).total()
            difference = f"it differed by {changed:,} launches"
        else:
            return []
        return [
            Missing(
                "a faithful rerun",
                f"a later run took another path than the first: {difference}",
                "Counters may be of other data than the times. Fix the program's seeds and inputs.",
            )
        ]
