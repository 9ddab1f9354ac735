"""A matrix product loads a tile, waits for it, and only then multiplies it.

Why it is slow: the memory is idle while the block multiplies, and the arithmetic units while it
loads. Other blocks on the same multiprocessor could fill those gaps, but large tiles leave room for
only one or two.

Stays quiet: when the next tile is on its way during the arithmetic, whether into registers, by
cp.async or by TMA; and when enough blocks are resident to hide each other's waits.
"""

from collections.abc import Iterator

from gpuwhy import units
from gpuwhy.facts.kernel import KernelFacts
from gpuwhy.model.demands import RESOURCE_NAMES
from gpuwhy.model.pipelining import copies_in_turn
from gpuwhy.rules.base import Evidence, Fix, KernelCause, Rule, by_executions, estimated

RULE = Rule("no-pipelining", "kernel", order=65, supersedes=("thin-threads", "low-occupancy"))

#: If some unit is busier than this, the blocks hide each other's waits well enough.
MAX_BUSY = 0.7

_TRITON = {"triton": "launch it with num_stages=3 or 4"}
_FIX = Fix(
    "keep two or more stages of tiles in shared memory, and start the copy of a later stage with"
    " cp.async before multiplying this one",
    _TRITON,
)
_TMA_FIX = Fix(
    "keep three or four stages of tiles in shared memory, each with its own mbarriers, and let a"
    " producer warp start their copies ahead of the warps that multiply",
    _TRITON,
)


def _waiting_share(kernel: KernelFacts) -> float | None:
    """The share of the warps' lives in which they waited for memory or at a barrier."""
    stalls = [kernel.counters.get(f"stall_{name}") for name in ("long_scoreboard", "barrier")]
    if None in stalls:
        return None
    return min(sum(stall or 0 for stall in stalls) / max(kernel.counters["warp_cycles"], 1), 1)


@RULE.detector(needs=KernelFacts)
def detect(kernel: KernelFacts) -> Iterator[KernelCause]:
    product, model = kernel.matrix_product, kernel.model
    unit, busy = model.roof
    if not product or busy > MAX_BUSY or not (copies := copies_in_turn(kernel.code, product.ops)):
        return
    blocks, waiting = model.occupancy.blocks_per_sm, _waiting_share(kernel)
    evidence = [
        estimated("no arithmetic lies between the start of a tile's copy and the wait for it"),
        Evidence(
            f"a multiprocessor holds {units.counted(blocks, 'block')}, and the busiest unit is at"
            f" {units.percent(busy)} of {RESOURCE_NAMES[unit]}"
        ),
    ]
    if waiting is not None:
        evidence.append(Evidence(f"the warps spend {units.percent(waiting)} of their time waiting"))
    yield KernelCause(
        "loading and multiplying take turns",
        evidence,
        _TMA_FIX if copies[0].moves_uncounted_bytes else _FIX,
        after=model.workload.changed(memory_cycles=0),
        blame=by_executions(copies),
        reach=1 if waiting is None else waiting,
    )
