"""The part of a kernel's time that more threads cannot share."""

import math
from collections import defaultdict

from gpuwhy.facts import loops
from gpuwhy.facts.kernel import KernelFacts
from gpuwhy.facts.kernel_traffic import pointer_of
from gpuwhy.facts.loops import Loop
from gpuwhy.model.code import THREAD, KernelCode, Op, executions

# A loop with less of the instructions than this is not examined.
_MIN_LOOP_SHARE = 0.02
# One step of a serial loop is worth a launch of its own if a warp runs this many instructions.
_LONG_STEP = 2000
# So many updates of shared memory outside any loop are a recurrence that has been unrolled.
_MIN_UNROLLED_UPDATES = 8
# A recurrence with this share of the time fixes the number of threads, so that the code which each
# thread runs once around it cannot be shared out either.
_MIN_SERIAL_SHARE = 0.25


def _ways_to_split(nest: list[Loop], serial: set[int]) -> float:
    """Into how many independent pieces the work inside these loops, outermost first, can be cut."""
    if serial.isdisjoint(loop.number for loop in nest):
        return math.inf
    ways, is_in_serial = 1.0, False
    for loop in nest:
        if loop.number in serial:
            is_in_serial = True
        elif not is_in_serial or executions(loop.body) >= _LONG_STEP * loop.entries:
            ways *= loop.iterations
    return ways


def _unrolled_recurrence(code: KernelCode, updates: set[Op]) -> list[Op]:
    straight = [op.index for op in updates if op.loop < 0]
    if len(straight) < _MIN_UNROLLED_UPDATES:
        return []
    loads = (op.index for op in code.ran if op.is_shared and op.access == "load")
    return [op for op in code.ops[min(loads) : max(straight) + 1] if op.executed]


def _callee(code: KernelCode, entry: int) -> list[Op]:
    end = next((op.index for op in code.ops[entry:] if op.opcode == "RET" and op.executed), entry)
    return [op for op in code.ops[entry : end + 1] if op.executed]


def _hands_on_a_result(kernel: KernelFacts, loop: Loop) -> bool:
    """Whether one thread stores a result to global memory, and after a barrier the whole block
    loads from that array, as when each step of a tour starts from the city that was chosen last."""
    if not any(op.opcode == "BAR" for op in loop.body):
        return False
    accesses = [op for op in loop.body if op.is_global]
    stored = {
        pointer_of(kernel, op)
        for op in accesses
        if op.access == "store" and op.lanes_on <= op.executed
    }
    return any(
        pointer_of(kernel, op) in stored - {None}
        for op in accesses
        if op.access == "load"
        and op.mean_lanes > 2
        and not kernel.code.address_dependence(op) & THREAD
    )


def _reloads_its_result(loop: Loop) -> bool:
    """Whether a thread stores to global memory what it has worked out from the value that it stored
    in the iteration before. A compiler keeps that in a register only if no other store lies
    between, as one does in dynamic programming or in a tridiagonal solver."""
    code = loop.code

    def loads_behind(store: Op) -> list[Op]:
        behind = code.ancestors(
            code.value_inputs(store), lambda op: op in loop and op.is_arithmetic
        )
        return [op for op in behind if op in loop and op.is_global and op.access == "load"]

    own = [op for op in loop.body if op.loop == loop.number and op.is_global]
    stores = [op for op in own if op.access == "store"]
    feeding = {load for store in stores for load in loads_behind(store)}
    addresses = code.first_addresses(warps=1) if feeding else {}

    def first_two(op: Op) -> list[int]:
        return next(iter(addresses.get(op.index, {}).values()), [])

    # An update in place loads each address before it stores there, and so is not among these.
    reloaded = {load: at[1] for load in feeding if len(at := first_two(load)) > 1}
    return any(
        len(stored := first_two(store)) > 1
        and stored[0] in reloaded.values()
        and not reloaded.keys().isdisjoint(loads_behind(store))
        for store in stores
    )


def _pieces(kernel: KernelFacts, but_sums: bool) -> dict[Op, float]:
    """The instructions that a recurrence holds together, each with the number of independent
    pieces that its executions could be cut into."""
    code = kernel.code
    updates, hot = loops.shared_updates(code), loops.loops_of(code, _MIN_LOOP_SHARE)
    serial = {
        loop.number
        for loop in hot
        if (
            loops.is_serial(loop, updates)
            and not (but_sums and loops.is_running_sum(loop, updates))
        )
        or _hands_on_a_result(kernel, loop)
        or _reloads_its_result(loop)
    }
    pieces = dict.fromkeys(_unrolled_recurrence(code, updates), 1.0)
    for loop in hot:
        ways = _ways_to_split([*(outer for outer in hot if outer.encloses(loop)), loop], serial)
        if ways < math.inf:
            pieces |= dict.fromkeys(loop.body, ways)
    # A subroutine, such as a division's, can be split as far as the call that runs it most.
    calls = sorted((op for op in code.ran if op.opcode == "CALL"), key=lambda op: op.executed)
    for entry, call in {op.target: op for op in calls}.items():
        if entry is not None and call in pieces:
            pieces |= dict.fromkeys(_callee(code, entry), pieces[call])
    return pieces


def serial_share(kernel: KernelFacts, but_sums: bool = False) -> tuple[float, list[Op]]:
    """The share of the time that would remain on any number of threads, and its instructions.
    With `but_sums`, running sums do not count."""
    pieces, groups = _pieces(kernel, but_sums), defaultdict(list)
    for op, ways in pieces.items():
        groups[ways].append(op)
    share = sum(kernel.model.share_of_time(ops) / ways for ways, ops in groups.items())
    if share >= _MIN_SERIAL_SHARE:
        once = [op for op in kernel.code.ran if op.executed <= kernel.warps and op not in pieces]
        share += kernel.model.share_of_time(once)
    return min(share, 1), list(pieces)
