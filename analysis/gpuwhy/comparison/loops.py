"""How the steady loop changed, which is what the program's own timer would show."""

import math

from gpuwhy.comparison import noise
from gpuwhy.comparison.pairs import Pair
from gpuwhy.comparison.result import Change
from gpuwhy.comparison.side import Side
from gpuwhy.facts.job import JobFacts
from gpuwhy.profile.format import Kernel

# Two loops have the same number of iterations if they differ by no more than one of these. A first
# iteration that is mixed with set-up, or a last one that is cut short, is not always counted.
_MAX_MISCOUNT, _SAME_COUNT = 2, 0.02


def _iterations(job: JobFacts) -> int:
    """With those of the warm-up, which may be longer in one run than in another."""
    return job.loops[0].iterations + job.loops[0].warm_up_iterations


def _launches_in_a_step(job: JobFacts, kernel: Kernel | None) -> tuple[float, object] | None:
    if kernel is None or kernel.id not in job.kernel_uses:
        return None
    launches = job.kernel_uses[kernel.id][0] / job.loops[0].iterations
    return round(launches, 1), (kernel.launch.grid, kernel.launch.block)


def _have_one_step(paired: list[Pair[Kernel]], old: JobFacts, new: JobFacts) -> bool:
    """Whether a step does the same work in both. That is not so if a fix batches many steps into
    one, as a CUDA graph or a batched call does."""
    if len(old.loops) > 1 or len(new.loops) > 1:
        return False
    counts = _iterations(old), _iterations(new)
    miscount = min(_MAX_MISCOUNT, min(counts) // 5)
    return math.isclose(*counts, rel_tol=_SAME_COUNT, abs_tol=miscount) or all(
        _launches_in_a_step(old, pair.old) == _launches_in_a_step(new, pair.new) for pair in paired
    )


def _time(side: Side, job: JobFacts, seconds: float) -> noise.Time:
    """A time of these loops, with the noise of their kernels and of the time between those."""
    kernels = noise.total(
        noise.of_all_launches(kernel).scaled(own / (kernel.total_seconds or 1))
        for kernel_id, (_, own) in job.kernel_uses.items()
        for kernel in [side.kernels[kernel_id]]
    )
    running = min(job.recurring.seconds("kernels"), job.seconds)
    parts = kernels.scaled(running / (kernels.seconds or 1)), noise.on_host(job.seconds - running)
    return noise.total(parts).scaled(seconds / (job.seconds or 1))


def _whole(job: JobFacts) -> float:
    """The time of all the loops, if their warm-up were as fast as the rest."""
    steps = ((loop.iterations + loop.warm_up_iterations) * loop.seconds for loop in job.loops)
    return job.untraced_share * sum(steps)


def loop_change(paired: list[Pair[Kernel]], old: Side, new: Side) -> Change | None:
    was, now = old.diagnosis.job, new.diagnosis.job
    if not (was and now and was.loops and now.loops):
        return None
    if _have_one_step(paired, was, now):
        steps = _time(old, was, was.step_seconds), _time(new, now, now.step_seconds)
        return noise.between("step", *steps)
    change = noise.between("loop", _time(old, was, _whole(was)), _time(new, now, _whole(now)))
    if len(was.loops) == len(now.loops) == 1:
        change.remarks = [f"its steps went from {_iterations(was):,} to {_iterations(now):,}"]
    return change
