"""Describes the time in a kernel that no finding accounts for, and decides the outcome."""

from collections.abc import Iterator
from dataclasses import dataclass

from gpuwhy import units
from gpuwhy.diagnosis.parts import Part, parts
from gpuwhy.diagnosis.result import (
    Coverage,
    Diagnosis,
    KernelRow,
    Related,
    Result,
    Role,
    Unexplained,
)
from gpuwhy.diagnosis.verdict import NOT_LOOKED_INTO
from gpuwhy.model.demands import RESOURCE_NAMES
from gpuwhy.model.time_model import NEAR_ROOF
from gpuwhy.profile.format import Kernel
from gpuwhy.profile.types import Location

#: Less than this share of the time gets no entry of its own.
MIN_SHARE = 0.02
MAX_ENTRIES = 50
MAX_PARTS_OF_A_KERNEL = 3
#: If a kernel's fixes leave more than this share of its time, what they leave is unexplained.
MAX_LEFT_BY_FIXES = 0.6
#: The outcome is "at-limit" only if this share of the time is near a limit of the card.
MIN_AT_LIMIT = 0.85
#: Below this share of checked time, the outcome is "not-checked".
MIN_CHECKED = 0.5
# SMs count as idle if they are, on average, active for less than this share of the launch.
_MAX_BALANCE = 0.75
_MAX_SHARE_IN_CALLS = 0.5


@dataclass(frozen=True)
class KernelTime:
    """A kernel's part of the time that is being explained."""

    kernel: Kernel
    row: KernelRow
    seconds: float
    #: The share of it that would remain after its findings' fixes.
    left: float = 1
    #: The line that launches it.
    launch: Location | None = None

    @property
    def is_checked(self) -> bool:
        return self.row.bound is not None or self.left < 1


def entry_at(location: Location | None, entry: Unexplained) -> Unexplained:
    if location:
        entry.file, entry.line = location.file, location.line
    return entry


def _where(part: Part) -> str:
    line = f"line {part.location.line}" if part.location else None
    if part.function:
        return f"in {part.function}" + (f", called on {line}," if line else "")
    if part.loop:
        return f"in the loop on line {part.loop.line},"
    return f"on {line}," if line else "spent"


def _why_not_checked(row: KernelRow) -> str:
    if row.verdict.startswith(NOT_LOOKED_INTO):
        return f"{row.name} was {row.verdict}"
    return f"there are too few counters to tell what limits {row.name}"


