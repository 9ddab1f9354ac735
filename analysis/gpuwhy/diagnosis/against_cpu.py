"""Adds the comparison with the CPU to the diagnosis of a case or of a program."""

import math
from collections.abc import Iterator
from dataclasses import replace

from gpuwhy import units
from gpuwhy.cpu import bench
from gpuwhy.cpu import program as cpu_program
from gpuwhy.cpu.program.diagnosed import Diagnosed
from gpuwhy.diagnosis import engine
from gpuwhy.diagnosis.result import CaseRow, Finding, Result
from gpuwhy.facts import Subject
from gpuwhy.facts.cpu_result import CpuResult
from gpuwhy.facts.program import ProgramFacts
from gpuwhy.model.time_model import NEAR_ROOF
from gpuwhy.profile.cases import Case, Variant
from gpuwhy.profile.format import Profile
from gpuwhy.profile.program import Program
from gpuwhy.rules import invalidates_time, too_small


def _findings(variant: Variant, at: CpuResult) -> Iterator[Finding]:
    """They have no `seconds_saved`, as the bench cannot know what a program around the kernel
    pays, and so they are ranked after the kernels' findings."""
    for found in engine.fired(Subject([at])):
        finding = found.finding("trace")
        finding.case, finding.size = variant.case, at.sample.size
        finding.variant = None if found.cause.concerns_whole_case else variant.id
        yield finding


def add_to_case(result: Result, row: CaseRow, case: Case, profile: Profile) -> None:
    sweeps = bench.sweeps_of(case, profile)
    if not sweeps:
        return
    row.break_even = bench.break_evens(sweeps[0][1], case.unit)
    size = row.break_even.resident.size
    wins_from = f"{units.count(size)} {case.unit}" if size else None
    for variant, sweep in sweeps:
        if not sweep.results:
            continue
        row.comparisons.append(bench.compare(variant, sweep, case.unit))
        if (at := sweep.near(variant.size)).sample.size == variant.size:
            result.findings += _findings(variant, replace(at, wins_from=wins_from))


def _why_not_compared(result: Result, program: Program) -> str | None:
    if not result.complete or program.status:
        return "the program did not end normally"
    if finding := next((f for f in result.findings if invalidates_time(f.rule)), None):
        return f"the GPU's time is not that of the real work ({finding.rule})"
    return None if result.kernels else "no kernel ran"


def _kernel_savings(result: Result) -> Iterator[tuple[list[str], float]]:
    """A kernel's fixes together save what they would one after another, which is not their sum."""
    for row in result.kernels:
        found = [f for f in result.findings if f.kernel_id == row.id and f.seconds_saved]
        if not found:
            continue
        best = max(found, key=lambda finding: finding.seconds_saved or 0)
        saved, rules = best.seconds_saved or 0, [best.rule]
        together = math.prod(step.speedup for step in row.steps)
        if best.speedup and 1 < best.speedup < together:
            saved *= (1 - 1 / together) / (1 - 1 / best.speedup)
            rules = [step.rule for step in row.steps]
        yield rules, saved


def add_to_program(result: Result, program: Program, facts: ProgramFacts) -> None:
    """`result` already has its findings. `facts` are those of the whole run, as the CPU's time
    covers set-up too."""
    if program.cpu_baseline is None:
        return
    if why := _why_not_compared(result, program):
        result.warnings.append(f"it was not compared with the CPU, as {why}")
        return
    main = max(result.kernels, key=lambda row: row.total_seconds or 0)
    causes = engine.without_symptoms(engine.fired(Subject([facts] * (not facts.why_times_mislead))))
    diagnosed = Diagnosed(
        causes=[(found.rule, found.cause) for found in causes],
        kernel_savings=list(_kernel_savings(result)),
        kernel_seconds=sum(row.total_seconds or 0 for row in result.kernels),
        is_too_small=any(finding.rule == too_small.RULE.id for finding in result.findings),
        is_main_kernel_analysed=main.bound is not None,
        is_main_kernel_at_roof=(main.roof_fraction or 0) >= NEAR_ROOF,
    )
    result.versus_cpu = cpu_program.compare(program, program.cpu_baseline, facts, diagnosed)
