"""What the counters would have read, from an emulation.

The caches are taken to be perfect: a block loads each sector from the L2 once, the grid loads it
from DRAM once, and a load from an unknown address finds it in the L1. So the traffic is a lower
bound.
"""

import math

from gpuwhy.hardware.architectures import SECTORS_PER_LINE
from gpuwhy.hardware.ceilings import CardCeilings
from gpuwhy.model.code import Op
from gpuwhy.model.emulation import Emulation, Uncertainty
from gpuwhy.model.occupancy import occupancy
from gpuwhy.model.passes import cache_passes
from gpuwhy.model.workload import SECTOR_BYTES
from gpuwhy.profile.format import Card, Kernel

_MERGED_LINES = 4
# Data up to this share of the L2 is still there when a program launches the kernel again.
_STAYS_IN_L2 = 0.6
# The size of a cluster is not known, so one of two inputs is taken to be shared by two blocks.
_READ_WITH_MULTICAST = 2 / 3


def _dram_bytes(emulated: Emulation, ops: list[Op]) -> float:
    fitted = (op for op in ops if op.index in emulated.fitted and op.is_global)
    return SECTOR_BYTES * emulated.total("sectors_ideal", fitted) + sum(
        min(span, SECTOR_BYTES * emulated.total("new_sectors", group))
        for span, group in emulated.by_buffer(ops)
    )


def _written(emulated: Emulation, stores: list[Op]) -> list[float]:
    """The sectors and the lines that the stores send to the L2. The L1 merges the stores of a warp
    that fill in the same few lines one after another, as those of a structure's fields do. On the
    H100 it merged all or some of them, and this takes the geometric mean of all and none."""
    close = [op for op in stores if op.is_global and op.tags <= _MERGED_LINES * op.executed]
    wasteful = [op for op in close if op.sectors > op.sectors_ideal]
    kept = dict.fromkeys(stores, 1.0)
    for op in wasteful:
        kept[op] = math.sqrt(max(op.sectors_ideal / op.sectors, 1 / len(wasteful)))
    columns = emulated.columns["sectors"], emulated.columns["tags"]
    return [sum(share * column[op.index] for op, share in kept.items()) for column in columns]


def _cache_wavefronts(ops: list[Op], cycles: float) -> float:
    """Two cache lines share a pass if the words that are asked of them lie in different banks. That
    is taken to happen only as far as the multiprocessors' busy `cycles` demand."""
    passes = sum(map(cache_passes, ops))
    shared = sum(
        cache_passes(op) - max(op.tags / 2, op.bytes / 128) for op in ops if op.tags > op.executed
    )
    return max(min(passes, cycles), passes - shared)


