"""The time model of a launch that is known only by how busy it kept each unit."""

from collections.abc import Mapping
from dataclasses import dataclass

from gpuwhy.hardware.architectures import H100_TIMINGS
from gpuwhy.hardware.ceilings import CardCeilings
from gpuwhy.model.busy import BUSY_COUNTERS
from gpuwhy.model.demands import OVERLAP, Demands, Resource, combined
from gpuwhy.model.time_model import ATTAINABLE, NEAR_ROOF, Gain, TimeModel
from gpuwhy.profile.format import Kernel

Shares = dict[Resource, float]

#: The memory units other than DRAM, and the units that run instructions.
CACHES: tuple[Resource, ...] = ("l1", "l2", "memory")
ARITHMETIC: tuple[Resource, ...] = (*BUSY_COUNTERS["compute"], "compute")
# A busiest unit this near to a named one is taken to be that one.
_SAME_UNIT = 0.03
# The range of a gain, as exponents of the speed-up.
_LOW_POWER, _HIGH_POWER = 0.4, 1.3


def dram_bytes(counters: Mapping[str, float]) -> float | None:
    if "dram_read_bytes" in counters and "dram_write_bytes" in counters:
        return counters["dram_read_bytes"] + counters["dram_write_bytes"]
    return counters.get("dram_bytes")


def has_busiest_units(counters: Mapping[str, float]) -> bool:
    """Whether the counters say how busy the busiest memory unit and the busiest compute unit
    were."""
    return {"memory_percent", "compute_percent"} <= counters.keys()


def flops(counters: Mapping[str, float]) -> dict[str, float]:
    """The counted FLOPs, by precision."""
    return {n.removeprefix("flops_"): v for n, v in counters.items() if n.startswith("flops_")}


def _from_counts(kernel: Kernel, ceilings: CardCeilings) -> Shares:
    counters, work = kernel.counters, flops(kernel.counters)
    needs: dict[Resource, tuple[float | None, float]] = {
        "dram": (dram_bytes(counters), ceilings.dram_read),
        "fp32": (work.get("fp32"), ceilings.fp32_flops),
        "fp64": (work.get("fp64"), ceilings.fp64_flops),
    }
    return {
        resource: amount / rate / kernel.typical_seconds
        for resource, (amount, rate) in needs.items()
        if amount is not None
    }


def _shares(kernel: Kernel, ceilings: CardCeilings) -> Shares:
    counters = kernel.counters
    counted = _from_counts(kernel, ceilings) if ceilings.can_model_kernels and kernel.timed else {}
    shares: Shares = {}
    for side, units in BUSY_COUNTERS.items():
        busiest = counters.get(f"{side}_percent", 100) / 100
        named = {
            resource: min(counters[name] / 100 if name in counters else counted[resource], busiest)
            for resource, name in units.items()
            if name in counters or resource in counted
        }
        shares |= named
        # The pipe that issues loads and stores counts on both sides.
        known = [*named.values(), shares.get("l1", -1)]
        if f"{side}_percent" in counters and all(abs(busiest - s) > _SAME_UNIT for s in known):
            shares[side] = busiest
    if counters.get("l2_cycles") and "l2_atomic_cycles_busiest_slice" in counters:
        shares["atomics"] = counters["l2_atomic_cycles_busiest_slice"] / counters["l2_cycles"]
    return {resource: min(share, 1) for resource, share in shares.items()}


@dataclass(frozen=True)
class BusyTimes:
    """A workload as the seconds that each unit is busy, and the seconds of latency beyond those."""

    busy: Demands
    waiting: float

    def scaled(self, factors: Mapping[Resource, float], busiest: float) -> "BusyTimes":
        """Multiplies each unit's time by its factor, and the waiting by the "latency" factor.
        Without that one, the waiting is treated as queueing: it shrinks with the work, and the more
        so, the higher the utilisation of the `busiest` unit."""
        busy = {unit: seconds * factors.get(unit, 1) for unit, seconds in self.busy.items()}
        kept = combined(busy) / max(combined(self.busy), 1e-30)
        return BusyTimes(busy, self.waiting * factors.get("latency", kept**busiest))

    def followed_by(self, before: "BusyTimes", after: "BusyTimes") -> "BusyTimes":
        """These times, changed in the same proportions as `before` was to give `after`."""

        def changed(own: float, old: float, new: float) -> float:
            return own * new / old if old else own

        busy = {
            u: changed(own, before.busy[u], after.busy.get(u, 0)) for u, own in self.busy.items()
        }
        return BusyTimes(busy, changed(self.waiting, before.waiting, after.waiting))


class TotalsModel(TimeModel[BusyTimes]):
    attainable = ATTAINABLE

    def __init__(self, kernel: Kernel, ceilings: CardCeilings) -> None:
        self._counters, self.seconds = kernel.counters, kernel.typical_seconds
        # The floor of the profiler that gave these totals, and not that of our own trace.
        self.floor_seconds = H100_TIMINGS.kernel_floor_seconds
        #: The share of the launch's time that each known resource was busy.
        self.shares = _shares(kernel, ceilings)
        self.is_complete = kernel.timed and has_busiest_units(kernel.counters)
        waiting = max(1 - combined(self.shares) ** OVERLAP, 0) ** (1 / OVERLAP)
        busy = {resource: share * self.seconds for resource, share in self.shares.items()}
        self.workload = BusyTimes(busy, waiting * self.seconds)

    def scaled(self, factors: Mapping[Resource, float]) -> BusyTimes:
        """The workload, with each of these resources' work multiplied by its factor."""
        return self.workload.scaled(factors, self.busiest)

    def demands_of(self, workload: BusyTimes) -> Demands:
        return workload.busy | {"latency": workload.waiting}

    def least_seconds(self, workload: BusyTimes) -> float:
        return max([*workload.busy.values(), self.floor_seconds])

    @property
    def demands(self) -> Demands:
        """The busy times alone. The waiting is only a remainder, and is not shown or compared."""
        return self.workload.busy if self.seconds else {}

    @property
    def achieved_occupancy(self) -> float | None:
        percent = self._counters.get("occupancy_percent")
        return None if percent is None else min(percent / 100, 1)

    @property
    def utilisation(self) -> Shares:
        return self.shares

    @property
    def roof(self) -> tuple[Resource, float] | None:
        return max(self.shares.items(), key=lambda share: share[1], default=None)

    @property
    def busiest(self) -> float:
        return max(self.shares.values(), default=0)

    @property
    def bound(self) -> Resource | None:
        if self.is_short:
            return "launch"
        if self.roof and self.busiest >= (0.5 if self.is_complete else NEAR_ROOF):
            return self.roof[0]
        return "latency" if self.is_complete else None

    def _error_kept(self, kept: float, error: float) -> float:
        """The waiting explains all that is left, so the only error is in how units overlap."""
        return 1

    def gain(self, after: BusyTimes, before: BusyTimes | None = None) -> Gain:
        """The gain, with a wider range, as totals do not show which instructions a fix would
        remove."""
        speedup = super().gain(after, before).speedup
        max_speedup = self.seconds / self.least_seconds(after)
        return Gain(
            speedup, speedup**_LOW_POWER, max(min(speedup**_HIGH_POWER, max_speedup), speedup)
        )
