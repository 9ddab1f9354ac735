"""The time that a load needs of each resource, and the time of the whole."""

from typing import Literal

from gpuwhy.model.workload import SECTOR_BYTES, Workload
from gpuwhy.profile.format import Card, Ceilings

Resource = Literal[
    "dram", "l2", "l1", "issue", "fp32", "fp64", "integer", "special", "tensor", "barriers",
    "atomics", "dispatch", "latency", "launch", "memory", "compute",
]  # fmt: skip
Demands = dict[Resource, float]

RESOURCE_NAMES: dict[Resource, str] = {
    "dram": "DRAM bandwidth",
    "l2": "L2 bandwidth",
    "l1": "L1 and shared-memory bandwidth",
    "issue": "the instruction issue rate",
    "fp32": "the FP32 pipe",
    "fp64": "the FP64 pipe",
    "integer": "the integer pipe",
    "special": "the special-function pipe",
    "tensor": "the tensor cores",
    "barriers": "the barrier and constant pipe",
    "atomics": "the atomic rate",
    "dispatch": "the block dispatch rate",
    "latency": "latency",
    "launch": "the launch floor",
    # For an export that does not say which unit it is.
    "memory": "the busiest memory unit",
    "compute": "the busiest compute unit",
}
#: A kernel that is near one of these is using the card well, unless the work is needless.
ROOFS: tuple[Resource, ...] = (
    "dram",
    "l2",
    "l1",
    "issue",
    "fp32",
    "fp64",
    "integer",
    "special",
    "tensor",
    "atomics",
)

# Resources in one group are stages that the same work passes through, so only the largest counts.
_GROUPS: tuple[tuple[Resource, ...], ...] = (
    ("dram", "l2", "atomics"),
    ("l1",),
    ("issue", "fp32", "fp64", "integer", "special", "tensor", "barriers"),
    ("dispatch", "latency"),
)
# Groups overlap, but not perfectly: two equal demands take 2 ** (1 / this) of the time of one.
OVERLAP = 3

# How much longer a load takes when DRAM is fully busy than when it is idle.
_QUEUEING = 0.7

_SCHEDULERS = 4
_TAGS_A_CYCLE = 2
_ADU_CYCLES = 2


def _dram(load: Workload, ceilings: Ceilings) -> float:
    # Among reads, a write costs more than alone, as the bus must turn round.
    read, write = load.dram_read_bytes, load.dram_write_bytes
    mixed_write_cost = max(
        3 / ceilings.dram_mixed - 2 / ceilings.dram_read, 1 / ceilings.dram_write
    )
    mixed = min(read, write)
    return (
        read / ceilings.dram_read + mixed * mixed_write_cost + (write - mixed) / ceilings.dram_write
    )


def _l2(load: Workload, ceilings: Ceilings) -> float:
    sectors = load.l2_read_sectors / ceilings.l2_read + load.l2_write_sectors / ceilings.l2_write
    requests = (
        load.l2_read_requests / ceilings.l2_read_requests
        + load.l2_write_requests / ceilings.l2_write_requests
    )
    return max(SECTOR_BYTES * sectors, requests)


def _latency(load: Workload, dram: float, card: Card, ceilings: Ceilings) -> float:
    """Little's law: the warps' lifetimes, shared among the warps that are resident at once."""
    resident = max(min(load.warps, load.warps_per_sm * card.sms * load.balance), 1)
    memory = load.memory_cycles / resident / ceilings.clock
    # A block's slot stands empty while the next is set up, for about one trip to the L2.
    rest = (load.path_cycles + ceilings.l2_latency * load.warps) / resident / ceilings.clock
    busy = dram / max(dram + 0.5 * memory, memory + rest, 1e-12)
    return memory * (1 + _QUEUEING * busy) + rest


def demands(load: Workload, card: Card, ceilings: Ceilings) -> Demands:
    """Seconds, if that resource were the only limit."""
    cycles = card.sms * ceilings.clock * load.balance
    lanes = 32 / load.balance
    dram = _dram(load, ceilings)
    return {
        "dram": dram,
        "l2": _l2(load, ceilings),
        "l1": max(load.shared_wavefronts + load.cache_wavefronts, load.tags / _TAGS_A_CYCLE)
        / cycles,
        "issue": load.instructions / _SCHEDULERS / cycles,
        "fp32": load.fma * lanes * 2 / ceilings.fp32_flops,
        "fp64": load.fp64 * lanes * 2 / ceilings.fp64_flops,
        "integer": load.alu * lanes / ceilings.integer_ops,
        "special": load.xu * lanes / ceilings.special_ops,
        "tensor": load.tensor_seconds / load.balance,
        "barriers": load.adu * _ADU_CYCLES / cycles,
        "atomics": load.atomic_seconds,
        "dispatch": max(
            load.blocks / ceilings.block_dispatches, load.warps / ceilings.warp_dispatches
        ),
        "latency": _latency(load, dram, card, ceilings),
        "launch": ceilings.kernel_floor_seconds,
    }


def combined(needs: Demands) -> float:
    largest = [max(needs[resource] for resource in group) for group in _GROUPS]
    return needs["launch"] + float(sum(value**OVERLAP for value in largest) ** (1 / OVERLAP))
