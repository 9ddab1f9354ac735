"""Recorded kernels, reduced to the totals that an Nsight Compute export without a source page has.

The totals are worked out from the recorded hardware counters and the hardware's published rates.
None comes from gpuwhy's time model or its analysis of the code, so a mistake there cannot shape the
totals that its findings are compared with. test_totals.py checks the formulas on a real export.
"""

from msgspec.structs import replace

import gpuwhy
from gpuwhy.model.occupancy import occupancy

#: Warp instructions that a Hopper multiprocessor's pipes accept in a cycle.
PIPE_RATES = {"fma": 4, "alu": 2, "fp64": 2, "xu": 0.5}
SCHEDULERS = 4
L2_SECTORS_PER_CYCLE = 160
DOUBLE_FLOPS = {"DFMA": 2, "DADD": 1, "DMUL": 1}
LIMITS = {
    "threads": "blocks_by_threads", "blocks": "blocks_by_slots",
    "registers": "blocks_by_registers", "shared memory": "blocks_by_shared",
}  # fmt: skip


def from_hardware_counters(counters, seconds, card):
    """The utilisation of each unit in percent, and the sectors of global memory requested."""
    cycles = card.sms * counters["cycles"]
    dram_peak = 2 * card.memory_clock_khz * 1e3 * card.memory_bus_bits / 8
    memory = {
        "dram": (counters["dram_read_bytes"] + counters["dram_write_bytes"]) / seconds / dram_peak,
        "l1": counters["l1_wavefronts"] / cycles,
        "l2": counters["l2_sectors"] / counters["l2_cycles"] / L2_SECTORS_PER_CYCLE,
    }
    compute = {"issue": counters["instructions"] / SCHEDULERS / cycles} | {
        f"pipe_{pipe}": counters[f"pipe_{pipe}"] / rate / cycles
        for pipe, rate in PIPE_RATES.items()
        if f"pipe_{pipe}" in counters
    }
    compute["pipe_tensor"] = counters["tensor_busy_percent"] / 100
    warp_slots = card.sms * counters["active_cycles_mean"] * card.threads_per_sm / 32
    shares = memory | compute | {"memory": max(memory.values()), "compute": max(compute.values())}
    shares["occupancy"] = counters["warp_cycles"] / warp_slots
    accesses = ("load", "store", "atomic", "reduction")
    sectors = sum(counters[f"global_{access}_sectors"] for access in accesses)
    return {f"{unit}_percent": 100 * share for unit, share in shares.items()} | {"sectors": sectors}


def _from_instruction_counts(counts, instructions):
    """The totals that have no hardware counter. Nsight Compute sums them over instructions too."""
    opcodes = [text.split()[text.startswith("@")].partition(".")[0] for text in instructions]

    def total(column, *wanted):
        rows = zip(opcodes, counts[column], counts["lanes_on"], strict=True)
        return sum(count for opcode, count, lanes_on in rows if opcode in wanted and lanes_on)

    summed = ("sectors_ideal", "wavefronts", "wavefronts_ideal")
    return {column: sum(counts.get(column, ())) for column in summed} | {
        "global_load_requests": total("executed", "LDG", "LD"),
        "global_store_requests": total("executed", "STG", "ST"),
        "shared_atomics": total("executed", "ATOMS"),
        "flops_fp64": sum(flops * total("lanes_on", op) for op, flops in DOUBLE_FLOPS.items()),
    }


def _from_launch(kernel, card):
    """The driver says how many blocks fit. What each limit alone allows is gpuwhy's figure."""
    launch, fit = kernel.launch, kernel.blocks_per_sm
    allowed = occupancy(launch, card).limits
    return {name: allowed.get(limit, card.blocks_per_sm) for limit, name in LIMITS.items()} | {
        "sms": card.sms,
        "waves": launch.blocks / (fit * card.sms),
        "occupancy_limit_percent": 100 * fit * launch.warps_per_block * 32 / card.threads_per_sm,
    }


def _reduced(kernel, profile):
    seconds = 1e-9 * kernel.counters["nanoseconds"]
    counters = kernel.counters | _from_launch(kernel, profile.card)
    counters |= from_hardware_counters(kernel.counters, seconds, profile.card)
    counters |= _from_instruction_counts(kernel.counts, profile.codes[kernel.code].instructions)
    return replace(
        kernel,
        counters=counters,
        code=None,
        counts={},
        samples={},
        parameters=[],
        site=None,
        product=None,
    )


def as_totals(profile):
    """The diagnosis of the same kernels as a plain list, with no code, counts or ceilings."""
    kernels = [_reduced(k, profile) for k in profile.kernels if k.counters and k.counts]
    variants = [replace(variant, timing=None, check=None) for variant in profile.variants]
    stripped = replace(profile, kernels=kernels, variants=variants, program=None, ceilings=None)
    return gpuwhy.diagnose(replace(stripped, codes=[], sources={}, origin="totals"))
