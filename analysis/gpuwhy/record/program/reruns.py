"""The later runs of a program, and what they add to its profile."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from gpuwhy.names import short_name
from gpuwhy.profile.format import Missing
from gpuwhy.record import journal, kernels
from gpuwhy.record.common import PROBE_PASSES, Progress
from gpuwhy.record.disassemble import Cubins
from gpuwhy.record.program import injection, probe_runs, targets
from gpuwhy.record.program.digest import Digest, pin_down_fault
from gpuwhy.record.program.probe_runs import FirstRun, ProbeWatch
from gpuwhy.record.program.process import Outcome
from gpuwhy.record.program.supervisor import Supervisor
from gpuwhy.record.summed_counters import needs_all_counters
from gpuwhy.trace.launches import Traced

# Patched code can run a hundred times slower, but a run that hangs must still end.
_SLOWDOWN_ALLOWED = 20
_MIN_TIMEOUT = 120.0
_PROFILER_START_SECONDS = 8.0
_MAX_RUNS_A_PASS = 3
_MAX_NAMED = 3
# A library's kernels may spin on barriers, for longer when their code is patched.
_SAME_WORK, _SAME_WORK_IN_LIBRARY = 0.02, 0.15
_REFUSALS = ("unavailable", "no room")
_HUNG = "its probe hung, as happens when a kernel waits for the host or for another kernel"
_NO_ROOM_REMEDY = (
    "Hold less than half of the card (in JAX, set XLA_PYTHON_CLIENT_PREALLOCATE=false), or add"
    " --rerun to allow it."
)


def _records_of(target: Traced, records: list[journal.Record]) -> list[journal.Record]:
    return [r for r in records if getattr(r, "scope", None) == targets.scope(target)]


def _refusal(target: Traced, records: list[journal.Record]) -> journal.Status | None:
    statuses = journal.of_kind(_records_of(target, records), journal.Status)
    return next((status for status in statuses if status.state in _REFUSALS), None)


def _say_what_was_refused(chosen: list[Traced], records: list[journal.Record]) -> list[Missing]:
    names: dict[tuple[str, str], list[str]] = defaultdict(list)
    for target in chosen:
        if refusal := _refusal(target, records):
            names[refusal.detail, refusal.state].append(short_name(target.kernel.name))
    return [
        Missing(
            f"counters for {', '.join(own[:_MAX_NAMED])}{' and others' * (len(own) > _MAX_NAMED)}",
            reason,
            _NO_ROOM_REMEDY if state == "no room" else "",
        )
        for (reason, state), own in names.items()
    ]


def _without_unlike_launches(
    counted: list[Traced], records: list[journal.Record]
) -> list[journal.Record]:
    """The run for counters goes on to probe later launches that took as long. If one of those ran
    another number of instructions, its kernel's launches differ, and only its counters are kept."""
    probes = journal.of_kind(records, journal.Probed)
    totals = {p.scope: p.counters["instructions"] for p in probes if "instructions" in p.counters}
    in_library = {targets.scope(target) for target in counted if target.kernel.library}
    unlike = {
        probed.scope
        for probed in probes
        if probed.counts
        and not math.isclose(
            sum(row.get("executed", 0) for _, row in probed.counts),
            totals.get(probed.scope, 0),
            rel_tol=_SAME_WORK_IN_LIBRARY if probed.scope in in_library else _SAME_WORK,
        )
    }
    return [
        record
        for record in records
        if not (isinstance(record, journal.Probed) and record.scope in unlike) or record.counters
    ]


def _attach(
    digest: Digest, chosen: list[Traced], records: list[journal.Record], cubins: Cubins
) -> None:
    probed = []
    for target in chosen:
        probes = journal.of_kind(_records_of(target, records), journal.Probed)
        if (refusal := _refusal(target, records)) or not probes:
            target.kernel.skipped = refusal.detail if refusal else "no later run could probe it"
        probed.append((target.kernel, probes))
    digest.profile.missing += _say_what_was_refused(chosen, records)
    digest.profile.missing += kernels.attach(probed, cubins, digest.sources, digest.profile.codes)


