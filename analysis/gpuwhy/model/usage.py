"""The model of a launch that is known only by its totals: how busy it kept each resource."""

from collections.abc import Mapping

from gpuwhy.model.demands import OVERLAP, Resource
from gpuwhy.model.kernel import NEAR_ROOF, SHORTEST_IN_FLOORS, Gain
from gpuwhy.profile.format import Ceilings, Kernel

Shares = dict[Resource, float]
#: Resource -> the factor by which a fix scales its work. Under "latency": the time spent waiting.
Relief = Mapping[Resource, float]

#: What another profiler reads for an empty kernel.
FLOOR_SECONDS = 1.5e-6

_MEMORY: dict[Resource, str] = {"dram": "dram_percent", "l1": "l1_percent", "l2": "l2_percent"}
_COMPUTE: dict[Resource, str] = {
    "tensor": "tensor_busy_percent",
    "fp64": "pipe_fp64_percent",
    "fp32": "pipe_fma_percent",
    "integer": "pipe_alu_percent",
    "special": "pipe_xu_percent",
    "issue": "issue_percent",
}
#: What is left of the memory system without DRAM; and all that runs instructions.
CACHES: tuple[Resource, ...] = ("l1", "l2", "memory")
ARITHMETIC: tuple[Resource, ...] = (*_COMPUTE, "compute")
_GROUPS: tuple[tuple[Resource, ...], ...] = (
    ("dram", "l2", "atomics"),
    ("l1", "memory"),
    ARITHMETIC,
)
# A busiest unit this near to a named one is taken to be that one.
_SAME_UNIT = 0.03
#: Hardly any kernel gets more of a theoretical peak than this.
ATTAINABLE = 0.93
# The range of a gain, as powers of it.
_MIN, _MAX = 0.4, 1.3


def dram_bytes(counters: Mapping[str, float]) -> float | None:
    if "dram_read_bytes" in counters and "dram_write_bytes" in counters:
        return counters["dram_read_bytes"] + counters["dram_write_bytes"]
    return counters.get("dram_bytes")


def flops(counters: Mapping[str, float]) -> dict[str, float]:
    """By precision."""
    return {n.removeprefix("flops_"): v for n, v in counters.items() if n.startswith("flops_")}


def _from_counts(kernel: Kernel, ceilings: Ceilings) -> Shares:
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


def _shares(kernel: Kernel, ceilings: Ceilings | None) -> Shares:
    counters = kernel.counters
    counted = _from_counts(kernel, ceilings) if ceilings and kernel.timed else {}
    shares: Shares = {}
    sides: dict[Resource, dict[Resource, str]] = {"memory": _MEMORY, "compute": _COMPUTE}
    for side, units in sides.items():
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


def _busy(shares: Shares) -> float:
    """As in `demands.combined`, but not yet rooted."""
    return sum(max(shares.get(r, 0) for r in group) ** OVERLAP for group in _GROUPS)


class Usage:
    def __init__(self, kernel: Kernel, ceilings: Ceilings | None) -> None:
        counters = kernel.counters
        self.seconds = kernel.typical_seconds
        #: Of the launch's time, for the resources that are known.
        self.shares = _shares(kernel, ceilings)
        #: Whether the busiest unit is surely among them, so that the rest of the time is waiting.
        self.is_complete = kernel.timed and {"memory_percent", "compute_percent"} <= counters.keys()
        self.is_short = kernel.timed and self.seconds < SHORTEST_IN_FLOORS * FLOOR_SECONDS
        percent = counters.get("occupancy_percent")
        self.achieved_occupancy = None if percent is None else min(percent / 100, 1)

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

    def after(self, relief: Relief) -> Shares:
        """What each resource would then need, as a share of the present time."""
        shares = {resource: s * relief.get(resource, 1) for resource, s in self.shares.items()}
        waiting = max(1 - _busy(self.shares), 0) ** (1 / OVERLAP)
        # The busier the unit that is relieved, the more of the waiting was a queue for it.
        kept = (_busy(shares) / max(_busy(self.shares), 1e-12)) ** (1 / OVERLAP)
        shares["latency"] = waiting * relief.get("latency", kept**self.busiest)
        return shares

    def gain(self, relief: Relief) -> Gain | None:
        if not self.is_complete:
            return None
        after = self.after(relief)
        modelled = (_busy(after) + after.pop("latency") ** OVERLAP) / max(_busy(self.shares), 1)
        least = max(*after.values(), FLOOR_SECONDS / self.seconds)
        speedup = max(1 / max(modelled ** (1 / OVERLAP), least / ATTAINABLE), 1)
        return Gain(speedup, speedup**_MIN, max(min(speedup**_MAX, 1 / least), speedup))
