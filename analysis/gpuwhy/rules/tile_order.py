"""A matrix product takes its tiles in an order that makes DRAM supply the inputs again and again.

Why it is slow: the blocks that run at one time share their inputs through the L2, but only if their
tiles lie in the same rows and columns. 132 tiles in one long row need all of the second matrix; in
a square, they need a few rows of each.

Stays quiet: unless DRAM is the busiest unit, and supplies several times as much as all of the
kernel's allocations hold. It needs counters, since the order in which blocks run is not in the
code.

Can mislead: a framework's allocator hands out parts of larger allocations, which can hide the flaw.
"""

from collections.abc import Iterator

from gpuwhy import units
from gpuwhy.facts.kernel import KernelFacts
from gpuwhy.model.emulated import Guess
from gpuwhy.model.workload import SECTOR_BYTES
from gpuwhy.rules.base import Evidence, Fix, KernelCause, Rule, by_executions

RULE = Rule("tile-order", "kernel", order=55, supersedes=("repeated-loads", "no-pipelining"))

MIN_REREADS = 4
MIN_BUSY = 0.6
# In a good order, DRAM supplies this share of what the blocks read from the L2.
_MISSES = 0.15

_FIX = Fix(
    "take the tiles in bands of 8 or 16 rows, down each band's column before the next column, so"
    " that the tiles in progress form a square",
    {"triton": "group the program ids, as tl.swizzle2d does, with a group size of 8"},
)


@RULE.detector(needs=KernelFacts, blind_to=Guess.L2_HITS, is_misled_when_blind=True)
def detect(kernel: KernelFacts) -> Iterator[KernelCause]:
    model, now = kernel.model, kernel.model.workload
    unit, busy = model.roof
    if unit != "dram" or busy < MIN_BUSY or not kernel.matrix_product:
        return
    held = kernel.allocated_bytes or 0
    if held < kernel.card.l2_bytes or now.dram_read_bytes < MIN_REREADS * held:
        return
    loads = [
        op for op in kernel.code.ran if op.opcode == "UTMALDG" or (op.is_global and op.reads_memory)
    ]
    needed = max(held, _MISSES * SECTOR_BYTES * now.l2_read_sectors)
    yield KernelCause(
        f"DRAM supplies the inputs over {units.count(now.dram_read_bytes // held)} times, as the"
        " tiles in progress share too little in the L2",
        [
            Evidence(
                f"it reads {units.size(now.dram_read_bytes)} from DRAM, and its allocations hold"
                f" {units.size(held)}"
            ),
            Evidence(f"DRAM is {units.percent(busy)} busy"),
        ],
        _FIX,
        after=now.capped(dram_read_bytes=needed).scaled(memory_cycles=0.5),
        blame=by_executions(loads),
    )
