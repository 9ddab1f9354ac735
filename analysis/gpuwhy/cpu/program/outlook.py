"""What the GPU's time could come down to: with the fixes that were found, and with any fix."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from gpuwhy.cpu.payback import beats
from gpuwhy.cpu.program.diagnosed import Diagnosed
from gpuwhy.cpu.result import Outlook, ScopeComparison
from gpuwhy.facts.program import ProgramFacts, needless_share
from gpuwhy.profile.program import Program, TimeBreakdown
from gpuwhy.rules import pageable_transfer

COPIES: tuple[Literal["copy_to_device", "copy_to_host"], ...] = ("copy_to_device", "copy_to_host")
# A fix that saves less of what is left is not worth naming.
_MIN_SHARE = 0.05
_CEILINGS = ("pinned_to_device", "pinned_to_host", "launch_and_sync_seconds")


@dataclass(frozen=True)
class Prediction:
    outlook: Outlook
    fixes: list[str] = field(default_factory=list)
    fixed_seconds: float | None = None
    #: The time that no fix removes, by category.
    floor: TimeBreakdown = field(default_factory=dict)

    @property
    def floor_seconds(self) -> float | None:
        return sum(self.floor.values()) if self.floor else None


@dataclass(frozen=True)
class _Fix:
    rules: list[str]
    saved: float
    #: The categories that it shortens, each with the least time that it leaves there.
    leaves: TimeBreakdown


def _needed_copies(facts: ProgramFacts, parts: TimeBreakdown, pinned: bool) -> TimeBreakdown:
    """The time of the copies in each direction, without those of unchanged data."""
    rates = facts.ceilings.pinned_to_device, facts.ceilings.pinned_to_host
    left: TimeBreakdown = {}
    for kind, rate in zip(COPIES, rates, strict=True):
        needed = sum(
            (1 - needless_share(c)) * min(c.exposed_seconds, c.bytes / rate if pinned else math.inf)
            for c in facts.calls(kind)
            if not c.is_small
        )
        left[kind] = parts.get(kind, 0) * min(needed / max(facts.seconds(kind), 1e-12), 1)
    return left


def _floor(compared: ScopeComparison, facts: ProgramFacts, waited_launches: float) -> TimeBreakdown:
    # Copies in the two directions can overlap, so only the longer is sure to remain.
    direction, copying = max(
        _needed_copies(facts, compared.breakdown, True).items(), key=lambda c: c[1]
    )
    launching = min(waited_launches * facts.ceilings.launch_and_sync_seconds, compared.gpu_seconds)
    contexts = sum(calls.count for calls in facts.loops("context")) or 1
    starting = compared.breakdown.get("context", 0) / contexts if compared.scope == "process" else 0
    return {direction: copying, "launch": launching, "context": starting}


def _kernel_fixes(diagnosed: Diagnosed, kernel_seconds: float) -> Iterator[_Fix]:
    """Scales the kernels' savings over the whole run to the kernel time that is compared."""
    for rules, saved in diagnosed.kernel_savings:
        scaled = kernel_seconds * saved / max(diagnosed.kernel_seconds, 1e-12)
        yield _Fix(rules, scaled, {"kernels": 0})


def _program_fixes(
    compared: ScopeComparison, facts: ProgramFacts, diagnosed: Diagnosed, count: int
) -> Iterator[_Fix]:
    needed = _needed_copies(facts, compared.breakdown, pinned=False)
    for rule, cause in diagnosed.causes:
        # Of the one-time costs, only compiling has a fix that leaves the job as it is.
        helps = not cause.one_time or ("compile" in rule.shortens and compared.scope == "process")
        if helps and rule.shortens and not cause.note_only:
            leaves = {category: needed.get(category, 0) for category in rule.shortens}
            yield _Fix([rule.id], (cause.saved or 0) / count, leaves)


def _pinning(parts: TimeBreakdown, facts: ProgramFacts) -> _Fix:
    """What pinned memory would save. Its rule cannot say, as that ignores single copies."""
    needed, pinned = (_needed_copies(facts, parts, pinned) for pinned in (False, True))
    directions = {c.kind for c in facts.calls(*COPIES) if c.pageable and not c.is_small}
    leaves: TimeBreakdown = {
        direction: pinned[direction] for direction in COPIES if direction in directions
    }
    return _Fix(
        [pageable_transfer.RULE.id],
        sum(needed[direction] - pinned[direction] for direction in leaves),
        leaves,
    )


def _after(fixes: Sequence[_Fix], compared: ScopeComparison) -> tuple[list[str], float]:
    """The rules worth naming, and the time left after their fixes. No saving counts twice."""
    parts, named = dict(compared.breakdown), []
    for fix in sorted(fixes, key=lambda fix: -fix.saved):
        room = {c: max(parts.get(c, 0) - least, 0) for c, least in fix.leaves.items()}
        saved = min(fix.saved, sum(room.values()))
        if saved <= _MIN_SHARE * sum(parts.values()):
            continue
        named += fix.rules
        for category, seconds in room.items():
            parts[category] = parts.get(category, 0) - saved * seconds / sum(room.values())
    return list(dict.fromkeys(named)), sum(parts.values())


def predict(
    compared: ScopeComparison, program: Program, facts: ProgramFacts, diagnosed: Diagnosed
) -> Prediction:
    won = compared.winner == "gpu"
    if program.managed_memory or not all(ceiling in facts for ceiling in _CEILINGS):
        return Prediction("wins" if won else "open")
    count = max(program.asked_range.count, 1) if program.asked_range else 1
    # Problems too small for a launch are separate ones, and each result has to be waited for.
    separate = diagnosed.is_too_small
    waits = sum(calls.count for calls in facts.calls("sync", "copy_to_host"))
    floor = _floor(compared, facts, max(min(facts.launches, waits) / count * separate, 1))
    fixes = [*_kernel_fixes(diagnosed, compared.breakdown.get("kernels", 0))]
    fixes += [
        *_program_fixes(compared, facts, diagnosed, count),
        _pinning(compared.breakdown, facts),
    ]
    named, fixed = _after(fixes, compared)
    fixed = min(max(fixed, sum(floor.values())), compared.gpu_seconds)
    outlook: Outlook = "open"
    if beats(fixed, compared.cpu_seconds):
        outlook = "wins" if won else "fixable"
    elif sum(floor.values()) >= compared.cpu_seconds:
        outlook = "never"
    return Prediction(outlook, named, fixed if named else None, floor)
