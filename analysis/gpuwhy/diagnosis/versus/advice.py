"""What to do about a program's standing against the CPU, in sentences."""

import math
from collections.abc import Iterator, Sequence

from gpuwhy import units
from gpuwhy.diagnosis.result import Contest, Result
from gpuwhy.diagnosis.versus.contests import beats
from gpuwhy.diagnosis.versus.prospects import COPIES, Prospect
from gpuwhy.facts.program import ONE_TIME
from gpuwhy.model.time_model import NEAR_ROOF
from gpuwhy.rules import too_small


def _following(prospect: Prospect) -> str:
    *others, last = prospect.fixes
    names = f"{', '.join(others)} and {last}" if others else last
    return (
        f"Fixing {names} is predicted to bring it to {units.seconds(prospect.fixed_seconds or 0)}"
    )


def _winning(first: Contest, last: Contest, prospect: Prospect) -> Iterator[str]:
    if first.winner == "cpu":
        deficit = first.gpu_seconds - first.cpu_seconds
        runs = 1 + math.ceil(deficit / (last.cpu_seconds - last.gpu_seconds))
        yield (
            f"Use the GPU if one process does this work at least {units.count(runs)} times, which"
            " repays its start. For fewer, stay on the CPU."
        )
    else:
        yield "Use the GPU."
    if prospect.fixes:
        yield _following(prospect) + "."


def _fixable(first: Contest, last: Contest, prospect: Prospect) -> str:
    fixed = prospect.fixed_seconds or last.gpu_seconds
    starts_behind = fixed + first.gpu_seconds - last.gpu_seconds > first.cpu_seconds
    return (
        f"The GPU can win{' once warm' * starts_behind}. {_following(prospect)},"
        f" {units.times(last.cpu_seconds / fixed)} faster than the CPU."
    )


def _hopeless(prospect: Prospect) -> str:
    largest = max(prospect.floor, key=lambda category: prospect.floor[category])
    what = {"context": "starting CUDA", "launch": "launching and waiting"}.get(
        largest, "copying, even from pinned memory,"
    )
    return (
        f"Stay on the CPU: no fix can win at this size. With kernels that took no time, {what}"
        f" would still hold the GPU to {units.seconds(prospect.floor_seconds or 0)}."
    )


def _what_it_would_take(contest: Contest, prospect: Prospect, result: Result) -> Iterator[str]:
    kernels = contest.ledger.get("kernels", 0)
    if prospect.fixes:
        yield f"Stay on the CPU for now. {_following(prospect)}, which is not enough."
    elif prospect.floor:
        yield "Stay on the CPU for now: no fix that was found would put the GPU ahead."
    else:
        yield "Stay on the CPU for now. What fixes would gain could not be predicted."
    if not beats(contest.gpu_seconds - kernels, contest.cpu_seconds):
        yield f"Tuning the kernels cannot be enough, as they take only {units.seconds(kernels)}."
        return
    allowed = contest.cpu_seconds - (contest.gpu_seconds - kernels)
    main = max(result.kernels, key=lambda row: row.total_seconds or 0)
    but = ""
    if main.bound is None:
        but = "; the main one was not looked into"
    elif (main.roof_fraction or 0) >= NEAR_ROOF and not prospect.fixes:
        but = "; the main one is at a limit of the card, so it would have to do less work"
    yield f"The kernels would have to take under {units.seconds(allowed)}{but}."


def _other_ways(contest: Contest) -> Iterator[str]:
    if contest.scope == "process":
        once = sum(contest.ledger.get(category, 0) for category in ONE_TIME)
        if once > contest.gpu_seconds / 2:
            yield (
                f"One-time costs take {units.seconds(once)} of it, which a larger job may repay:"
                " to compare the work alone, use --cpu-time or --cpu-range."
            )
        return
    copies = sum(contest.ledger.get(way, 0) for way in COPIES)
    rest = contest.gpu_seconds - copies
    if copies > rest and beats(rest, contest.cpu_seconds):
        passes = max(math.ceil(copies / (contest.cpu_seconds - rest)), 2)
        yield (
            f"The GPU does win if the data stays on the card for {units.count(passes)} passes of"
            " this work."
        )


def on(contests: Sequence[Contest], prospect: Prospect, result: Result) -> str:
    contest = contests[-1]
    is_too_small = any(finding.rule == too_small.RULE.id for finding in result.findings)
    if prospect.outlook == "wins":
        said = list(_winning(contests[0], contest, prospect))
        if is_too_small:
            said.append(
                "But check the CPU's time: work this small should take a CPU less than a launch."
            )
    elif prospect.outlook == "fixable":
        said = [_fixable(contests[0], contest, prospect)]
    elif prospect.outlook == "never":
        said = [_hopeless(prospect), *_other_ways(contest)]
    elif is_too_small:
        kernels = units.seconds(contest.ledger.get("kernels", 0))
        said = [
            "Stay on the CPU: the work is too small to pay for a launch. The kernels take only"
            f" {kernels}, so no tuning of them helps."
        ]
    else:
        said = [*_what_it_would_take(contest, prospect, result), *_other_ways(contest)]
    return " ".join(said)
