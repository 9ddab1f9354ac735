"""Why a kernel's time changed, in the terms of the time model."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from gpuwhy import units
from gpuwhy.comparison import waste
from gpuwhy.comparison.side import Measured
from gpuwhy.diagnosis.result import KernelRow
from gpuwhy.model.demands import RESOURCE_NAMES, Resource, combined
from gpuwhy.model.kernel import KernelModel
from gpuwhy.model.time_model import NEAR_ROOF
from gpuwhy.model.totals import dram_bytes
from gpuwhy.model.workload import Workload

# A cause is named if it alone would make this part of the change, on a log scale.
_MIN_PART = 0.3
_MAX_CAUSES = 2
_MIN_RATIO = 1.02
# With only totals to go by, a resource that was less busy than this is not blamed.
_MIN_BUSY = 0.5

#: A cause: the factor by which it would slow the faster side, and its description.
_Cause = tuple[float, str]


@dataclass(frozen=True)
class _Amount:
    label: str
    #: The fields of `Workload` that it sums.
    fields: tuple[str, ...]
    #: The optional counter behind it. If a side lacks that, the amount is unknown, and not zero.
    counter: str | None = None
    deeper: waste.Waste | None = None


_AMOUNTS = (
    _Amount("DRAM traffic", ("dram_read_bytes", "dram_write_bytes"), deeper=waste.traffic),
    _Amount("L2 traffic", ("l2_read_sectors", "l2_write_sectors"), deeper=waste.traffic),
    _Amount("L2 requests", ("l2_read_requests", "l2_write_requests"), deeper=waste.traffic),
    _Amount("passes through the L1", ("cache_wavefronts",), deeper=waste.traffic),
    _Amount("L1 look-ups", ("tags",), "l1_tag_lookups", waste.traffic),
    _Amount("shared-memory passes", ("shared_wavefronts",), deeper=waste.conflicts),
    _Amount("instructions", ("instructions",), deeper=waste.lanes),
    _Amount("FP64 instructions", ("fp64",), "pipe_fp64"),
    _Amount("special-function instructions", ("xu",), "pipe_xu", waste.doubles),
    _Amount("the tensor cores' busy time", ("tensor_seconds",), "tensor_busy_percent"),
    _Amount("the time that atomics need", ("atomic_seconds",), "l2_atomic_cycles_busiest_slice"),
    _Amount("the number of blocks", ("blocks",)),
    _Amount("the number of warps", ("warps",)),
    _Amount("the warps that a multiprocessor can hold", ("warps_per_sm",)),
    _Amount("the share of the card in use", ("balance",)),
)
# Known only from the machine code.
_WAITS = _Amount("waits for memory", ("memory_cycles",))
_WASTE_OF: dict[Resource, tuple[waste.Waste, ...]] = {
    "dram": (waste.traffic,),
    "l2": (waste.traffic,),
    "l1": (waste.traffic, waste.conflicts),
    "memory": (waste.traffic, waste.conflicts),
    "issue": (waste.lanes,),
}


def _differ(old: float, new: float) -> bool:
    return max(old, new) > _MIN_RATIO * min(old, new)


def _from_models(
    old: Measured, new: Measured, was: KernelModel, now: KernelModel, faster: bool
) -> Iterator[_Cause]:
    """Finds causes by giving the faster side each of the slower side's amounts, then its card."""
    fast, slow = (now, was) if faster else (was, now)

    def cost(model: KernelModel, workload: Workload) -> float:
        return combined(model.demands_of(workload)) / combined(fast.demands)

    for amount in _AMOUNTS + ((_WAITS,) if fast.waits and slow.waits else ()):
        if amount.counter and any(amount.counter not in s.counted.counters for s in (old, new)):
            continue
        before, after = (sum(getattr(m.workload, f) for f in amount.fields) for m in (was, now))
        if _differ(before, after):
            deeper = amount.deeper and amount.deeper(old.counted, new.counted, faster)
            workload = fast.workload.changed(
                **{f: getattr(slow.workload, f) for f in amount.fields}
            )
            yield cost(fast, workload), deeper or waste.moved(amount.label, before, after)
    elsewhere = slow.demands_of(fast.workload)
    resource = max(elsewhere, key=lambda r: elsewhere[r] * (elsewhere[r] - fast.demands[r]))
    if old.side.has_card_of(new.side) is not False:
        if clocks := old.side.clocks_if_unlike(new.side):
            yield cost(slow, fast.workload), waste.moved("the clock", *clocks)
    elif elsewhere[resource] > _MIN_RATIO * fast.demands[resource] > 0:
        ratio = units.times(elsewhere[resource] / fast.demands[resource])
        how = f"{ratio} {'better' if faster else 'worse'} in {RESOURCE_NAMES[resource]}"
        yield cost(slow, fast.workload), f"the new card is {how}"


def _from_demands(old: Measured, new: Measured, faster: bool) -> Iterator[_Cause]:
    """Finds causes among the resources that the slower side kept busy for longer."""
    fast, slow = (new, old) if faster else (old, new)
    for resource, need in slow.needs.items():
        if resource == "launch" or resource not in fast.needs:
            continue
        if need < _MIN_BUSY * slow.kernel.typical_seconds:
            continue
        label = "waiting" if resource == "latency" else f"the demand on {RESOURCE_NAMES[resource]}"
        text = waste.moved(label, old.needs[resource], new.needs[resource])
        before, after = dram_bytes(old.counted.counters), dram_bytes(new.counted.counters)
        if resource == "dram" and before and after and _differ(before, after):
            text = (
                waste.moved("DRAM traffic", before, after) if (after < before) == faster else text
            )
        kinds = (kind(old.counted, new.counted, faster) for kind in _WASTE_OF.get(resource, ()))
        yield need / max(fast.needs[resource], 1e-12), next(filter(None, kinds), text)
    before, after = old.row.occupancy, new.row.occupancy
    if slow.row.bound == "latency" and before and after:
        text = f"occupancy went from {units.percent(before)} to {units.percent(after)}"
        yield (after / before if faster else before / after), text


def _bound(old: KernelRow, new: KernelRow) -> str | None:
    if new.bound is None:
        return None
    fraction = (new.roof_fraction or 0) * (new.roof == new.bound)
    near = f", at {units.percent(fraction)}" if fraction >= NEAR_ROOF else ""
    when = "still" if new.bound == old.bound else "now"
    return f"{when} bound by {RESOURCE_NAMES[new.bound]}{near}"


def explain(old: Measured, new: Measured) -> str | None:
    if not (old.needs and new.needs):
        return None
    ratio = old.kernel.typical_seconds / new.kernel.typical_seconds
    min_factor = math.exp(_MIN_PART * abs(math.log(ratio)))

    def significant(causes: Iterable[_Cause]) -> list[str]:
        return list(
            dict.fromkeys(text for by, text in sorted(causes, reverse=True) if by > min_factor)
        )

    was, now = old.model, new.model
    named = significant(_from_models(old, new, was, now, ratio > 1)) if was and now else []
    named = named or significant(_from_demands(old, new, ratio > 1))
    said = " and ".join(named[:_MAX_CAUSES]) or "the counts single out no cause"
    reason = "; ".join(filter(None, (said, _bound(old.row, new.row))))
    return reason + " (estimated from the machine code)" * (old.is_emulated or new.is_emulated)
