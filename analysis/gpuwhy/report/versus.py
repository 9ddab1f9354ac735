"""The words for a program against the CPU, which the terminal and the HTML report share."""

from gpuwhy import units
from gpuwhy.diagnosis.result import Contest, Diagnosis, Versus
from gpuwhy.diagnosis.versus.contests import beats
from gpuwhy.report.words import CATEGORY_NAMES

SCOPE_NAMES = {"process": "whole process", "first": "first time", "warm": "once warm"}
_MAX_BLAMED, _MIN_BLAMED = 3, 0.05


def shown(versus: Versus) -> list[Contest]:
    """A first time that is like the later ones is left out."""
    first, last = versus.contests[0], versus.contests[-1]
    differs = first.winner != last.winner or beats(last.gpu_seconds, first.gpu_seconds)
    return versus.contests if differs else [last]


def _standing(contest: Contest) -> str:
    if contest.winner is None:
        return "level"
    slower, faster = sorted((contest.gpu_seconds, contest.cpu_seconds), reverse=True)
    how = "faster" if contest.winner == "gpu" else "slower"
    return f"{units.times(slower / faster)} {how}"


def headline(versus: Versus) -> str:
    contests = shown(versus)
    first = contests[0]
    opening = f"the GPU is {_standing(first)} {'than' if first.winner else 'with'} the CPU"
    if len(contests) == 1:
        return opening
    return f"{opening} the first time, and {_standing(contests[-1])} once warm"


def blame(contest: Contest) -> str:
    least = _MIN_BLAMED * contest.gpu_seconds
    large = [c for c in contest.blamed if contest.ledger[c] >= least][:_MAX_BLAMED]
    lines = "; ".join(f"{CATEGORY_NAMES[c]} ({units.seconds(contest.ledger[c])})" for c in large)
    return lines + "; and more" * (large != contest.blamed)


def terms(diagnosis: Diagnosis) -> str:
    """What was compared with what."""
    program = diagnosis.profile.program
    if program is None or program.rival is None or program.rival.source == "command":
        return "one run of each program, from its start to its end"
    name = program.rival.range_name
    cpu = f"one of the range {name}" if name else "the time that you gave"
    if program.only_range:
        return f"one pass of the range {program.only_range}, against {cpu}"
    launches = units.counted(
        sum(k.launches for k in diagnosis.result.kernels), "launch", "launches"
    )
    return f"the whole job, with its copies and its {launches}, against {cpu}"
