"""A variant's times against the CPU's over a range of sizes, and where the GPU overtakes it."""

import math
import statistics
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from gpuwhy.cpu.payback import repeats_to_repay
from gpuwhy.cpu.result import BaselineKind
from gpuwhy.facts.cpu_result import CpuResult
from gpuwhy.profile.cases import Cpu, EndToEnd, SweepSample

#: How the GPU is used: on resident data, with either kind of copy, or once in a fresh process.
TransferMode = Literal["resident", "pinned", "pageable", "first_call"]

# Times are extrapolated only from a sample that takes this many times as long as the smallest one,
# and so shows more than fixed costs.
_MIN_GROWTH = 4
# They are extrapolated to this many times its work, and at least to these bytes.
_FURTHEST = 1000
_BEYOND_CACHES = 256e6
#: A CPU's time can differ by this much between two runs, with the cores that its threads land on.
LEVEL = 1.5


@dataclass(frozen=True)
class Crossover:
    """The size from which the GPU stays ahead of the CPU, in one transfer mode."""

    status: Literal["at", "never", "unknown"]
    size: int | None = None
    #: False where it lies beyond the sizes that were run, or rests on estimated times.
    measured: bool = True
    #: The largest size that was run at which the GPU loses.
    last_loss: CpuResult | None = None


def _result(sample: SweepSample, resident: float, pageable: EndToEnd) -> CpuResult:
    cpu = min(filter(None, (sample.good, sample.plain)))
    do_copies_decide = resident < cpu < pageable.seconds
    passes = repeats_to_repay(pageable.copies, resident, cpu) if do_copies_decide else None
    return CpuResult(sample, resident, pageable, cpu, passes)


def _work(sample: SweepSample) -> float:
    return sample.least_flops or sample.copied_bytes


def _two_digits(size: float) -> int:
    return max(round(float(f"{size:.2g}")), 1)


class Sweep:
    """One variant's samples. Its `results` are those in which both sides were timed."""

    def __init__(self, samples: list[SweepSample], cpu: Cpu | None) -> None:
        self.baseline: BaselineKind = "good" if any(sample.good for sample in samples) else "plain"
        self.results = [
            _result(sample, sample.resident, sample.pageable)
            for sample in samples
            if sample.resident and sample.pageable and getattr(sample, self.baseline)
        ]
        self._cpu = cpu

    def near(self, size: int) -> CpuResult:
        """The result whose size is nearest to this one, by ratio."""
        return min(self.results, key=lambda s: abs(math.log(s.sample.size / max(size, 1))))

    @cached_property
    def start_up(self) -> float | None:
        """What a first call takes beyond a later one."""
        extra = [
            s.sample.first_call - s.pageable.seconds for s in self.results if s.sample.first_call
        ]
        return max(statistics.median(extra), 0) if extra else None

    def seconds(self, result: CpuResult, mode: TransferMode) -> float | None:
        """The GPU's time. A first call's is estimated from the median start-up, which is noisy."""
        if mode == "resident":
            return result.resident
        if mode == "first_call":
            return None if self.start_up is None else self.start_up + result.pageable.seconds
        with_copies = result.sample.pinned if mode == "pinned" else result.pageable
        return with_copies.seconds if with_copies else None

    def cpu_at_its_ceilings(self, sample: SweepSample) -> float | None:
        """The least time that the CPU's measured bandwidth and arithmetic would allow."""
        cpu = self._cpu
        if not (cpu and cpu.memory and cpu.fp32_flops):
            return None
        return max(sample.least_bytes / cpu.memory, sample.least_flops / cpu.fp32_flops)

    def times(self, mode: TransferMode) -> list[tuple[CpuResult, float]]:
        return [(s, gpu) for s in self.results if (gpu := self.seconds(s, mode))]

    def crossover(self, mode: TransferMode) -> Crossover:
        times = self.times(mode)
        losses = [i for i, (result, gpu) in enumerate(times) if gpu >= result.cpu]
        if not losses:
            return (
                Crossover("at", 1)
                if times and times[0][0].sample.size == 1
                else Crossover("unknown")
            )
        low, low_gpu = times[losses[-1]]
        if low is times[-1][0]:
            return self._extrapolate(mode, times)
        high, high_gpu = times[losses[-1] + 1]
        behind, ahead = math.log(low_gpu / low.cpu), math.log(high.cpu / high_gpu)
        share = behind / (behind + ahead) if behind else 0
        size = low.sample.size * (high.sample.size / low.sample.size) ** share
        size = min(max(_two_digits(size), low.sample.size + 1), high.sample.size)
        return Crossover("at", size, mode != "first_call", low)

    def level_range(self, mode: TransferMode, size: int) -> tuple[int, int] | None:
        """The range of sizes around a break-even size in which neither side is LEVEL times
        faster. None unless it reaches as far as half or twice that size."""
        log_speedups = [
            (math.log(s.sample.size), math.log(s.cpu / gpu)) for s, gpu in self.times(mode)
        ]
        middle, limit = math.log(size), math.log(LEVEL)

        def edge(outwards: list[tuple[float, float]]) -> float:
            at, log_speedup = middle, 0.0
            for next_at, next_log_speedup in outwards:
                if abs(next_log_speedup) > limit:
                    share = (math.copysign(limit, next_log_speedup) - log_speedup) / (
                        next_log_speedup - log_speedup
                    )
                    return at + share * (next_at - at)
                at, log_speedup = next_at, next_log_speedup
            return at

        low = math.exp(edge([point for point in reversed(log_speedups) if point[0] < middle]))
        high = math.exp(edge([point for point in log_speedups if point[0] > middle]))
        return (
            (_two_digits(low), _two_digits(high)) if low <= size / 2 or high >= 2 * size else None
        )

    def _extrapolate(self, mode: TransferMode, times: list[tuple[CpuResult, float]]) -> Crossover:
        """Looks for a crossover beyond the largest size, at which the GPU still loses. Copies
        are taken to grow with the bytes that the problem declares, and the rest with its work."""
        (_, fixed), (last, gpu) = times[0], times[-1]
        once = (self.start_up or 0) if mode == "first_call" else 0
        if len(times) < 2 or gpu - once < _MIN_GROWTH * (fixed - once):
            return Crossover("unknown", last_loss=last)
        before = times[-2][0]

        def power(now: float, earlier: float) -> float:
            steps = math.log(last.sample.size / before.sample.size)
            return min(max(math.log(max(now, 1) / max(earlier, 1)) / steps, 1), 3) if steps else 1

        work_power = power(_work(last.sample), _work(before.sample))
        bytes_power = power(last.sample.copied_bytes, before.sample.copied_bytes)
        run = min(max(last.resident - times[0][0].resident, 0), gpu - fixed)
        copies = gpu - fixed - run
        scale = more_work = more_bytes = 1.0
        while (
            more_work < _FURTHEST or max(last.sample.copied_bytes, 1) * more_bytes < _BEYOND_CACHES
        ):
            scale *= 1.05
            more_work, more_bytes = scale**work_power, scale**bytes_power
            cpu, streamed = last.cpu * more_work, last.sample.least_bytes * more_bytes
            if self._cpu and self._cpu.memory and streamed > _BEYOND_CACHES:
                cpu = max(cpu, streamed / self._cpu.memory)
            if fixed + run * more_work + copies * more_bytes < cpu:
                return Crossover("at", _two_digits(last.sample.size * scale), False, last)
        return Crossover("never", last_loss=last)
