"""Takes from a program's time breakdown the work that the CPU's time also covers."""

from gpuwhy.cpu.payback import beats, winner
from gpuwhy.cpu.result import Scope, ScopeComparison
from gpuwhy.facts.program import NOT_THE_PROGRAMS, ProgramTimes
from gpuwhy.profile.program import CATEGORIES, Category, CpuBaseline, Program, TimeBreakdown


def _compared(scope: Scope, parts: TimeBreakdown, cpu: float) -> ScopeComparison:
    breakdown: TimeBreakdown = {
        c: parts[c] for c in CATEGORIES if c not in NOT_THE_PROGRAMS and parts.get(c, 0) > 1e-9
    }
    left = gpu = max(sum(breakdown.values()), 1e-9)
    blamed: list[Category] = []
    for category in sorted(breakdown, key=lambda category: -breakdown[category]):
        if beats(cpu, left):
            blamed.append(category)
            left -= breakdown[category]
    return ScopeComparison(scope, gpu, cpu, winner(gpu, cpu), breakdown, blamed)


def _plus(parts: TimeBreakdown, more: TimeBreakdown, times: float = 1) -> TimeBreakdown:
    return {c: parts.get(c, 0) + times * more.get(c, 0) for c in CATEGORIES}


def _with_compiler_imports(parts: TimeBreakdown, times: ProgramTimes) -> TimeBreakdown:
    """Counts the compiler's own imports as compiling, as the rule on compiling does."""
    imports = min(times.seconds_before_compiling, parts.get("host_once", 0))
    return _plus(parts, {"compile": imports, "host_once": -imports})


def _inside_range(parts: TimeBreakdown) -> TimeBreakdown:
    """Inside a range, the host's work is part of the job even after the GPU's last work."""
    return _plus(parts, {"host_once": 1, "shutdown": -1}, parts.get("shutdown", 0))


def compare(program: Program, baseline: CpuBaseline, times: ProgramTimes) -> list[ScopeComparison]:
    whole = _with_compiler_imports(program.ledger, times)
    if baseline.source == "command":
        return [_compared("process", whole, baseline.seconds)]
    asked = program.asked_range
    if asked is None:
        first: TimeBreakdown = {**whole, "host_once": 0, "shutdown": 0}
        warm = times.job
    elif asked.count > 1 and asked.first:
        later = _inside_range(_plus(_plus(program.ledger, asked.late), asked.first, -1))
        first = _inside_range(_with_compiler_imports(asked.first, times))
        warm = _plus({}, later, 1 / (asked.count - 1))
    else:
        first = _inside_range(_plus(whole, asked.late))
        warm = _plus({**times.job, "host_once": first["host_once"]}, asked.late)
        first, warm = (_plus({}, parts, 1 / max(asked.count, 1)) for parts in (first, warm))
    return [
        _compared("first", first, baseline.first_seconds or baseline.seconds),
        _compared("warm", warm, baseline.seconds),
    ]