class _Describer:
    def __init__(self, time: KernelTime, diagnosis: Diagnosis, whole: float) -> None:
        self._time, self._whole, self._profile = time, whole, diagnosis.profile
        self._analysis = diagnosis.analyses[time.kernel.id]
        own = [f for f in diagnosis.result.findings if f.kernel_id == time.kernel.id]
        steps = [step for step in time.row.steps if any(step.rule == f.rule for f in own)]
        #: What would limit the kernel once its findings are fixed.
        self._next_bound = own[0].next_bound if own else None
        if len(steps) > 1:
            self._next_bound = steps[-1].next_bound

    def _entry(self, share: float, summary: str, unit: str | None = None) -> Unexplained:
        time = self._time
        seconds = share * time.left * time.seconds
        entry = Unexplained(
            kernel=time.row.name,
            kernel_id=time.row.id,
            unit=unit,
            seconds=seconds,
            share=seconds / self._whole,
            summary=summary,
            checked=time.is_checked,
        )
        return entry_at(time.launch, entry)

    def _of_part(self, part: Part, active: float) -> Unexplained:
        time, share = self._time, part.share * active
        bound, next_bound = time.row.bound, self._next_bound
        if next_bound and next_bound != bound and part.unit == bound:  # The fix relieves this unit.
            where = f"{_where(part)} " if part.location or part.function else ""
            summary = (
                f"after its fixes, {units.percent(share * time.left)} of {time.row.name} would"
                f" remain, {where}limited by {RESOURCE_NAMES[next_bound]}"
            )
            entry = self._entry(share, summary, next_bound)
        else:
            summary = f"{units.percent(share)} of {time.row.name} is {_where(part)} {part.state}"
            if not (part.measured or "estimated" in part.state):
                summary += " (estimated)"
            entry = self._entry(share, summary, part.unit)
        entry.function = part.function
        if part.location and not time.kernel.library:
            others: dict[Role, Location | None] = {
                "launch": time.launch,
                "code": part.inner_location,
            }
            entry.related = [Related(at.file, at.line, role) for role, at in others.items() if at]
            entry_at(part.location, entry)
        return entry

    def entries(self) -> Iterator[Unexplained]:
        kernel, row, card = self._time.kernel, self._time.row, self._profile.card
        if not self._time.is_checked:
            yield self._entry(1, _why_not_checked(row))
            return
        if row.bound == "launch":
            summary = f"{row.name} takes hardly longer than an empty kernel, each time that it runs"
            yield self._entry(1, summary, "launch")
            return
        counted, active = self._analysis.counted, 1.0
        is_idle = counted and counted.workload.balance < _MAX_BALANCE and self._time.left == 1
        # Blocks that end late because of what they call are explained by those calls.
        if counted and card and is_idle and counted.share_outside_code < _MAX_SHARE_IN_CALLS:
            active = counted.workload.balance
            yield self._entry(
                1 - active,
                f"the SMs are idle for {units.percent(min(1 - active, 0.99))} of {row.name}, which"
                f" has {units.counted(kernel.launch.blocks, 'block')} for {card.sms} SMs",
                "idle_sms",
            )
            if (row.roof_fraction or 0) >= NEAR_ROOF * active:  # Those with work are busy.
                return
        found = parts(kernel, self._analysis, self._profile)[:MAX_PARTS_OF_A_KERNEL]
        if found and not kernel.library:
            yield from (self._of_part(part, active) for part in found)
        elif self._time.left == 1:
            yield self._entry(active, f"{row.name} is {row.verdict}", row.bound)
        else:
            yield self._entry(active, f"the fixes leave most of {row.name}'s time", row.bound)


def in_kernels(times: list[KernelTime], diagnosis: Diagnosis, whole: float) -> list[Unexplained]:
    """The entries for those kernels that are not at a limit, and that no fix makes much faster.
    `whole` is the time of which their shares are taken."""
    left = [time for time in times if not time.row.at_limit and time.left > MAX_LEFT_BY_FIXES]
    entries = [
        entry
        for time in left
        if time.seconds >= MIN_SHARE * whole
        for entry in _Describer(time, diagnosis, whole).entries()
    ]
    for checked, said in ((True, "have no finding"), (False, "were only timed")):
        small = [t for t in left if t.seconds < MIN_SHARE * whole and t.is_checked == checked]
        if seconds := sum(time.left * time.seconds for time in small):
            kernels = units.counted(len(small), "shorter kernel")
            entries.append(
                Unexplained(
                    seconds=seconds,
                    share=seconds / whole,
                    summary=f"{kernels} {said}",
                    checked=checked,
                )
            )
    return entries


def conclude(
    result: Result, entries: list[Unexplained], coverage: Coverage, is_whole: bool
) -> None:
    """Sets the outcome. `is_whole` says whether the recording is complete and undisturbed."""
    entries = sorted((e for e in entries if e.share >= MIN_SHARE), key=lambda e: -e.seconds)
    result.unexplained, result.coverage = entries[:MAX_ENTRIES], coverage
    if result.findings:
        result.outcome = "findings"
    elif is_whole and coverage.at_limit >= MIN_AT_LIMIT:
        result.outcome = "at-limit"
    elif coverage.checked >= MIN_CHECKED and any(entry.checked for entry in entries):
        result.outcome = "unexplained"
    else:
        result.outcome = "not-checked"
