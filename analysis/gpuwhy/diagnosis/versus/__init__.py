"""A program against the CPU: which lines make the GPU lose, and whether any fix could win."""

from collections.abc import Sequence

from gpuwhy.diagnosis.engine import Fired
from gpuwhy.diagnosis.result import Result, Versus
from gpuwhy.diagnosis.versus import advice, contests, prospects, timers
from gpuwhy.facts.program import ProgramFacts
from gpuwhy.profile.program import Program, Rival
from gpuwhy.rules import invalidates_time
from gpuwhy.rules.base import ProgramCause


def _obstacle(result: Result, program: Program, is_complete: bool) -> str | None:
    if not is_complete or program.status:
        return "the program did not end normally"
    if finding := next((f for f in result.findings if invalidates_time(f.rule)), None):
        return f"the GPU's time is not that of the real work ({finding.rule})"
    return None if result.kernels else "no kernel ran"


def add_to(
    result: Result,
    program: Program,
    rival: Rival,
    facts: ProgramFacts,
    is_complete: bool,
    causes: Sequence[Fired[ProgramCause]],
) -> None:
    """`result` already has its findings, and `causes` are those of the program rules."""
    if obstacle := _obstacle(result, program, is_complete):
        result.warnings.append(f"it was not compared with the CPU, as {obstacle}")
        return
    held = contests.hold(program, rival, facts)
    prospect = prospects.of(held[-1], program, facts, result, causes)
    result.versus_cpu = Versus(
        contests=held,
        outlook=prospect.outlook,
        advice=advice.on(held, prospect, result),
        fixes=prospect.fixes,
        fixed_seconds=prospect.fixed_seconds,
        floor_seconds=prospect.floor_seconds,
        timer_warnings=timers.warnings(program, facts),
    )
