"""The same bytes are loaded again and again, and the loads limit the kernel.

Why it is slow: a cache hit is not free. Each load takes an issue slot and a pass through the L1,
even if the value was loaded just before. A value that stays in a register costs nothing.

Stays quiet: when something else limits the kernel, as in a stencil that waits on DRAM; on
look-ups whose address comes from data; and on a broadcast that feeds much arithmetic.

Can mislead: the gain assumes that each loaded value can serve about eight results.
"""

from collections.abc import Iterator

from gpuwhy import units
from gpuwhy.facts.kernel import KernelFacts
from gpuwhy.model.code import Op, executions
from gpuwhy.model.demands import busiest_roof
from gpuwhy.model.workload import SECTOR_BYTES
from gpuwhy.rules.base import Evidence, Fix, KernelCause, Rule, by_executions, estimated

RULE = Rule("repeated-loads", "kernel", order=60, supersedes=("thin-threads",))

MIN_REUSE = 4
#: The loads and their addresses must be this share of the instructions, unless the L1 or the L2 is
#: the busiest unit.
MIN_SHARE = 0.3
_TILE = 8
# A tiled kernel holds more registers and fewer warps, and does not keep its pipes full.
_TILED_EFFICIENCY = 0.85

_FIX = Fix(
    "give each thread several outputs that share their inputs, and keep each loaded value"
    " in a register for all of them",
    {
        "triton": (
            "use larger blocks, so that a loaded tile serves more outputs; for a product,"
            " use tl.dot"
        )
    },
)


def _global_reuse(kernel: KernelFacts, loads: list[Op]) -> float:
    """A lower bound on how often each global byte is loaded, from the counters. Data that never
    left the L2 may be as large as the L2."""
    asked = SECTOR_BYTES * sum(op.sectors_ideal for op in loads)
    past_l1 = SECTOR_BYTES * kernel.counters["l2_read_sectors"]
    distinct = min(past_l1, max(kernel.counters["dram_read_bytes"], kernel.card.l2_bytes))
    return asked / max(distinct, 1)


def _repeated(kernel: KernelFacts) -> dict[Op, float]:
    code = kernel.code
    loads = [
        op
        for op in code.ran
        if op.access == "load" and (op.is_global or op.is_shared) and not code.is_gather(op)
    ]
    from_global = [op for op in loads if op.is_global]
    measured = _global_reuse(kernel, from_global)
    reuse = {
        op: max(measured, kernel.threads_sharing(code.address_dependence(op))) for op in from_global
    }
    staged = sum(
        op.bytes
        for op in code.ran
        if (op.is_shared and op.access == "store") or op.opcode == "LDGSTS"
    )
    from_shared = [op for op in loads if op.is_shared]
    if staged:
        reuse |= dict.fromkeys(from_shared, sum(op.bytes for op in from_shared) / staged)
    # A common value that each thread loads only once or twice is not worth reporting.
    often = executions(reuse) >= MIN_REUSE * kernel.warps
    return {op: times for op, times in reuse.items() if often and times >= MIN_REUSE}


@RULE.detector(needs=KernelFacts)
def detect(kernel: KernelFacts) -> Iterator[KernelCause]:
    code, model, repeated = kernel.code, kernel.model, _repeated(kernel)
    if not repeated:
        return
    shares = {op: 1 - 1 / min(times, _TILE) for op, times in repeated.items()}
    shares |= dict.fromkeys(code.serving_only(repeated), min(shares.values()))
    nearest = busiest_roof(model.demands)
    if nearest not in ("l1", "l2") and executions(shares) < MIN_SHARE * code.executed:
        return
    workload = model.workload
    after = model.without(shares).scaled(balance=_TILED_EFFICIENCY)

    worst = max(repeated, key=lambda op: op.executed)
    where = "shared" if worst.is_shared else "global"
    yield KernelCause(
        f"each value is loaded from {where} memory about {units.count(repeated[worst])} times",
        [
            Evidence(
                f"lanes load {units.size(sum(op.bytes for op in repeated))}, of which DRAM supplies"
                f" {units.size(workload.dram_read_bytes)}"
            ),
            Evidence(
                "these loads and their addresses are"
                f" {units.percent(executions(shares) / code.executed)} of the instructions"
            ),
            estimated(
                f"the L1 is {units.percent(min(model.demands['l1'] / model.seconds, 1))} busy"
            ),
        ],
        _FIX,
        after=after,
        blame=by_executions(repeated),
    )
