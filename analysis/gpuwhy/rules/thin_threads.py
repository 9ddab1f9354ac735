"""Each thread has too little work, or too few bytes in flight.

Why it is slow: to keep DRAM busy, the bytes in flight must equal its bandwidth times its latency
(Little's law), which takes more than one 4-byte load per thread. A thread also has fixed costs,
such as its launch, its index arithmetic and its part in the reduction of a block or of a row, which
little work does not amortise. Accesses of one or two bytes pay for an address each. And the card
can start only so many blocks a second. A warp that reduces a row of a few elements, as of a sparse
matrix, pays all those costs with most of its lanes idle.

Stays quiet: when DRAM is already at 87% of its peak rate; when too few warps are the cause, which
is `low-occupancy` or `small-grid`; and when something else explains the time. That is so when the
warps spend under half of their lives waiting for loads, when arithmetic keeps a unit half busy
(or 65% busy, if they wait for 70%), when barriers lie between the loads, and when a loop stores to
one address in every iteration, which keeps its loads from going out together.

From totals alone: it fires when many waves of threads each move 16 bytes or fewer, in few
instructions, and no unit is half busy with arithmetic. It cannot detect too few bytes in flight
within a loop.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import dropwhile, islice

from gpuwhy import units
from gpuwhy.facts.aliasing import held_back_loads
from gpuwhy.facts.kernel import KernelFacts, TotalFacts
from gpuwhy.facts.loops import loops_of
from gpuwhy.facts.short_rows import exchanges_by_row, short_rows
from gpuwhy.model.code import DATA, THREAD, Op, executions
from gpuwhy.model.emulated import Guess
from gpuwhy.model.kernel import KernelModel
from gpuwhy.model.time_model import NEAR_ROOF
from gpuwhy.model.totals import ARITHMETIC, TotalsModel
from gpuwhy.model.workload import Workload
from gpuwhy.rules.base import Adjustment, Evidence, Fix, KernelCause, Rule, by_executions, estimated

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
#: The share of the warps' lives that must go to waiting for loads. It is not asked of a thread
#: with hardly any instructions, whose launch costs more than they do.
MIN_WAITING = 0.5
_HARDLY_ANY_INSTRUCTIONS = 50
#: Arithmetic that keeps a unit busy for this share of the time is a cause in itself.
MAX_ARITHMETIC = 0.5
# Unless the first share of the PC samples are waits for loads, and the unit is under the second.
_WAITING_ANYWAY, _MAX_ARITHMETIC_IF_WAITING = 0.7, 0.65
# A kernel that stages its data once passes up to this many barriers.
_FEW_BARRIERS = 3
# A tree that divides in each step takes up to this many instructions.
_MAX_TREE_INSTRUCTIONS = 500
_MAX_WORDS_HELD = 4
# With DRAM this busy, what is left to gain is within the model's error.
_MAX_DRAM = 0.87
#: The share of the accesses that must be of one or two bytes, by lanes that share a few sectors.
_MIN_NARROW, _MAX_NARROW_SECTORS = 0.75, 4
# Narrow accesses that cost less than this give way to the kernel's other findings.
_LARGE_GAIN = 1.6
_VECTORS = {1: "uint4", 2: "uint4", 4: "float4", 8: "double2"}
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


def _is_busy_computing(model: KernelModel | TotalsModel, most: float = MAX_ARITHMETIC) -> bool:
    busy = model.utilisation
    return any(busy.get(unit, 0) >= most for unit in ARITHMETIC)


def _waits_for_loads(
    kernel: KernelFacts, loads: list[Op], trips: float, held_back: set[Op]
) -> bool:
    """Whether waiting for loads that could go out together is what takes the time."""
    model, counters = kernel.model, kernel.counters
    barriers = executions(op for op in kernel.code.ran if op.opcode == "BAR")
    if barriers > max(_FEW_BARRIERS * kernel.warps, trips / 2):
        return False
    if kernel.code.executed <= _HARDLY_ANY_INSTRUCTIONS * kernel.warps and not held_back:
        return max(model.utilisation["fp64"], model.utilisation["special"]) < MAX_ARITHMETIC
    waiting = model.share_of_time([op for op in loads if op not in held_back])
    if "stall_long_scoreboard" in counters and not (held_back or model.is_sampled):
        waiting = counters["stall_long_scoreboard"] / max(counters["warp_cycles"], 1)
    is_plain = model.is_sampled and waiting >= _WAITING_ANYWAY
    most = _MAX_ARITHMETIC_IF_WAITING if is_plain else MAX_ARITHMETIC
    return waiting >= MIN_WAITING and not _is_busy_computing(model, most)


def _coarsened(kernel: KernelFacts, accesses: list[Op], reduces: bool) -> Workload:
    """The workload with fewer threads, each of which loads several elements at once."""
    code, model = kernel.code, kernel.model
    factor = min(_REDUCTION_COARSENING if reduces else _COARSENING, max(model.waves, 1))
    if reduces:  # All but the loads, and what each value needs before it joins the tree.
        tree = next(op.index for op in code.ran if op.exchanges)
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
    if reduces:  # Fewer blocks make fewer of the atomics that add up their results.
        workload = workload.scaled(atomic_seconds=1 / factor)
    workload = workload.scaled(memory_cycles=1 / _COARSENING)
    # The further elements are all held in registers, unless they are added up as they come.
    words = sum(max(op.width // 4, 1) for op in accesses if op.access == "load")
    more = 0 if reduces else (_COARSENING - 1) * min(words, _MAX_WORDS_HELD)
    return model.with_resources(workload, registers=kernel.launch.registers + more)


def _thin_rows(kernel: KernelFacts, accesses: list[Op], exchanges: list[Op]) -> KernelCause:
    width = max(accesses, key=lambda op: op.executed).width
    factor, threads = 16 // width, kernel.launch.threads_per_block
    # The arithmetic on each element remains, and all else is done once for a thread.
    once = [op for op in kernel.code.ran if op in exchanges or not op.flops]
    after = kernel.model.without(dict.fromkeys(once, 1 - 1 / factor)).scaled(warps=1 / factor)
    moved = sum(op.bytes for op in accesses) / kernel.threads
    share = units.percent(kernel.model.share_of_time(exchanges))
    return KernelCause(
        "each thread holds too little of its row to pay for its share of the reduction",
        [
            _work_evidence(moved, kernel.code.executed / kernel.warps),
            Evidence(f"shuffles and barriers hold {share} of the time", kernel.model.is_sampled),
        ],
        Fix(
            f"give each thread {factor} elements, in one 16-byte access such as {_VECTORS[width]},"
            f" and each block {max(threads // factor, 32)} threads in place of {threads}",
            _FRAMEWORK_FIXES,
        ),
        supersedes=("barrier-bound",),
        after=after,
        blame=by_executions(op for op in accesses if op.access == "load"),
    )


def _warps_on_short_rows(kernel: KernelFacts, _: list[Op]) -> Iterator[KernelCause]:
    if not (rows := short_rows(kernel.code)):
        return
    lanes = 1 << max(int(rows.mean_length / 2).bit_length() - 1, 1)
    together, turns = 32 / lanes, math.ceil(rows.mean_length / lanes)
    gone = {op: 1 - (turns if op in rows.on_elements else 1) / together for op in kernel.code.ran}
    fewer = 1 / min(together, max(kernel.model.waves, 1))
    yield KernelCause(
        f"a whole warp takes each row, though a row has about {rows.mean_length:.0f} elements",
        [Evidence(f"the warps reduce {units.count(rows.count)} rows, with 32 lanes each")],
        Fix(
            f"give each row {lanes} lanes, so that a warp takes {together:.0f} rows at once, and"
            f" pass a width of {lanes} to the shuffles"
        ),
        supersedes=("divergence",),
        after=kernel.model.without(gone).scaled(blocks=fewer, warps=fewer),
        blame=by_executions(rows.loads),
    )


def _wider(accesses: list[Op]) -> str:
    """How to make the commonest of these accesses 16 bytes wide, if they lie side by side."""
    op = max(accesses, key=lambda op: op.executed)
    if op.width not in _VECTORS or op.sectors < op.executed * op.width:
        return "unroll so that the loads of four or more elements go out together"
    return (
        f"give each thread {16 // op.width} elements, in 16-byte accesses such as"
        f" {_VECTORS[op.width]}; or unroll so that the loads go out together"
    )


def _work_evidence(moved: float, instructions: float) -> Evidence:
    return Evidence(
        f"a thread moves {moved:,.0f} bytes in {units.count(instructions)} instructions"
    )


def _cause(
    reduces: bool, evidence: list[Evidence], accesses: list[Op] | None = None
) -> KernelCause:
    if reduces:
        summary = "each thread loads too little to pay for its share of the reduction"
        is_strided = any(op.sectors > 2 * op.sectors_ideal for op in accesses or ())
        what = "elements" if is_strided else "16-byte loads"
        fix = f"have each thread combine many {what} in a grid-stride loop, then reduce once"
    else:
        summary = "each thread has too few bytes in flight to keep the memory busy"
        fix = (
            "give each thread four or more elements: use 16-byte accesses such as float4, or unroll"
            " so that the loads go out together"
        )
        fix = _wider(accesses) if accesses else fix
    return KernelCause(
        summary,
        evidence,
        Fix(fix, _FRAMEWORK_FIXES),
        supersedes=("barrier-bound",) * reduces,
    )


def _narrow_accesses(kernel: KernelFacts, accesses: list[Op]) -> Iterator[KernelCause]:
    """Neighbouring lanes that each move a byte or two, and pay for an address each time."""
    code, model = kernel.code, kernel.model
    narrow = [
        op
        for op in accesses
        if op.width <= 2
        and op.sectors <= _MAX_NARROW_SECTORS * op.executed
        and code.address_dependence(op) & THREAD
        and not code.address_dependence(op) & DATA
    ]
    if executions(narrow) < _MIN_NARROW * executions(accesses) or model.waves < _COARSENING:
        return
    once = [op for op in code.ran if op.loop < 0 and not code.dependences[op.index] & DATA]
    shared = {*narrow, *code.serving_only(narrow), *once}
    after = model.without(dict.fromkeys(shared, 1 - 1 / _COARSENING))
    after = after.scaled(blocks=1 / _COARSENING, warps=1 / _COARSENING)
    width = max(narrow, key=lambda op: op.executed).width
    share = units.percent(executions(shared) / code.executed)
    yield KernelCause(
        f"each thread loads and stores {units.counted(width, 'byte')} at a time",
        [
            Evidence(
                f"those accesses, their addresses and the bounds are {share} of the instructions"
            )
        ],
        Fix(
            f"give each thread {_COARSENING} neighbouring elements, in one access such as"
            f" {'uchar4' if width == 1 else 'ushort4, or two half2'}",
            _FRAMEWORK_FIXES,
        ),
        after=after,
        blame=by_executions(narrow),
        is_last_resort=model.gain(after).speedup < _LARGE_GAIN,
    )


def _streaming(model: KernelModel, loads: list[Op], trips: float) -> tuple[list[Op], float]:
    """The loads that stream from beyond the L1, and the bytes that count as in flight. A chain of
    dependent loads, or a wait on the caches, has no such loads, and is not fixed by wider ones."""
    loaded, from_dram = sum(op.bytes for op in loads), model.workload.dram_read_bytes
    if from_dram + 32 * model.workload.l2_read_sectors >= 0.5 * loaded:
        return loads, loaded
    # A matrix may stream past a vector that stays in the L1. Only its own bytes are then in flight.
    if model.demands["latency"] >= NEAR_ROOF * model.seconds and from_dram >= 32 * trips:
        narrowest = min(op.width for op in loads)
        return [op for op in loads if op.width == narrowest], from_dram
    return [], loaded


def _ends_in_trees(kernel: KernelFacts) -> bool:
    """Whether it has loaded all its values by its first exchange, and what follows is mostly
    reduction trees, as where each thread has a term for each of many sums."""
    if (tree := kernel.tree) is None or tree.is_scan or tree.is_global:
        return False
    rest = list(dropwhile(lambda op: not op.exchanges, kernel.code.ran))
    again = [op for loop in loops_of(kernel.code) if rest[0] in loop for op in loop.body]
    loads_more = any(op.is_global and op.access == "load" for op in rest + again)
    return not loads_more and 2 * executions(tree.ops) >= executions(rest)


def _too_little_in_flight(kernel: KernelFacts, accesses: list[Op]) -> Iterator[KernelCause]:
    code, model = kernel.code, kernel.model
    if model.waits is None:
        return
    loads = [op for op in accesses if op.access == "load"]
    moved = sum(op.bytes for op in accesses) / kernel.threads
    streaming, loaded = _streaming(model, loads, model.waits.trips)
    in_flight = loaded / max(32 * model.waits.trips, 1)
    if not (streaming and in_flight <= MAX_BYTES) and moved > MAX_LIFETIME_BYTES:
        return
    exchanges = any(op.exchanges for op in code.ran)
    results = [op for op in accesses if op.access != "load"]
    # Where the data says which sum a value joins, a thread cannot add up whatever it loads.
    reduces = exchanges and not any(map(code.is_gather, results))
    reduces = reduces and moved <= 4 * MAX_LIFETIME_BYTES
    stored = sum(op.lanes_on for op in results) / kernel.threads
    is_one_tree = stored <= 1 / 16 and code.executed <= _MAX_TREE_INSTRUCTIONS * kernel.warps
    reduces = reduces and (is_one_tree or (stored <= 1 / 4 and _ends_in_trees(kernel)))
    held_back = held_back_loads(code)
    if not (reduces or _waits_for_loads(kernel, loads, model.waits.trips, held_back)):
        is_narrow = moved <= MAX_LIFETIME_BYTES and all(op.width <= 4 for op in accesses)
        if is_narrow and loads and (of_rows := exchanges_by_row(kernel)):
            yield _thin_rows(kernel, accesses, of_rows)
        return

    evidence = [_work_evidence(moved, code.executed / kernel.warps)]
    if loads:
        evidence.append(estimated(f"it waits with about {in_flight:.0f} bytes in flight"))
    if barriers := executions(op for op in code.ran if op.opcode == "BAR"):
        evidence.append(Evidence(f"and passes {units.counted(barriers / kernel.warps, 'barrier')}"))
    at_fault = streaming or loads or accesses
    cause = _cause(reduces, evidence, at_fault)
    # These serve a kernel that has a grid-stride loop already.
    x, y, z = kernel.launch.grid
    grids = [Adjustment(grid=(-(-x // fewer), y, z)) for fewer in (4, 16, 64) if x > fewer]
    yield replace(
        cause,
        fix=replace(cause.fix, adjustments=grids if any(op.loop >= 0 for op in loads) else ()),
        after=_coarsened(kernel, accesses, reduces),
        blame=by_executions(op for op in at_fault if op not in held_back),
    )


def _short_blocks(kernel: KernelFacts, accesses: list[Op]) -> Iterator[KernelCause]:
    """Blocks of one warp are left to `low-occupancy`, as larger blocks are all that they need."""
    model, launch = kernel.model, kernel.launch
    if model.demands["dispatch"] < NEAR_ROOF * model.seconds or launch.warps_per_block < 2:
        return
    each = units.count(kernel.code.executed / kernel.warps)
    yield KernelCause(
        "the blocks end so soon that the card cannot start them fast enough",
        [
            Evidence(
                f"each thread of the {units.count(launch.blocks)} blocks runs {each} instructions"
            ),
            estimated(f"starting them takes {units.seconds(model.demands['dispatch'])}"),
        ],
        Fix(
            f"give each thread {_COARSENING} elements, in a loop, with a quarter of the blocks",
            _FRAMEWORK_FIXES,
        ),
        after=_coarsened(kernel, accesses, reduces=False),
        blame=by_executions(accesses),
    )


@RULE.detector(
    needs=KernelFacts, blind_to=Guess.PATHS | Guess.GLOBAL_ADDRESSES, is_misled_when_blind=True
)
def detect(kernel: KernelFacts) -> Iterator[KernelCause]:
    model, accesses = kernel.model, [op for op in kernel.code.ran if op.is_global]
    if not accesses or model.waves < 0.5:
        return
    # What is left of a theoretical peak may be out of any kernel's reach.
    most = _MAX_DRAM if model.ceilings.is_measured("dram_read") else NEAR_ROOF
    if model.utilisation["dram"] >= most:
        return
    forms = (_warps_on_short_rows, _too_little_in_flight, _short_blocks, _narrow_accesses)
    yield from islice((cause for form in forms for cause in form(kernel, accesses)), 1)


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
        and (reduces or not _is_busy_computing(kernel.model))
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
