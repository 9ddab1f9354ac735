"""Recorded kernels, reduced to the totals that an export without instructions would give."""

from msgspec.structs import replace

import gpuwhy
from gpuwhy.model.occupancy import occupancy
from gpuwhy.profile.peaks import theoretical_peaks

PERCENTS = {
    "l1_percent": "l1", "l2_percent": "l2", "issue_percent": "issue", "pipe_fma_percent": "fp32",
    "pipe_fp64_percent": "fp64", "pipe_alu_percent": "integer", "pipe_xu_percent": "special",
}  # fmt: skip
LIMITS = {
    "threads": "blocks_by_threads", "blocks": "blocks_by_slots",
    "registers": "blocks_by_registers", "shared memory": "blocks_by_shared",
}  # fmt: skip


def _totals(kernel, analysis, profile):
    model, ran, card = analysis.model, analysis.code.ran, profile.card
    needs = model.demands_of(model.workload.changed(balance=1))
    totals = {name: 100 * needs[resource] / model.seconds for name, resource in PERCENTS.items()}
    moved = model.workload.dram_read_bytes + model.workload.dram_write_bytes
    peak = theoretical_peaks(card, profile.ceilings.clock)["dram_read"]
    totals["dram_percent"] = 100 * moved / model.seconds / peak
    memory = [totals[name] for name in ("dram_percent", "l1_percent", "l2_percent")]
    compute = [value for name, value in totals.items() if name.startswith(("pipe", "issue"))]
    limit = occupancy(kernel.launch, card, kernel.blocks_per_sm)
    totals |= {name: limit.blocks_per_sm + (of != limit.limiter) for of, name in LIMITS.items()}
    for column in ("sectors", "sectors_ideal", "wavefronts", "wavefronts_ideal"):
        totals[column] = sum(getattr(op, column) for op in ran)
    for access in ("load", "store"):
        own = [op for op in ran if op.is_global and op.access == access]
        totals[f"global_{access}_requests"] = sum(op.executed for op in own if op.lanes_on)
    return totals | {
        "memory_percent": max(memory),
        "compute_percent": max(compute),
        "sms": card.sms,
        "waves": model.waves,
        "occupancy_percent": 100 * model.achieved_occupancy,
        "occupancy_limit_percent": 100 * limit.theoretical,
        "shared_atomics": sum(op.executed for op in ran if op.is_shared and op.access == "atomic"),
        "flops_fp64": analysis.code.flops().get("fp64", 0),
    }


def as_totals(diagnosis):
    """The diagnosis of the same kernels as a plain list, with no code, counts or ceilings."""
    profile = diagnosis.profile
    kernels = [
        replace(
            kernel,
            counters=kernel.counters | _totals(kernel, analysis, profile),
            code=None,
            counts={},
            samples={},
            parameters=[],
            site=None,
        )
        for kernel in profile.kernels
        if (analysis := diagnosis.analyses[kernel.id]).model and analysis.code
    ]
    variants = [replace(variant, timing=None, check=None) for variant in profile.variants]
    stripped = replace(profile, kernels=kernels, variants=variants, program=None, ceilings=None)
    return gpuwhy.diagnose(replace(stripped, codes=[], sources={}, origin="totals"))
