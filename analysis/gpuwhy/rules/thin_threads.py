"""Each thread has too little work, or too few bytes in flight.

Why it is slow: to keep DRAM busy, the bytes in flight must equal its bandwidth times its latency
(Little's law), which takes more than one 4-byte load per thread. A thread also has fixed costs,
such as its launch, its index arithmetic and its part in a tree reduction, which little work does
not amortise.

Stays quiet: when a unit is already at its peak throughput, and when too few warps are the cause,
which is `low-occupancy` or `small-grid`.

From totals alone: it fires when many waves of threads each move 16 bytes or fewer, in few
instructions. It cannot detect too few bytes in flight within a loop.
"""

from collections.abc import Iterator
from dataclasses import replace

from gpuwhy import units
from gpuwhy.facts.kernel import KernelFacts, TotalFacts
from gpuwhy.model.code import Op, executions
from gpuwhy.model.emulated import Guess
from gpuwhy.model.totals import ARITHMETIC
from gpuwhy.model.workload import Workload
from gpuwhy.rules.base import Evidence, Fix, KernelCause, Rule, by_executions, estimated

RULE = Rule("thin-threads", "kernel", order=150)

#: Bytes that a thread has in flight while it waits.
MAX_BYTES = 12
#: A thread that moves no more than this in its whole life is thin, whatever is in flight.
MAX_LIFETIME_BYTES = 16
#: The factor by which the fix raises each thread's work.
_COARSENING = 4
_REDUCTION_COARSENING = 32
#: A thread that runs more than this has work of its own, however little it moves. A tree reduction
#: may take twice as many.
MAX_INSTRUCTIONS = 150
_COUNTERS = (
    "instructions", "waves", "occupancy_limit_percent", "global_load_sectors",
    "global_store_sectors", "global_load_requests",
)  # fmt: skip
_FRAMEWORK_FIXES = {
    "numba": (
        "give each thread four or more elements, a grid's width apart, and load them"
        " all before using any"
    ),
    "triton": (
        "raise the block size for the same num_warps, so that each thread takes four or"
        " more elements"
    ),
}


def _coarsened(kernel: KernelFacts, accesses: list[Op], reduces: bool) -> Workload:
    """The workload with fewer threads, each of which loads several elements at once."""
    code, model = kernel.code, kernel.model
    factor = min(_REDUCTION_COARSENING if reduces else _COARSENING, max(model.waves, 1))
    if reduces:  # All but the loads, and what each value needs before it joins the tree.
        tree = next(op.index for op in code.ran if op.is_shared or op.opcode in ("SHFL", "REDUX"))
        own = set(code.serving_only(accesses))
        fixed = [op for op in code.ran if op.loop < 0 or op.index >= tree]
        fixed = [
            op for op in fixed if op.index >= tree or op in own or not (op.is_global or op.flops)
        ]
    else:
        fixed = [
            op for op in code.ran if op.loop < 0 and op.pipe in ("other", "uniform", "control")
        ]
    workload = model.without(dict.fromkeys(fixed, 1 - 1 / factor)).scaled(
        blocks=1 / factor, warps=1 / factor
    )
    return workload.scaled(memory_cycles=1 / _COARSENING)


def _work_evidence(moved: float, instructions: float) -> Evidence:
    return Evidence(
        f"a thread moves {moved:,.0f} bytes in {units.count(instructions)} instructions"
    )


def _cause(reduces: bool, evidence: list[Evidence]) -> KernelCause:
    if reduces:
        summary = "each thread loads too little to pay for its share of the reduction"
        fix = "have each thread combine many 16-byte loads in a grid-stride loop, then reduce once"
    else:
        summary = "each thread has too few bytes in flight to keep the memory busy"
        fix = (
            "give each thread four or more elements: use 16-byte accesses such as float4, or unroll"
            " so that the loads go out together"
        )
    return KernelCause(
        summary,
        evidence,
        Fix(fix, _FRAMEWORK_FIXES),
    )


@RULE.detector(
    needs=KernelFacts, blind_to=Guess.PATHS | Guess.GLOBAL_ADDRESSES, is_misled_when_blind=True
)
def detect(kernel: KernelFacts) -> Iterator[KernelCause]:
    code, model = kernel.code, kernel.model
    accesses = [op for op in code.ran if op.is_global]
    if not accesses or model.waits is None or model.waves < 0.5:
        return
    loads = [op for op in accesses if op.access == "load"]
    loaded = sum(op.bytes for op in loads)
    moved = sum(op.bytes for op in accesses) / kernel.threads
    # A chain of dependent loads, or a wait on the caches, is not fixed by wider loads.
    streamed = model.workload.dram_read_bytes + 32 * model.workload.l2_read_sectors >= 0.5 * loaded
    in_flight = loaded / max(32 * model.waits.trips, 1)
    if not (loads and streamed and in_flight <= MAX_BYTES) and moved > MAX_LIFETIME_BYTES:
        return
    exchanges = any(op.is_shared or op.opcode in ("SHFL", "REDUX") for op in code.ran)
    results = sum(op.lanes_on for op in accesses if op.access != "load")
    reduces = exchanges and 16 * results <= kernel.threads and moved <= 4 * MAX_LIFETIME_BYTES

    evidence = [_work_evidence(moved, code.executed / kernel.warps)]
    if loads:
        evidence.append(estimated(f"it waits with about {in_flight:.0f} bytes in flight"))
    if barriers := executions(op for op in code.ran if op.opcode == "BAR"):
        evidence.append(Evidence(f"and passes {units.counted(barriers / kernel.warps, 'barrier')}"))
    yield replace(
        _cause(reduces, evidence),
        after=_coarsened(kernel, accesses, reduces),
        blame=by_executions(loads or accesses),
    )


@RULE.detector(needs=TotalFacts, having=_COUNTERS, described_as="memory tables")
def detect_in_totals(kernel: TotalFacts) -> Iterator[KernelCause]:
    counters, warps = kernel.counters, kernel.warps
    loaded, stored = counters["global_load_sectors"], counters["global_store_sectors"]
    # A sector is 32 bytes and a warp 32 lanes, so sectors per warp are bytes per thread.
    moved, each = (loaded + stored) / warps, counters["instructions"] / warps
    atomics = counters.get("global_atomic_sectors", 0) + counters.get("global_reduction_sectors", 0)
    reduces = stored <= 0.5 * warps and counters.get("wavefronts", 0) > 0
    if not (
        0 < moved <= MAX_LIFETIME_BYTES
        and each <= MAX_INSTRUCTIONS * (2 if reduces else 1)
        and counters["waves"] >= _COARSENING
        and counters["occupancy_limit_percent"] > 50
        and atomics <= 2 * kernel.launch.blocks
        # More loads than that depend on each other, or share their sectors.
        and 0 < counters["global_load_requests"] <= MAX_LIFETIME_BYTES / 4 * warps
    ):
        return
    factor = min(_REDUCTION_COARSENING if reduces else _COARSENING, counters["waves"])
    factors = dict.fromkeys((*ARITHMETIC, "l1", "memory") if reduces else (), 1 / _COARSENING)
    yield replace(
        _cause(reduces, [_work_evidence(moved, each)]),
        after=kernel.model.scaled(factors | {"latency": 1 / factor}),
    )
