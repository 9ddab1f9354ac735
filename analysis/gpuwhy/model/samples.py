"""How much of a kernel's time some of its instructions hold, by its PC samples."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import compress

from gpuwhy.model.code import KernelCode, Op, executions
from gpuwhy.profile.format import MIN_SAMPLES

# Waits for a turn to issue. They shrink when any instruction goes, so they belong to none.
_QUEUEING = ("not_selected", "math_pipe_throttle", "dispatch_stall")


def _awaited(code: KernelCode, op: Op, reason: str) -> list[Op]:
    """The instructions whose results a warp that is stalled at `op` is waiting for."""
    if "scoreboard" not in reason:
        return []
    slow = [source for source in code.inputs(op) if source.pipe in ("lsu", "xu", "fp64")]
    is_long = reason.startswith("long")
    return [s for s in slow if (s.reads_memory and not s.is_shared) == is_long]


def _barrier_before(code: KernelCode, op: Op) -> Op:
    """A warp that waits at a barrier is sampled at the instruction after it."""
    before = code.ops[max(op.index - 1, 0)]
    return before if before.opcode == "BAR" else op


def samples_held(code: KernelCode, samples: Mapping[str, Sequence[int]]) -> dict[Op, float]:
    """Each instruction's samples, with those of the warps that waited for it. Empty if there are
    too few.

    A wait for a result belongs to the instruction that makes it. A wait at a barrier is shared
    among the instructions of the barrier's loop, which the slower warps are still running.
    """
    if sum(map(sum, samples.values())) < MIN_SAMPLES:
        return {}
    held: dict[Op, float] = defaultdict(float)
    # Asynchronous copies and stores give no result to wait for, so their waits are pooled.
    pools = {
        "long_scoreboard": [op for op in code.ran if op.opcode == "LDGSTS"],
        "drain": [op for op in code.ran if op.is_global and op.access != "load"],
    }
    pooled: Counter[str] = Counter()
    at_barriers: Counter[int] = Counter()
    for reason, column in samples.items():
        for op in compress(code.ops, () if reason in _QUEUEING else column):
            if reason == "barrier":
                at_barriers[_barrier_before(code, op).loop] += column[op.index]
                continue
            owners = _awaited(code, op, reason)
            if not owners and pools.get(reason):
                pooled[reason] += column[op.index]
                continue
            for owner in owners or [op]:
                held[owner] += column[op.index] / max(len(owners), 1)
    for reason, count in pooled.items():
        each = count / executions(pools[reason])
        for op in pools[reason]:
            held[op] += each * op.executed
    in_loop: dict[int, float] = defaultdict(float)
    for op, own in held.items():
        in_loop[op.loop] += own
    return {op: n * (1 + at_barriers[op.loop] / in_loop[op.loop]) for op, n in held.items()}


def share_of(weights: Mapping[Op, float], ops: Collection[Op]) -> float:
    total = sum(weights.values())
    return min(sum(weights.get(op, 0) for op in ops) / total, 1) if total else 0
