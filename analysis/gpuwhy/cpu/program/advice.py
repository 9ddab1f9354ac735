"""Advice on whether a program should use the GPU or the CPU, in sentences."""

from collections.abc import Iterator, Sequence

from gpuwhy import units
from gpuwhy.cpu.payback import beats, repeats_to_repay
from gpuwhy.cpu.program.diagnosed import Diagnosed
from gpuwhy.cpu.program.outlook import COPIES, Prediction
from gpuwhy.cpu.result import ScopeComparison
from gpuwhy.facts.program import ONE_TIME


def _after_fixes(prediction: Prediction) -> str:
    *others, last = prediction.fixes
    names = f"{', '.join(others)} and {last}" if others else last
    return (
        f"Fixing {names} is predicted to bring it to {units.seconds(prediction.fixed_seconds or 0)}"
    )


def _winning(
    first: ScopeComparison, last: ScopeComparison, prediction: Prediction
) -> Iterator[str]:
    if first.winner == "cpu":
        # What the first time costs the GPU beyond a later one, less what it costs the CPU.
        start_up = (first.gpu_seconds - last.gpu_seconds) - (first.cpu_seconds - last.cpu_seconds)
        runs = repeats_to_repay(start_up, last.gpu_seconds, last.cpu_seconds)
        yield (
            f"Use the GPU if one process does this work at least {units.count(runs)} times, which"
            " repays its start. For fewer, stay on the CPU."
        )
    else:
        yield "Use the GPU."
    if prediction.fixes:
        yield _after_fixes(prediction) + "."


def _fixable(first: ScopeComparison, last: ScopeComparison, prediction: Prediction) -> str:
    fixed = prediction.fixed_seconds or last.gpu_seconds
    starts_behind = fixed + first.gpu_seconds - last.gpu_seconds > first.cpu_seconds
    return (
        f"The GPU can win{' once warm' * starts_behind}. {_after_fixes(prediction)},"
        f" {units.times(last.cpu_seconds / fixed)} faster than the CPU."
    )


def _hopeless(prediction: Prediction) -> str:
    largest = max(prediction.floor, key=lambda category: prediction.floor[category])
    what = {"context": "starting CUDA", "launch": "launching and waiting"}.get(
        largest, "copying, even from pinned memory,"
    )
    return (
        f"Stay on the CPU: no fix can win at this size. With kernels that took no time, {what}"
        f" would still hold the GPU to {units.seconds(prediction.floor_seconds or 0)}."
    )


def _what_it_would_take(
    compared: ScopeComparison, prediction: Prediction, diagnosed: Diagnosed
) -> Iterator[str]:
    kernels = compared.breakdown.get("kernels", 0)
    if prediction.fixes:
        yield f"Stay on the CPU for now. {_after_fixes(prediction)}, which is not enough."
    elif prediction.floor:
        yield "Stay on the CPU for now: no fix that was found would put the GPU ahead."
    else:
        yield "Stay on the CPU for now. What fixes would gain could not be predicted."
    if not beats(compared.gpu_seconds - kernels, compared.cpu_seconds):
        yield f"Tuning the kernels cannot be enough, as they take only {units.seconds(kernels)}."
        return
    allowed = compared.cpu_seconds - (compared.gpu_seconds - kernels)
    but = ""
    if not diagnosed.is_main_kernel_analysed:
        but = "; the main one was not looked into"
    elif diagnosed.is_main_kernel_at_roof and not prediction.fixes:
        but = "; the main one is at a limit of the card, so it would have to do less work"
    yield f"The kernels would have to take under {units.seconds(allowed)}{but}."


def _alternatives(compared: ScopeComparison) -> Iterator[str]:
    if compared.scope == "process":
        once = sum(compared.breakdown.get(category, 0) for category in ONE_TIME)
        if once > compared.gpu_seconds / 2:
            yield (
                f"One-time costs take {units.seconds(once)} of it, which a larger job may repay:"
                " to compare the work alone, use --cpu-time or --cpu-range."
            )
        return
    copies = sum(compared.breakdown.get(direction, 0) for direction in COPIES)
    rest = compared.gpu_seconds - copies
    if copies > rest and beats(rest, compared.cpu_seconds):
        passes = repeats_to_repay(copies, rest, compared.cpu_seconds)
        yield (
            f"The GPU does win if the data stays on the card for {units.count(passes)} passes of"
            " this work."
        )


def on(scopes: Sequence[ScopeComparison], prediction: Prediction, diagnosed: Diagnosed) -> str:
    compared = scopes[-1]
    if prediction.outlook == "wins":
        said = list(_winning(scopes[0], compared, prediction))
        if diagnosed.is_too_small:
            said.append(
                "But check the CPU's time: work this small should take a CPU less than a launch."
            )
    elif prediction.outlook == "fixable":
        said = [_fixable(scopes[0], compared, prediction)]
    elif prediction.outlook == "never":
        said = [_hopeless(prediction), *_alternatives(compared)]
    elif diagnosed.is_too_small:
        kernels = units.seconds(compared.breakdown.get("kernels", 0))
        said = [
            "Stay on the CPU: the work is too small to pay for a launch. The kernels take only"
            f" {kernels}, so no tuning of them helps."
        ]
    else:
        said = [*_what_it_would_take(compared, prediction, diagnosed), *_alternatives(compared)]
    return " ".join(said)
