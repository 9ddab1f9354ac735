"""A program against the CPU: which costs make the GPU lose, and whether any fix could win."""

from gpuwhy.cpu.program import advice, outlook, scopes, timers
from gpuwhy.cpu.program.diagnosed import Diagnosed
from gpuwhy.cpu.result import ProgramComparison
from gpuwhy.facts.program import ProgramFacts
from gpuwhy.profile.program import CpuBaseline, Program


def compare(
    program: Program, baseline: CpuBaseline, facts: ProgramFacts, diagnosed: Diagnosed
) -> ProgramComparison:
    compared = scopes.compare(program, baseline, facts)
    prediction = outlook.predict(compared[-1], program, facts, diagnosed)
    return ProgramComparison(
        scopes=compared,
        outlook=prediction.outlook,
        advice=advice.on(compared, prediction, diagnosed),
        fixes=prediction.fixes,
        fixed_seconds=prediction.fixed_seconds,
        floor_seconds=prediction.floor_seconds,
        timer_warnings=timers.warnings(program, facts),
    )
