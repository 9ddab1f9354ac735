"""Who wins a race, and from which size on."""

import math
import statistics
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from gpuwhy.profile.cases import Cpu, Lap, Trip

Baseline = Literal["good", "plain"]
#: How the GPU is used: on resident data, with either kind of copy, or once in a fresh process.
Way = Literal["resident", "pinned", "pageable", "first_call"]

# Times are carried on to larger sizes only from a lap that takes this many times the smallest
# one's, and so shows more than fixed costs.
_MIN_GROWTH = 4
# They are carried to this many times its work, and at least to these bytes.
_FURTHEST = 1000
_BEYOND_CACHES = 256e6
#: A CPU's time can differ by this much between two runs, with the cores that its threads land on.
LEVEL = 1.5


@dataclass(frozen=True)
class Standing:
    """One size of a race: all that a rule may know of it."""

    lap: Lap
    resident: float
    pageable: Trip
    #: The quicker of its baselines.
    cpu: float
    #: The size, with its unit, from which the GPU wins on resident data.
    wins_from: str | None = None

    @property
    def work(self) -> float:
        return max(self.lap.least_flops or self.lap.copied_bytes, 1)

    @property
    def launch(self) -> float | None:
        """From launch to result, less the kernel."""
        return None if self.lap.kernel is None else max(self.resident - self.lap.kernel, 0)

    @property
    def is_too_small(self) -> bool:
        """Whether a kernel that took no time would lose."""
        return self.launch is not None and self.cpu < self.launch

    @property
    def passes_to_repay(self) -> int | None:
        """Where the copies decide: how many passes over resident data make up for them."""
        if not self.resident < self.cpu < self.pageable.seconds:
            return None
        return max(math.floor(self.pageable.copies / (self.cpu - self.resident)) + 1, 2)


@dataclass(frozen=True)
class Meeting:
    """Where the GPU overtakes the CPU for good."""

    status: Literal["at", "never", "unknown"]
    size: int | None = None
    #: False where it lies beyond the sizes that were run, or rests on estimated times.
    measured: bool = True
    #: The largest size that was run at which the GPU loses.
    last_loss: Standing | None = None


def is_hobbled(cpu: Cpu) -> bool:
    """Whether it did under a FLOP for four floats read from its L1; any core can do several."""
    return bool(cpu.fp32_flops and cpu.l1_read and cpu.fp32_flops < cpu.l1_read / 4 / 4)


def _two_digits(size: float) -> int:
    return max(round(float(f"{size:.2g}")), 1)


class Race:
    def __init__(self, laps: list[Lap], cpu: Cpu | None) -> None:
        self.baseline: Baseline = "good" if any(lap.good for lap in laps) else "plain"
        self.standings = [
            Standing(lap, lap.resident, lap.pageable, min(filter(None, (lap.good, lap.plain))))
            for lap in laps
            if lap.resident and lap.pageable and getattr(lap, self.baseline)
        ]
        self._cpu = cpu

    def near(self, size: int) -> Standing:
        return min(self.standings, key=lambda s: abs(math.log(s.lap.size / max(size, 1))))

    @cached_property
    def start_up(self) -> float | None:
        """What a first call takes beyond a later one."""
        extra = [s.lap.first_call - s.pageable.seconds for s in self.standings if s.lap.first_call]
        return max(statistics.median(extra), 0) if extra else None

    def seconds(self, standing: Standing, way: Way) -> float | None:
        """For a first call it is an estimate, which the scatter of starting CUDA does not shake."""
        if way == "resident":
            return standing.resident
        if way == "first_call":
            return None if self.start_up is None else self.start_up + standing.pageable.seconds
        trip = standing.lap.pinned if way == "pinned" else standing.pageable
        return trip.seconds if trip else None

    def cpu_at_its_ceilings(self, lap: Lap) -> float | None:
        cpu = self._cpu
        if not (cpu and cpu.memory and cpu.fp32_flops):
            return None
        return max(lap.least_bytes / cpu.memory, lap.least_flops / cpu.fp32_flops)

    def times(self, way: Way) -> list[tuple[Standing, float]]:
        return [(s, gpu) for s in self.standings if (gpu := self.seconds(s, way))]

    def meeting(self, way: Way) -> Meeting:
        times = self.times(way)
        losses = [i for i, (standing, gpu) in enumerate(times) if gpu >= standing.cpu]
        if not losses:
            return Meeting("at", 1) if times and times[0][0].lap.size == 1 else Meeting("unknown")
        low, low_gpu = times[losses[-1]]
        if low is times[-1][0]:
            return self._beyond(way, times)
        high, high_gpu = times[losses[-1] + 1]
        behind, ahead = math.log(low_gpu / low.cpu), math.log(high.cpu / high_gpu)
        share = behind / (behind + ahead) if behind else 0
        size = low.lap.size * (high.lap.size / low.lap.size) ** share
        size = min(max(_two_digits(size), low.lap.size + 1), high.lap.size)
        return Meeting("at", size, way != "first_call", low)

    def level_range(self, way: Way, size: int) -> tuple[int, int] | None:
        """The sizes round a break-even at which neither side leads by LEVEL, where they reach as
        far as half or twice it."""
        leads = [(math.log(s.lap.size), math.log(s.cpu / gpu)) for s, gpu in self.times(way)]
        middle, most = math.log(size), math.log(LEVEL)

        def edge(outwards: list[tuple[float, float]]) -> float:
            at, lead = middle, 0.0
            for next_at, next_lead in outwards:
                if abs(next_lead) > most:
                    share = (math.copysign(most, next_lead) - lead) / (next_lead - lead)
                    return at + share * (next_at - at)
                at, lead = next_at, next_lead
            return at

        low = math.exp(edge([point for point in reversed(leads) if point[0] < middle]))
        high = math.exp(edge([point for point in leads if point[0] > middle]))
        return (
            (_two_digits(low), _two_digits(high)) if low <= size / 2 or high >= 2 * size else None
        )

    def _beyond(self, way: Way, times: list[tuple[Standing, float]]) -> Meeting:
        """The GPU loses at the largest size. Copies grow with the bytes, and the rest with the
        work, as the problem declares them; is there a size at which that turns the race?"""
        (_, fixed), (last, gpu) = times[0], times[-1]
        once = (self.start_up or 0) if way == "first_call" else 0
        if len(times) < 2 or gpu - once < _MIN_GROWTH * (fixed - once):
            return Meeting("unknown", last_loss=last)
        before = times[-2][0]

        def power(now: float, earlier: float) -> float:
            steps = math.log(last.lap.size / before.lap.size)
            return min(max(math.log(max(now, 1) / max(earlier, 1)) / steps, 1), 3) if steps else 1

        work_power = power(last.work, before.work)
        bytes_power = power(last.lap.copied_bytes, before.lap.copied_bytes)
        run = min(max(last.resident - times[0][0].resident, 0), gpu - fixed)
        copies = gpu - fixed - run
        scale = more_work = more_bytes = 1.0
        while more_work < _FURTHEST or max(last.lap.copied_bytes, 1) * more_bytes < _BEYOND_CACHES:
            scale *= 1.05
            more_work, more_bytes = scale**work_power, scale**bytes_power
            cpu, streamed = last.cpu * more_work, last.lap.least_bytes * more_bytes
            if self._cpu and self._cpu.memory and streamed > _BEYOND_CACHES:
                cpu = max(cpu, streamed / self._cpu.memory)
            if fixed + run * more_work + copies * more_bytes < cpu:
                return Meeting("at", _two_digits(last.lap.size * scale), False, last)
        return Meeting("never", last_loss=last)
