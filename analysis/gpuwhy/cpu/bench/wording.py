"""The sentences of a case's comparison with the CPU: its verdict, and why it breaks even."""

from gpuwhy import units
from gpuwhy.cpu.bench.sweep import LEVEL, Crossover, Sweep, TransferMode
from gpuwhy.cpu.payback import repeats_to_repay, winner
from gpuwhy.cpu.result import VariantComparison
from gpuwhy.facts.cpu_result import CpuResult
from gpuwhy.rules import transfer_bound
from gpuwhy.units import count, seconds

_BASELINE_TIMES = "The good CPU baseline takes "
_FIXED_COSTS: dict[TransferMode, str] = {
    "resident": "a launch and the wait for it",
    "pinned": "a launch and the smallest copies",
    "pageable": "a launch and the smallest copies",
    "first_call": "starting CUDA",
}


def reason(sweep: Sweep, mode: TransferMode, crossover: Crossover, unit: str) -> str:
    """Why the break-even size is where it is, or why there is none."""
    times = sweep.times(mode)
    if not times:
        return "it was not measured" if sweep.results else "the case has no CPU baseline"
    (first, fixed), (last, gpu) = times[0], times[-1]
    at_largest = f"at {count(last.sample.size)} {unit}"
    against = f"{at_largest} the GPU takes {seconds(gpu)}, and the CPU {seconds(last.cpu)}"
    loss = crossover.last_loss
    if loss is None:
        return f"the GPU wins at every size that was run, from {count(first.sample.size)} {unit} up"
    if crossover.status == "unknown":
        return f"{against}; larger sizes were not run"
    if crossover.status == "never":
        part = "the kernel" if gpu < 2 * last.resident else "the copies"
        wins = [result.sample.size for result, own in times if own < result.cpu]
        but = f", though it wins at {count(wins[-1])}" if wins else ""
        return f"{against}{but}; more data does not help, as it slows {part} just as much"
    if loss is last:
        return f"{against}, whose time grows faster"
    if (sweep.seconds(loss, mode) or 0) < 2 * fixed:
        is_kernels = (first.sample.kernel or 0) > fixed / 2
        cost = "the GPU takes for the least data" if is_kernels else _FIXED_COSTS[mode]
        below = f"the CPU needs less than {cost} ({seconds(fixed)})"
    else:
        below = f"the CPU is quicker than the {'kernel' if mode == 'resident' else 'copies'}"
    text = f"below that, {below}; {at_largest} the GPU wins by {units.times(last.cpu / gpu)}"
    if crossover.size and (level := sweep.level_range(mode, crossover.size)):
        low, high = map(count, level)
        text += f"; from {low} to {high} they are within {LEVEL}x, and either may win"
    return text


def _outcome(at: CpuResult) -> str:
    sample, pageable, cpu = at.sample, at.pageable, seconds(at.cpu)
    kernel = f"the kernel takes {seconds(sample.kernel or at.resident)}"
    if at.is_too_small:
        return (
            f"{kernel}, and {seconds(at.resident)} from launch to result, while the CPU needs {cpu}"
            " for the whole job; no tuning can help, so stay on the CPU."
        )
    if at.cpu <= at.resident:
        return (
            f"launch to result takes {seconds(at.resident)} with no copies at all, and the CPU"
            f" {cpu}; make the kernel faster, or stay on the CPU."
        )
    if passes := at.passes_to_repay:
        against = (
            f"longer than the CPU needs for the whole job ({cpu})"
            if pageable.copies > at.cpu
            else f"which makes {seconds(pageable.seconds)} against the CPU's {cpu}"
        )
        return (
            f"{kernel}, but its copies take {seconds(pageable.copies)}, {against};"
            f" {transfer_bound.remedy(at, passes)}."
        )
    wins = winner(pageable.seconds, at.cpu) == "gpu"
    who = (
        f"the GPU wins by {units.times(at.cpu / pageable.seconds)}" if wins else "the two are level"
    )
    total = seconds(pageable.seconds)
    text = f"{kernel}, and {total} with its copies, against the CPU's {cpu}: {who}."
    if wins and sample.first_call and sample.first_call > at.cpu:
        calls = repeats_to_repay(sample.first_call - pageable.seconds, pageable.seconds, at.cpu)
        text += (
            f" But a fresh process takes {seconds(sample.first_call)} to its first result, so one"
            f" that makes fewer than {count(calls)} calls is quicker on the CPU."
        )
    return text


def _baselines(sweep: Sweep, at: CpuResult, unit: str) -> str:
    """Which CPU code the GPU was compared with."""
    sample = at.sample
    if sweep.baseline == "plain":
        text = "This rests on a plain loop alone, as the case has no working good_cpu()"
        ideal = sweep.cpu_at_its_ceilings(sample)
        if ideal and 1.5 * ideal < at.cpu:
            text += f"; by the CPU's ceilings, a good one might take {seconds(ideal)}"
        return text + "."
    threads = f" on {units.counted(sample.threads, 'thread')}" if sample.threads else ""
    text = f"{_BASELINE_TIMES}{seconds(sample.good or at.cpu)}{threads}."
    timed = [s.sample for s in sweep.results if s.sample.plain and s.sample.size <= sample.size]
    if not timed:
        return text
    plain = seconds(timed[-1].plain or 0)
    if timed[-1] is sample:
        return f"{text} The plain loop takes {plain}."
    smaller = f"{count(timed[-1].size)} {unit}"
    return f"{text} The plain loop was not run at this size, but takes {plain} at {smaller}."


def verdict(sweep: Sweep, at: CpuResult, unit: str) -> str:
    return f"At {count(at.sample.size)} {unit}, {_outcome(at)} {_baselines(sweep, at, unit)}"


def without_baseline_times(comparison: VariantComparison) -> str:
    """Its verdict, for a reader who is shown the times of the CPU baselines in a table."""
    return comparison.verdict.partition(f" {_BASELINE_TIMES}")[0]
