"""Cuts from the ledger the GPU's times that are like the CPU's."""

from typing import Literal

from gpuwhy.diagnosis.result import Contest
from gpuwhy.facts.program import NOT_THE_PROGRAMS, ProgramTimes
from gpuwhy.profile.program import CATEGORIES, Category, Ledger, Program, Rival
from gpuwhy.rules.base import MIN_GAIN


def beats(seconds: float, other: float) -> bool:
    """By more than single runs differ."""
    return seconds * MIN_GAIN <= other


def _contest(scope: Literal["process", "first", "warm"], lines: Ledger, cpu: float) -> Contest:
    ledger: Ledger = {
        c: lines[c] for c in CATEGORIES if c not in NOT_THE_PROGRAMS and lines.get(c, 0) > 1e-9
    }
    left = gpu = max(sum(ledger.values()), 1e-9)
    blamed: list[Category] = []
    for category in sorted(ledger, key=lambda category: -ledger[category]):
        if beats(cpu, left):
            blamed.append(category)
            left -= ledger[category]
    winner: Literal["gpu", "cpu"] | None = "gpu" if beats(gpu, cpu) else "cpu" if blamed else None
    return Contest(scope, gpu, cpu, winner, ledger, blamed)


def _plus(lines: Ledger, more: Ledger, times: float = 1) -> Ledger:
    return {c: lines.get(c, 0) + times * more.get(c, 0) for c in CATEGORIES}


def _with_lead(lines: Ledger, times: ProgramTimes) -> Ledger:
    """The compiler's own imports go to compiling, as the rule on it counts them."""
    lead = min(times.compile_lead, lines.get("host_once", 0))
    return _plus(lines, {"compile": lead, "host_once": -lead})


def _inside_range(lines: Ledger) -> Ledger:
    """The host's work there is part of the job, even after the last of the GPU's."""
    return _plus(lines, {"host_once": 1, "shutdown": -1}, lines.get("shutdown", 0))


def hold(program: Program, rival: Rival, times: ProgramTimes) -> list[Contest]:
    whole = _with_lead(program.ledger, times)
    if rival.source == "command":
        return [_contest("process", whole, rival.seconds)]
    asked = program.asked_range
    if asked is None:
        first: Ledger = {**whole, "host_once": 0, "shutdown": 0}
        warm = times.job
    elif asked.count > 1 and asked.first:
        later = _inside_range(_plus(_plus(program.ledger, asked.late), asked.first, -1))
        first = _inside_range(_with_lead(asked.first, times))
        warm = _plus({}, later, 1 / (asked.count - 1))
    else:
        first = _inside_range(_plus(whole, asked.late))
        warm = _plus({**times.job, "host_once": first["host_once"]}, asked.late)
        first, warm = (_plus({}, lines, 1 / max(asked.count, 1)) for lines in (first, warm))
    return [
        _contest("first", first, rival.first_seconds or rival.seconds),
        _contest("warm", warm, rival.seconds),
    ]
