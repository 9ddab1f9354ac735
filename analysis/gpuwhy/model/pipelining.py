"""Finds a loop that copies tiles to shared memory, waits for them, and only then works on them."""

import re
from collections.abc import Callable, Collection
from itertools import takewhile

from gpuwhy.model.code import KernelCode, Op, executions

_NO_GROUP_LEFT = re.compile(r"DEPBAR\.LE SB\d, 0x0\b")


def _is_copy(code: KernelCode, op: Op) -> bool:
    if op.opcode in ("LDGSTS", "UTMALDG") or (op.opcode == "UBLKCP" and op.modifiers[:1] == ["S"]):
        return True
    return op.is_global and op.access == "load" and bool(_stores_of(code, op))


def _stores_of(code: KernelCode, load: Op) -> set[Op]:
    """The stores to shared memory of what it loads, which may be converted or repacked first."""
    stores, users = set(), set(code.users[load])
    for _ in range(3):
        stores |= {op for op in users if op.is_shared and op.access == "store"}
        users = {
            later for op in users if op.is_arithmetic and not op.flops for later in code.users[op]
        }
    return stores


def _ends_wait(code: KernelCode, copy: Op) -> Callable[[Op], bool]:
    """A test for the instruction by which the warp has waited for this copy."""
    if copy.opcode == "LDGSTS":
        return lambda op: bool(_NO_GROUP_LEFT.search(op.text))
    if copy.moves_uncounted_bytes:
        return lambda op: op.is_mbarrier_wait
    return _stores_of(code, copy).__contains__


def _is_awaited_at_once(code: KernelCode, copy: Op, body: list[Op], work: Collection[Op]) -> bool:
    after = body.index(copy) + 1
    before_work = takewhile(lambda op: op not in work, body[after:] + body[:after])
    return any(map(_ends_wait(code, copy), before_work))


def _runs_ahead(code: KernelCode, body: list[Op], copies: list[Op], work: Collection[Op]) -> bool:
    """Whether bulk copies are for a later iteration. A wait does not say which copy it is for, but
    such a loop is either started with as many copies, or has a warp of its own for them."""
    earlier = (op for op in reversed(code.ops[: body[0].index]) if op.executed)
    started = sum(
        op.opcode == copies[0].opcode for op in takewhile(lambda op: op not in work, earlier)
    )
    in_a_row = takewhile(lambda op: op not in work, body[body.index(copies[0]) :])
    if started >= sum(op in copies for op in in_a_row):
        return True
    waits = [op for op in body if op.is_mbarrier_wait]
    is_one_stage = not any(
        _varies(code, source, body) for op in waits for source in code.address_inputs(op)
    )
    return not (is_one_stage or any(op.opcode == "BAR" for op in body))


def _varies(code: KernelCode, op: Op, body: list[Op]) -> bool:
    """Whether its result depends on an earlier iteration of the loop."""
    span = range(body[0].index, body[-1].index + 1)
    sources = code.ancestors([op], lambda source: source.index in span)
    return any(s.index in span and any(s.index <= i in span for i in s.inputs) for s in sources)


def copies_in_turn(code: KernelCode, work: Collection[Op]) -> list[Op]:
    """The copies of the loop that does most of the `work`, if none of that work overlaps them."""
    for first, last in sorted(code.loops, key=lambda loop: loop[1] - loop[0]):
        back = code.ops[last]
        # ptxas moves the retries of a wait to the end of the kernel, and jumps back from there.
        if not back.executed or not (back.guarded or "," in back.text):
            continue
        if 2 * executions(op for op in work if first <= op.index <= last) <= executions(work):
            continue
        body = [op for op in code.ops[first : last + 1] if op.executed]
        if not (copies := [op for op in body if _is_copy(code, op)]):
            continue
        bulk = [op for op in copies if op.moves_uncounted_bytes]
        waited = [op for op in copies if _is_awaited_at_once(code, op, body, work)]
        if 2 * len(waited) < len(copies) or (bulk and _runs_ahead(code, body, bulk, work)):
            return []
        return waited
    return []
