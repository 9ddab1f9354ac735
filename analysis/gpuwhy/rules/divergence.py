"""The lanes of a warp take different paths, and wait for each other.

Why it is slow: a warp issues one instruction at a time for all its lanes. When they disagree at a
branch it runs both sides, one after the other, and it stays in a loop until its last lane is done.

Stays quiet: when whole warps branch together; on bounds checks and the last steps of a tree
reduction, which are brief; and on blocks that are too small to fill a warp, which is
`low-occupancy`. A loop whose trip count is known when it starts, but differs among lanes, is
`load-imbalance`. In a very small grid, lanes that are idle in a chain of dependent steps cost
nothing, as fuller warps would not shorten the chain.

Lanes that follow linked lists or a union-find's parents get only a note, with no gain, as nothing
tells beforehand which chains are long.

Can mislead: the gain assumes that the work can be regrouped at little cost.

From totals alone: it fires when 30% of the lanes are idle, and cannot tell a branch from loops of
unequal length.
"""

from collections.abc import Iterator
from dataclasses import replace

from gpuwhy import units
from gpuwhy.facts.kernel import KernelFacts, TotalFacts
from gpuwhy.facts.lanes import IdleLanes, idle_lanes
from gpuwhy.facts.loops import chases_pointers, is_move, loops_of
from gpuwhy.facts.serial_work import serial_share
from gpuwhy.model.code import DATA, KernelCode, executions
from gpuwhy.model.emulated import Guess
from gpuwhy.model.totals import ARITHMETIC
from gpuwhy.rules.base import Evidence, Fix, KernelCause, Rule

RULE = Rule("divergence", "kernel", order=100, supersedes=("thin-threads",))

#: The share of all instructions that idle lanes must waste.
MIN_WASTE = 0.25
#: The largest share of active lanes, among those that have a thread, at which it fires from totals.
#: The last steps of a tree reduction leave more than this active.
MAX_ACTIVE = 0.7
# A grid of up to this many waves takes as long as its longest chain of dependent steps.
_FEW_WAVES = 0.1
_COUNTERS = ("instructions", "lane_instructions")
_SORT_FIX = Fix(
    "give the lanes of a warp work of one kind: sort or partition the items by the branch that they"
    " take"
)
_SELECT_FIX = Fix(
    "these branches do little but choose a value, so replace them with a look-up table in shared"
    " memory, or with arithmetic"
)
_REMAP_FIX = Fix(
    "the branches go by the threads' indices, so divide the work in another way: give each thread a"
    " whole item, or loop until every lane has had work, or choose the path by warp and not by lane"
)
_ITERATION_FIX = Fix(
    "each lane iterates until its own values pass a test, so give a warp items that are alike, such"
    " as one pixel each of a tile of 8 x 4, or let a lane that has finished take a new item"
)
_CHAIN_FIX = Fix(
    "a chain's length is not known until it ends, so the items cannot be sorted by it: shorten the"
    " chains, as by path compression or a larger hash table"
)
_CHOOSING = (
    "BRA",
    "BSSY",
    "BSYNC",
    "BREAK",
    "ISETP",
    "FSETP",
    "LOP3",
    "PRMT",
    "SEL",
    "FSEL",
    "HFMA2",
)
_MIN_CHOOSING = 0.8


def _only_chooses(idle: IdleLanes) -> bool:
    """Whether the divergent code is tests, jumps and moves, which cost less than sorting would."""
    choosing = (op for op in idle.shares if op.opcode in _CHOOSING or is_move(op))
    return executions(choosing) >= _MIN_CHOOSING * executions(idle.shares)


def _goes_by_index(code: KernelCode, idle: IdleLanes) -> bool:
    """Whether the data has no say in most of the waste, so that sorting it cannot help."""
    by_index = (
        wasted
        for branch, wasted in idle.culprits.items()
        if (tests := code.guard_inputs(branch))
        and not any(code.measured_dependences[test.index] & DATA for test in tests)
    )
    return 2 * sum(by_index) > idle.wasted


def _wasted_on_chains(code: KernelCode, idle: IdleLanes) -> float:
    chasing = {loop.number for loop in loops_of(code) if chases_pointers(loop)}
    return sum(wasted for branch, wasted in idle.culprits.items() if branch.loop in chasing)


def _iterates_to_a_test(code: KernelCode, idle: IdleLanes) -> bool:
    """Whether most of the waste is in loops that load nothing and end on a test of floats, as in
    Newton's method or a fractal. The data need not show how long such a loop will take."""
    ending = {
        loop.number
        for loop in loops_of(code)
        if not any(op.reads_memory for op in loop.body)
        and any(op.opcode in ("FSETP", "DSETP") for op in loop.body)
    }
    exits = (
        wasted
        for branch, wasted in idle.culprits.items()
        if branch.loop in ending and branch.index == code.loops[branch.loop][1]
    )
    return 2 * sum(exits) > idle.wasted


def _fix(code: KernelCode, idle: IdleLanes) -> Fix:
    if _only_chooses(idle):
        return _SELECT_FIX
    if _iterates_to_a_test(code, idle):
        return _ITERATION_FIX
    return _REMAP_FIX if _goes_by_index(code, idle) else _SORT_FIX


@RULE.detector(needs=KernelFacts, blind_to=Guess.PATHS)
def detect(kernel: KernelFacts) -> Iterator[KernelCause]:
    code = kernel.code
    idle, _ = idle_lanes(code)
    alone = (op for op in kernel.lone_ops if op.mean_lanes < 2)
    if idle.wasted - executions(alone) < MIN_WASTE * code.executed:
        return
    lanes = sum(op.lanes for op in code.ran) / code.executed
    cause = KernelCause(
        "lanes of a warp take different paths, which wastes"
        f" {units.percent(idle.wasted / code.executed)} of the instructions",
        [Evidence(f"on average {lanes:.1f} of 32 lanes are active")],
        _fix(code, idle),
        after=kernel.model.without(idle.shares),
        blame=idle.culprits,
        reach=1 - serial_share(kernel)[0] if kernel.model.waves <= _FEW_WAVES else 1,
        changes=[*idle.shares, *idle.culprits],
    )
    if 2 * _wasted_on_chains(code, idle) > idle.wasted:
        summary = f"{cause.summary}, as they follow chains of links whose lengths differ"
        cause = replace(cause, summary=summary, fix=_CHAIN_FIX, after=None, note_only=True)
    yield cause


@RULE.detector(needs=TotalFacts, having=_COUNTERS, described_as="instruction totals")
def detect_in_totals(kernel: TotalFacts) -> Iterator[KernelCause]:
    lanes = kernel.counters["lane_instructions"] / max(kernel.counters["instructions"], 1)
    active = lanes / (32 * kernel.fill)
    if not 0 < active <= MAX_ACTIVE:
        return
    yield KernelCause(
        f"lanes of a warp wait for each other, which wastes {units.percent(1 - active)} of the"
        " instructions",
        [Evidence(f"on average {lanes:.1f} of 32 lanes are active")],
        Fix("give the lanes of a warp work of one kind and length: sort or partition the items"),
        after=kernel.model.scaled(dict.fromkeys(ARITHMETIC, active)),
    )