def _memory(
    emulated: Emulation, kernel: Kernel, card: Card, ceilings: CardCeilings, cycles: float
) -> dict[str, float]:
    ran, total = emulated.code.ran, emulated.total
    loads, stores, atomics = (
        [op for op in ran if op.access == access] for access in ("load", "store", "atomic")
    )
    read, written = _dram_bytes(emulated, loads), _dram_bytes(emulated, stores + atomics)
    # The bench empties the L2 before each launch, and a program does not.
    warm = kernel.variant is None and read + written <= _STAYS_IN_L2 * card.l2_bytes
    # Some of what is written is still in the L2 when the kernel ends.
    max_bytes = ceilings.dram_write * kernel.typical_seconds
    kept = 0 if warm and kernel.launches > 1 else min(max_bytes / max(read + written, 1), 1)
    known = [op for op in loads if not emulated.is_uncertain(op, Uncertainty.ADDRESS)]
    spilled = total("local_sectors", stores)
    sectors_out, lines_out = _written(emulated, stores)
    # An access takes a pass even when it is predicated off in every lane.
    reaching = [op for op in ran if op.is_shared]
    shared = total("wavefronts", ran) + total("executed", reaching) - total("requests", reaching)
    shared += total("executed", (op for op in ran if op.opcode == "SHFL"))
    # What a bulk store writes was put in shared memory first.
    bulk_read, bulk_written = float(total("bulk_sectors", ran)), 0.0
    if any(op.opcode in ("UTMASTG", "UTMAREDG") or "UBLKCP.G.S" in op.text for op in ran):
        bulk_written = sum(op.bytes for op in stores if op.is_shared) / SECTOR_BYTES
    if any("MULTICAST" in op.modifiers for op in ran):
        bulk_read *= _READ_WITH_MULTICAST
    return {
        "dram_read_bytes": kept * read,
        "dram_write_bytes": kept * written,
        "l2_read_sectors": total("new_sectors", known) + bulk_read,
        "l2_read_requests": total("new_lines", known) + bulk_read / SECTORS_PER_LINE,
        "l2_write_sectors": sectors_out + spilled + bulk_written,
        "l2_write_requests": lines_out + (spilled + bulk_written) / SECTORS_PER_LINE,
        "global_load_sectors": total("sectors", loads),
        "global_store_sectors": total("sectors", stores),
        "global_reduction_sectors": total("sectors", atomics) + total("resent_sectors", atomics),
        "local_load_sectors": total("local_sectors", loads),
        "local_store_sectors": spilled,
        "shared_wavefronts": shared,
        "l1_wavefronts": shared + _cache_wavefronts(ran, cycles - shared),
        "l1_tag_lookups": total("tags", ran) + total("local_sectors", ran) / SECTORS_PER_LINE,
    }


def _activity(
    emulated: Emulation, kernel: Kernel, card: Card, ceilings: CardCeilings
) -> dict[str, float]:
    launch, cycles = kernel.launch, kernel.typical_seconds * ceilings.clock
    each = launch.blocks / card.sms
    balance = each / max(math.ceil(each), emulated.longest_block)
    resident = min(occupancy(launch, card, kernel.blocks_per_sm).blocks_per_sm, math.ceil(each))
    return {
        "active_cycles_max": cycles,
        "active_cycles_mean": cycles * balance,
        "warp_cycles": cycles * balance * card.sms * resident * launch.warps_per_block,
        "instructions": emulated.code.executed,
        "instructions_busiest_scheduler": emulated.code.executed
        / launch.warps
        * math.ceil(math.ceil(each) * launch.warps_per_block / 4),
    }


def atomic_counters(busy_share: float, slices: float) -> dict[str, float]:
    """The counters for atomics that keep some of the L2's slices busy for a share of the launch."""
    return {
        "l2_cycles": 1e9,
        "l2_atomic_cycles_busiest_slice": 1e9 * busy_share,
        "l2_atomic_cycles": 1e9 * busy_share * slices,
    }


def _atomics(emulated: Emulation, kernel: Kernel, ceilings: CardCeilings) -> dict[str, float]:
    queues = []
    for span, ops in emulated.by_buffer(op for op in emulated.code.ran if op.access == "atomic"):
        lines = math.ceil(span / (SECTOR_BYTES * SECTORS_PER_LINE))
        on_one_word = sum(op.lanes_on * op.width for op in ops) / span
        queues.append((max(on_one_word, emulated.total("sectors", ops) / lines), lines))
    if share := emulated.hottest_atomic:
        atomics = (op for op in emulated.code.ran if op.is_global and op.access == "atomic")
        queues.append((share * emulated.total("lanes_on", atomics), 1))
    updates, lines = max(queues, default=(0, 0))
    return atomic_counters(updates / ceilings.atomics_one_address / kernel.typical_seconds, lines)


def counters(
    emulated: Emulation, kernel: Kernel, card: Card, ceilings: CardCeilings
) -> dict[str, float]:
    activity = _activity(emulated, kernel, card, ceilings)
    cycles = activity["active_cycles_mean"] * card.sms
    memory = _memory(emulated, kernel, card, ceilings, cycles)
    return memory | activity | _atomics(emulated, kernel, ceilings)
