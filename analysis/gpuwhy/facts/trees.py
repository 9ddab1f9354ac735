"""Recognises a reduction tree in memory, and gives the cost of shuffles in its place."""

import math
from collections import Counter
from dataclasses import dataclass

from gpuwhy.facts import loops
from gpuwhy.model.code import DATA, IN_BANK_ZERO, THREAD_AXES, KernelCode, Op, executions
from gpuwhy.profile.types import Launch

#: With shuffles, a warp runs about this many instructions for the first word that the block reduces
#: and half as many for each other, makes this many passes through the L1 for each, and takes this
#: many cycles in all.
SHUFFLE_INSTRUCTIONS, SHUFFLE_PASSES, SHUFFLE_CYCLES = 20, 7, 350

# In a step of a tree, no more than this share of the threads stores a result.
_MAX_STORING = 0.5
# A step takes a warp no more instructions than this, even with a remainder in its test.
_MAX_STEP = 60
_MIN_STEPS = 4
_MAX_LOADS = 2.5
_WAYS = ("load", "store")


@dataclass(frozen=True)
class Tree:
    """Steps between barriers, in each of which threads combine values in memory."""

    ops: list[Op]
    barriers: list[Op]
    #: How many times a warp goes through a whole tree, summed over the warps.
    passages: float
    is_global: bool
    #: Whether each thread then takes a result of its own from the tree, as from a prefix sum.
    is_scan: bool
    #: The bytes that go through it.
    bytes: float


def _steps(code: KernelCode) -> list[list[Op]]:
    """The instructions that go with each barrier: its loop if it is the only one there, and
    otherwise those since the barrier before."""
    barriers = [op for op in code.ran if op.opcode == "BAR"]
    in_loop = Counter(op.loop for op in barriers)
    steps = []
    for before, barrier in zip([None, *barriers], barriers, strict=False):
        first, last = before.index + 1 if before else barrier.index, barrier.index
        if barrier.loop >= 0 and in_loop[barrier.loop] == 1:
            first, last = code.loops[barrier.loop]
        steps.append([op for op in code.ops[first : last + 1] if op.executed])
    return steps


def _is_short(step: list[Op]) -> bool:
    return executions(step) <= _MAX_STEP * executions(op for op in step if op.opcode == "BAR")


def _updates_in_place(code: KernelCode) -> set[Op]:
    """The stores in short steps that update global memory, through the pointer that loaded it."""

    def pointers(op: Op) -> set[str]:
        sources = code.ancestors(code.address_inputs(op), lambda source: source.is_arithmetic)
        return {at for source in sources for at in IN_BANK_ZERO.findall(source.text)}

    def is_update(store: Op) -> bool:
        sources = code.ancestors(code.inputs(store), lambda source: source.is_arithmetic)
        loads = [op for op in sources if op.reads_memory]
        return bool(loads) and all(op.is_global and pointers(op) >= pointers(store) for op in loads)

    stores = (op for step in _steps(code) if _is_short(step) for op in step if op.access == "store")
    return {op for op in stores if op.is_global and is_update(op)}


def _stores_result(op: Op) -> bool:
    """Whether one lane writes to global memory, as it does at the root of a tree."""
    return op.is_global and op.access != "load" and op.lanes_on <= op.executed


def _is_step_of_tree(step: list[Op], updates: set[Op], is_global: bool) -> bool:
    passed = executions(op for op in step if op.opcode == "BAR")
    own = [op for op in step if is_global or not _stores_result(op)]
    stores = [op for op in own if op.access == "store"]
    return (
        bool(stores)
        and updates.issuperset(stores)
        and not any(op.is_shared if is_global else op.is_global for op in own)
        and not any(op.opcode == "SHFL" for op in step)
        and _is_short(step)
        and max(op.lanes_on for op in stores) <= _MAX_STORING * 32 * passed
    )


def _tree(code: KernelCode, launch: Launch, updates: set[Op], is_global: bool) -> Tree | None:
    own = {op for step in _steps(code) if _is_step_of_tree(step, updates, is_global) for op in step}
    ops = [op for op in code.ran if op in own]
    barriers = [op for op in ops if op.opcode == "BAR"]
    if executions(barriers) < _MIN_STEPS * launch.warps:
        return None
    # A tree loads one or two values for each that it stores, and a stencil or an elimination more.
    accesses = [op for op in ops if op.is_shared or op.is_global]
    loaded, stored = (sum(op.bytes for op in accesses if op.access == way) for way in _WAYS)
    if loaded > _MAX_LOADS * stored:
        return None
    results = [op for op in code.ops[ops[-1].index + 1 :] if op.is_shared and op.access == "load"]
    is_scan = any(
        op.lanes_on >= launch.threads / 2 and code.address_dependence(op) & THREAD_AXES[0]
        for op in results
    )
    passages = executions(barriers) / math.log2(launch.threads_per_block)
    return Tree(ops, barriers, passages, is_global, is_scan, stored)


def _adds_two_values(code: KernelCode, store: Op) -> bool:
    """Whether it stores a plain sum that holds a value which only some of the threads loaded."""
    behind = list(code.ancestors(code.value_inputs(store), lambda op: op.is_arithmetic))
    steps = [op for op in behind if op.is_arithmetic and not loops.is_move(op)]
    return (
        bool(steps)
        and all(map(loops.is_addition, steps))
        and any(op.reads_memory and op.lanes_on < 32 * op.executed for op in behind)
        and not code.address_dependence(store) & DATA
    )


def _doubling_scan(
    code: KernelCode, launch: Launch, updates: set[Op], is_global: bool
) -> Tree | None:
    """Hillis and Steele's prefix sum, in which nearly every thread works in every step."""
    depth = math.log2(launch.threads_per_block)
    stores = [op for op in code.ran if op in updates and _adds_two_values(code, op)]
    if not stores:
        return None

    def is_elsewhere(op: Op) -> bool:
        return op.is_shared if is_global else op.is_global

    first = max((op.index for op in code.ops[: stores[0].index] if is_elsewhere(op)), default=0)
    first = next(op.index for op in code.ops[first:] if op.opcode == "BAR" or op in stores)
    last = next((op.index for op in code.ops[stores[-1].index :] if op.opcode == "BAR"), 0)
    ops = [op for op in code.ops[first : last + 1] if op.executed]
    barriers = [op for op in ops if op.opcode == "BAR"]
    steps = sum(op.lanes_on for op in stores) / 32
    loaded = sum(op.lanes_on for op in ops if op.reads_memory) / 32
    if (
        min(steps, executions(barriers)) < _MIN_STEPS * launch.warps
        or loaded > _MAX_LOADS * steps
        or executions(ops) > _MAX_STEP * executions(barriers)
        or any(is_elsewhere(op) or op.opcode == "SHFL" for op in ops)
    ):
        return None
    moved = sum(op.bytes for op in stores) / depth
    return Tree(ops, barriers, steps / depth, is_global, True, moved)


def tree_of(code: KernelCode, launch: Launch) -> Tree | None:
    passed = executions(op for op in code.ran if op.opcode == "BAR")
    if launch.threads_per_block <= 32 or passed < _MIN_STEPS * launch.warps:
        return None
    for is_global, updates_of in ((False, loops.shared_updates), (True, _updates_in_place)):
        updates = updates_of(code)
        for form in _tree, _doubling_scan:
            if tree := form(code, launch, updates, is_global):
                return tree
    return None
