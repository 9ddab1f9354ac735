"""What the GPU's time could come down to: with the fixes that were found, and with any fix."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from gpuwhy.diagnosis.engine import Fired
from gpuwhy.diagnosis.result import Contest, Result
from gpuwhy.diagnosis.versus.contests import beats
from gpuwhy.facts.program import ProgramFacts, needless_share
from gpuwhy.profile.program import Ledger, Program
from gpuwhy.rules import pageable_transfer, too_small
from gpuwhy.rules.base import ProgramCause

COPIES: tuple[Literal["copy_to_device", "copy_to_host"], ...] = ("copy_to_device", "copy_to_host")
# A fix that saves less of what is left is not worth naming.
_MIN_SHARE = 0.05
_CEILINGS = ("pinned_to_device", "pinned_to_host", "launch_and_sync_seconds")


@dataclass(frozen=True)
class Prospect:
    outlook: Literal["wins", "fixable", "open", "never"]
    fixes: list[str] = field(default_factory=list)
    fixed_seconds: float | None = None
    #: What no fix removes, by line.
    floor: Ledger = field(default_factory=dict)

    @property
    def floor_seconds(self) -> float | None:
        return sum(self.floor.values()) if self.floor else None


@dataclass(frozen=True)
class _Fix:
    rules: list[str]
    saved: float
    #: The lines that it shortens, each with the least that it leaves of it.
    leaves: Ledger


def _needed_copies(facts: ProgramFacts, lines: Ledger, pinned: bool) -> Ledger:
    """What is left of these lines without the copies that bring nothing new."""
    rates = facts.ceilings.pinned_to_device, facts.ceilings.pinned_to_host
    left: Ledger = {}
    for kind, rate in zip(COPIES, rates, strict=True):
        needed = sum(
            (1 - needless_share(c)) * min(c.exposed_seconds, c.bytes / rate if pinned else math.inf)
            for c in facts.calls(kind)
            if not c.is_small
        )
        left[kind] = lines.get(kind, 0) * min(needed / max(facts.seconds(kind), 1e-12), 1)
    return left


def _floor(contest: Contest, facts: ProgramFacts, round_trips: float) -> Ledger:
    # Copies in the two directions can overlap, so only the longer is sure to remain.
    way, copying = max(_needed_copies(facts, contest.ledger, True).items(), key=lambda c: c[1])
    launching = min(round_trips * facts.ceilings.launch_and_sync_seconds, contest.gpu_seconds)
    contexts = sum(calls.count for calls in facts.loops("context")) or 1
    starting = contest.ledger.get("context", 0) / contexts if contest.scope == "process" else 0
    return {way: copying, "launch": launching, "context": starting}


def _kernel_fixes(result: Result, kernel_seconds: float) -> Iterator[_Fix]:
    """A kernel's fixes together save what they would one after another, which is not their sum."""
    total = max(sum(row.total_seconds or 0 for row in result.kernels), 1e-12)
    for row in result.kernels:
        found = [f for f in result.findings if f.kernel_id == row.id and f.seconds_saved]
        if not found:
            continue
        best = max(found, key=lambda finding: finding.seconds_saved or 0)
        saved, names = best.seconds_saved or 0, [best.rule]
        together = math.prod(step.speedup for step in row.steps)
        if best.speedup and 1 < best.speedup < together:
            saved *= (1 - 1 / together) / (1 - 1 / best.speedup)
            names = [step.rule for step in row.steps]
        yield _Fix(names, kernel_seconds * saved / total, {"kernels": 0})


def _program_fixes(
    contest: Contest, facts: ProgramFacts, causes: Sequence[Fired[ProgramCause]], count: int
) -> Iterator[_Fix]:
    needed = _needed_copies(facts, contest.ledger, pinned=False)
    for found in causes:
        rule, cause = found.rule, found.cause
        # Of the one-time costs, only compiling has a fix that leaves the job as it is.
        helps = not cause.one_time or ("compile" in rule.shortens and contest.scope == "process")
        if helps and rule.shortens and not cause.note_only:
            leaves = {category: needed.get(category, 0) for category in rule.shortens}
            yield _Fix([rule.id], (cause.saved or 0) / count, leaves)


def _pinning(lines: Ledger, facts: ProgramFacts) -> _Fix:
    """Worked out here, as it counts for single copies too, which its rule leaves alone."""
    needed, pinned = (_needed_copies(facts, lines, pinned) for pinned in (False, True))
    ways = {c.kind for c in facts.calls(*COPIES) if c.pageable and not c.is_small}
    leaves: Ledger = {way: pinned[way] for way in COPIES if way in ways}
    return _Fix(
        [pageable_transfer.RULE.id], sum(needed[way] - pinned[way] for way in leaves), leaves
    )


def _after(fixes: Sequence[_Fix], contest: Contest) -> tuple[list[str], float]:
    """The rules that count, and the time that is left. No second is saved twice."""
    lines, named = dict(contest.ledger), []
    for fix in sorted(fixes, key=lambda fix: -fix.saved):
        room = {c: max(lines.get(c, 0) - least, 0) for c, least in fix.leaves.items()}
        saved = min(fix.saved, sum(room.values()))
        if saved <= _MIN_SHARE * sum(lines.values()):
            continue
        named += fix.rules
        for category, seconds in room.items():
            lines[category] = lines.get(category, 0) - saved * seconds / sum(room.values())
    return list(dict.fromkeys(named)), sum(lines.values())


def of(
    contest: Contest,
    program: Program,
    facts: ProgramFacts,
    result: Result,
    causes: Sequence[Fired[ProgramCause]],
) -> Prospect:
    won = contest.winner == "gpu"
    if program.managed_memory or not all(ceiling in facts for ceiling in _CEILINGS):
        return Prospect("wins" if won else "open")
    count = max(program.asked_range.count, 1) if program.asked_range else 1
    # Problems too small for a launch are separate ones, and each result has to be waited for.
    separate = any(finding.rule == too_small.RULE.id for finding in result.findings)
    waits = sum(calls.count for calls in facts.calls("sync", "copy_to_host"))
    floor = _floor(contest, facts, max(min(facts.launches, waits) / count * separate, 1))
    fixes = [*_kernel_fixes(result, contest.ledger.get("kernels", 0))]
    fixes += [*_program_fixes(contest, facts, causes, count), _pinning(contest.ledger, facts)]
    named, fixed = _after(fixes, contest)
    fixed = min(max(fixed, sum(floor.values())), contest.gpu_seconds)
    outlook: Literal["wins", "fixable", "open", "never"] = "open"
    if beats(fixed, contest.cpu_seconds):
        outlook = "wins" if won else "fixable"
    elif sum(floor.values()) >= contest.cpu_seconds:
        outlook = "never"
    return Prospect(outlook, named, fixed if named else None, floor)
