"""Corrects the modelled time of each unit by how busy a profiler measured it to be."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from gpuwhy.model.demands import Demands, Resource

#: For the memory side and the compute side: each unit, and the counter of how busy it was.
BUSY_COUNTERS: dict[Resource, dict[Resource, str]] = {
    "memory": {"dram": "dram_percent", "l1": "l1_percent", "l2": "l2_percent"},
    "compute": {
        "tensor": "tensor_busy_percent",
        "fp64": "pipe_fp64_percent",
        "fp32": "pipe_fma_percent",
        "integer": "pipe_alu_percent",
        "special": "pipe_xu_percent",
        "issue": "issue_percent",
    },
}
# Up to this factor, a unit is taken to be slower at its counted work than the model says. Beyond
# it, the unit has work that was not counted.
_MAX_FACTOR = 4
_MEASURED_BY_THE_MODEL = ("tensor",)


def measured_shares(counters: Mapping[str, float]) -> dict[Resource, float]:
    """The share of the launch for which each unit was busy. No unit is busier than the busiest of
    its side, though a figure that is a share of its active cycles can read higher."""
    return {
        unit: min(counters[name], counters.get(f"{side}_percent", 100), 100) / 100
        for side, units in BUSY_COUNTERS.items()
        for unit, name in units.items()
        if name in counters
    }


@dataclass(frozen=True)
class Corrections:
    factors: dict[Resource, float] = field(default_factory=dict)
    #: The seconds of work that no instruction accounts for, and that no fix therefore removes.
    uncounted: Demands = field(default_factory=dict)

    def applied_to(self, needs: Demands) -> Demands:
        return needs | {
            unit: needs[unit] * factor + self.uncounted[unit]
            for unit, factor in self.factors.items()
        }


def corrections(modelled: Demands, counters: Mapping[str, float], seconds: float) -> Corrections:
    """Raises the time of each unit that was busier than `modelled` says."""
    found = Corrections()
    for unit, share in measured_shares(counters).items():
        busy = share * seconds
        if busy > modelled[unit] and unit not in _MEASURED_BY_THE_MODEL:
            counted = min(busy, _MAX_FACTOR * modelled[unit])
            found.factors[unit] = counted / modelled[unit] if counted else 1
            found.uncounted[unit] = busy - counted
    return found
