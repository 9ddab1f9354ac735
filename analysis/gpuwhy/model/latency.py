"""How long a kernel's warps would live if nothing made them queue."""

import math
from dataclasses import dataclass

from gpuwhy.hardware.ceilings import CardCeilings
from gpuwhy.model.code import KernelCode, Op, executions
from gpuwhy.model.workload import SECTOR_BYTES
from gpuwhy.profile.format import Kernel
from gpuwhy.profile.types import Launch

# Cycles that no microbenchmark measures, and that vary little between architectures.
_ISSUE_CYCLES = 1.5
_BRANCH_CYCLES = 10
# The ceiling is the mean latency of one sector, but a warp waits for the last of many.
_SLOWEST_SECTOR = 1.2
# The blocks at the edge of a grid may skip a section.
_NEARLY = 0.9


@dataclass(frozen=True)
class Waits:
    """For each instruction, the warp-cycles that it adds to the warps' lives."""

    memory: list[float]
    path: list[float]
    #: The waits for memory, one after another, summed over warps.
    trips: float


def _is_global_or_local_read(op: Op) -> bool:
    return op.reads_memory and not op.is_shared


def _latency(op: Op, ceilings: CardCeilings) -> float:
    if _is_global_or_local_read(op):
        return ceilings.dram_latency
    if op.pipe in ("lsu", "other", "tensor", "async"):
        # Each further wavefront delays it by two cycles.
        return ceilings.shared_latency + 2 * max(op.wavefronts / max(op.executed, 1) - 1, 0)
    by_pipe = {"fp64": ceilings.fp64_latency, "xu": ceilings.special_latency}
    return by_pipe.get(op.pipe, ceilings.arithmetic_latency)


def lone_warp_ops(code: KernelCode, launch: Launch) -> set[Op]:
    """The instructions that one warp of a block runs while the others wait, or have ended: those
    that run once where the block's barriers run for every warp, and the loops that those enter."""
    if launch.warps_per_block < 2 or not any(op.opcode == "BAR" for op in code.ran):
        return set()
    turns = {-1: float(launch.blocks)}
    for op in code.ran:
        if op.opcode == "BAR" and op.loop >= 0:
            turns[op.loop] = max(turns.get(op.loop, 0), op.executed / launch.warps_per_block)
    lone = {op for op in code.ran if _NEARLY <= op.executed / turns.get(op.loop, math.inf) <= 1}
    for first, last in code.loops:
        before = next((op for op in reversed(code.ops[:first]) if op.executed), None)
        body = [op for op in code.ops[first : last + 1] if op.executed]
        if before in lone and not any(op.opcode == "BAR" for op in body):
            lone.update(body)
    return lone


def _critical_counts(code: KernelCode, kernel: Kernel) -> list[float]:
    """Each instruction's executions on the critical path. With barriers, every warp of a block
    waits for what any one of them runs."""
    if not any(op.opcode == "BAR" for op in code.ran):
        return [op.executed for op in code.ops]
    warps = kernel.launch.warps_per_block
    max_executed = {-1: kernel.launch.blocks * warps}
    for op in code.ran:
        if op.loop >= 0:
            max_executed[op.loop] = max(max_executed.get(op.loop, 0), op.executed)
    lone = lone_warp_ops(code, kernel.launch)
    most = [math.inf if op in lone else max_executed.get(op.loop, 0) for op in code.ops]
    return [max(op.executed, min(op.executed * warps, most[op.index])) for op in code.ops]


def _trip_cycles(
    counters: dict[str, float], loads_per_trip: float, ceilings: CardCeilings
) -> float:
    """The cycles of one wait for memory, which lasts until a warp's slowest load returns."""
    asked = max(counters["global_load_sectors"] + counters.get("local_load_sectors", 0), 1)

    def any_reaches(sectors: float) -> float:
        return float(1 - (1 - min(sectors / asked, 1)) ** max(loads_per_trip, 1))

    dram = any_reaches(counters["dram_read_bytes"] / SECTOR_BYTES)
    l2 = max(
        any_reaches(counters["l2_read_sectors"] + counters.get("global_atomic_sectors", 0)), dram
    )
    beyond_l1 = dram * ceilings.dram_latency + (l2 - dram) * ceilings.l2_latency
    return _SLOWEST_SECTOR * beyond_l1 + (1 - l2) * ceilings.l1_latency


def waits(code: KernelCode, kernel: Kernel, ceilings: CardCeilings) -> Waits:
    counts = _critical_counts(code, kernel)
    latencies = [_latency(op, ceilings) if op.executed else 0 for op in code.ops]
    far = [op for op in code.ran if _is_global_or_local_read(op)]
    exposed = code.exposed_waits(counts, latencies)
    trips = sum(exposed[op.index] for op in far) / ceilings.dram_latency
    cycles = _trip_cycles(kernel.counters, executions(far) / max(trips, 1), ceilings)
    for op in far:
        latencies[op.index] = cycles
    exposed = code.exposed_waits(counts, latencies)

    memory, path = [0.0] * len(code.ops), [0.0] * len(code.ops)
    own_cycles = {"BAR": ceilings.barrier_latency, "BRA": _BRANCH_CYCLES}
    for op in code.ran:
        path[op.index] = counts[op.index] * own_cycles.get(op.opcode, _ISSUE_CYCLES)
        (memory if _is_global_or_local_read(op) else path)[op.index] += exposed[op.index]
    return Waits(memory, path, trips)