@dataclass
class Reruns:
    supervisor: Supervisor
    first: Outcome
    timeout: float | None
    stop_early: bool
    progress: Progress
    _records: list[journal.Record] = field(default_factory=list)
    _missing: list[Missing] = field(default_factory=list)
    #: The scopes of the targets that are to get PC samples.
    _sampled: set[str] = field(default_factory=set)
    #: And of those that need all the counters.
    _in_full: set[str] = field(default_factory=set)
    _hangs: int = 0
    _can_go_on: bool = True

    def probe(
        self, chosen: Sequence[tuple[Digest, list[Traced]]], sample_all: bool, kept: Cubins
    ) -> None:
        """Adds what the probes find to each digest's profile. PC samples are taken of the costliest
        kernels, or with `sample_all` of every one that was chosen."""
        launches = sum((Counter(digest.launches) for digest, _ in chosen), Counter[str]())
        first = FirstRun(self.first, launches)
        every = [target for _, own in chosen for target in own]
        self._sampled = {
            targets.scope(target)
            for digest, own in chosen
            for target in (own if sample_all else targets.worth_sampling(own, digest.traced))
        }
        with kept.reading_ahead(target.launch.symbol for target in every):
            self._in_full = {
                targets.scope(t)
                for t in every
                if needs_all_counters(kept, t.launch.symbol, bool(t.kernel.library))
            }
            counted = self._pass("counters", every, first)
            self._records = _without_unlike_launches(counted, self._records)
            uncounted = [own for own in counted if not self._has(own, lambda p: p.counts)]
            self._pass("instructions", uncounted, first)
            unsampled = [
                own
                for own in counted
                if targets.scope(own) in self._sampled
                and not self._has(own, lambda p: p.samples)
                and not _refusal(own, self._records)
            ]
            self._pass("samples", unsampled, first)
            cubins = Cubins(self.supervisor.folder / "cubins", kept)
            for digest, own in chosen:
                _attach(digest, own, self._records, cubins)
        missing = [m for i, m in enumerate(self._missing) if m not in self._missing[:i]]
        for digest, _ in chosen:
            digest.profile.missing += missing

    def _has(self, target: Traced, part: Callable[[journal.Probed], object]) -> bool:
        return any(map(part, journal.of_kind(_records_of(target, self._records), journal.Probed)))

    def _pass(self, name: str, wanted: list[Traced], first: FirstRun) -> list[Traced]:
        """Returns the targets that it probed, as no later pass would reach the others."""
        known, left = len(self._records), wanted
        for _ in range(_MAX_RUNS_A_PASS):
            if not (left and self._can_go_on):
                break
            step = PROBE_PASSES.index(name)
            self.progress.step(f"running it again for {name}", step, len(PROBE_PASSES))
            left = self._run(name, left, first)
        probed = {record.scope for record in journal.of_kind(self._records[known:], journal.Probed)}
        return [target for target in wanted if targets.scope(target) in probed]

    def _run(self, name: str, wanted: list[Traced], first: FirstRun) -> list[Traced]:
        """Returns the targets that need another run, as an earlier probe stood in their way."""
        folder, confined = self.supervisor.folder, self.supervisor.confined
        (folder / "targets").write_bytes(
            targets.as_json_lines(wanted, self._sampled, self._in_full)
        )
        journals = journal.Journals(folder, name)
        # A replay through the host's memory, which --rerun allows, may take minutes.
        spare = self.first.seconds + (_PROFILER_START_SECONDS if confined else _MIN_TIMEOUT)
        watch = ProbeWatch(journals, wanted, spare)
        # One whole run shows whether the program takes the same path each time.
        stops_early = self.stop_early or (confined and name != PROBE_PASSES[0])
        rerun = self.supervisor.run(
            injection.environment(name, folder, replay_on_host=not confined),
            self._time_limit,
            lambda: watch.has_hung() or (stops_early and watch.is_done()),
        )
        found, unreached = journals.records(), watch.unreached
        journals.remove()
        self._records += found
        if not (failures := journal.missing_in(found)):
            difference = first.difference(rerun.outcome, found)
            self._missing += probe_runs.what_went_wrong(
                name, rerun, difference, confined, not unreached
            )
        elif unreached:  # Workers compete for the counters, and one of them is enough.
            self._missing += failures
        if watch.hung in unreached:  # Otherwise it has its counters, and the rest is tried again.
            self._records.append(journal.Status(watch.hung or "", "unavailable", _HUNG))
            self._hangs += 1
        # A second hang means that one kernel holds up all the others.
        self._can_go_on = rerun.outcome.ending not in ("interrupt", "timeout") and self._hangs < 2
        again = {s.scope for s in journal.of_kind(found, journal.Status) if s.state == "postponed"}
        again -= {probed.scope for probed in journal.of_kind(found, journal.Probed)}
        again |= unreached - {watch.hung} if watch.hung else set()
        return [target for target in wanted if targets.scope(target) in again]

    @property
    def _time_limit(self) -> float:
        if self.first.ending == "timeout" and self.timeout:
            return self.timeout + _MIN_TIMEOUT
        return max(_SLOWDOWN_ALLOWED * self.first.seconds, _MIN_TIMEOUT)

    def find_fault(self, digests: Sequence[Digest]) -> None:
        self.progress.step("running it again to find the kernel that faulted", 0, 1)
        folder = self.supervisor.folder / "blocking"
        folder.mkdir()
        environment = {**injection.environment("trace", folder), "CUDA_LAUNCH_BLOCKING": "1"}
        self.supervisor.run(environment, self._time_limit, lambda: False)
        for digest in digests:
            pin_down_fault(digest.program, journal.Journals(folder, "trace").read(), digest.sources)
