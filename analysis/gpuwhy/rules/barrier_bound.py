"""The time goes to a reduction or a scan in memory, with a barrier after each step of its tree.

Why it is slow: in each step half as many threads work, but every warp still runs the step's tests
and waits at its barrier. Shuffles combine a warp's 32 values in registers, so a block needs only
one barrier. The same holds for Hillis and Steele's scan, in which nearly all the threads work,
and for either kind in global memory.

Stays quiet: when each thread has much to do before the tree; when each has so little that the fix
is to give it more, which is `thin-threads`; and on barriers between steps in which all the threads
work, such as those of a tiled product or a stencil.

Can mislead: the steps of an unrolled last warp, which have no barriers, are not counted. A kernel
with many such trees is left unexplained, though shuffles may gain it a third or more.
"""

from collections.abc import Iterator

from gpuwhy import units
from gpuwhy.facts.kernel import KernelFacts
from gpuwhy.facts.trees import SHUFFLE_CYCLES, SHUFFLE_INSTRUCTIONS, SHUFFLE_PASSES
from gpuwhy.hardware.architectures import SECTORS_PER_LINE
from gpuwhy.model.code import executions
from gpuwhy.model.workload import SECTOR_BYTES
from gpuwhy.rules.base import Evidence, Fix, KernelCause, Rule, by_executions

RULE = Rule("barrier-bound", "kernel", order=145)

MIN_SHARE = 0.3

_FIX = Fix(
    "reduce within each warp by __shfl_down_sync, write one value a warp to shared memory, and"
    " after one barrier let the first warp reduce those; or use cub::BlockReduce",
    {"numba": "reduce within each warp by cuda.shfl_down_sync, and then one value a warp"},
)
_SCAN_FIX = Fix(
    "scan within each warp by __shfl_up_sync, scan the warps' totals in the first warp, and add"
    " those back; or use cub::BlockScan",
    {"numba": "scan within each warp by cuda.shfl_up_sync, and then the warps' totals"},
)


@RULE.detector(needs=KernelFacts)
def detect(kernel: KernelFacts) -> Iterator[KernelCause]:
    model, tree = kernel.model, kernel.tree
    if tree is None or (share := model.share_of_time(tree.ops)) < MIN_SHARE:
        return
    words = max(tree.bytes / (32 * 4), tree.passages)
    rest, barriers = model.without(tree.ops), executions(tree.barriers)
    if tree.is_global:  # The values are still loaded once, and only a scan's results are stored.
        stored = tree.bytes / SECTOR_BYTES * tree.is_scan
        rest = rest.capped(
            dram_write_bytes=SECTOR_BYTES * stored,
            l2_write_sectors=stored,
            l2_write_requests=stored / SECTORS_PER_LINE,
        ).changed(memory_cycles=rest.memory_cycles + model.ceilings.dram_latency * tree.passages)
        rest = model.keeping_other_traffic(rest, tree.ops)
    what, fix = ("a prefix sum's tree", _SCAN_FIX) if tree.is_scan else ("a reduction tree", _FIX)
    yield KernelCause(
        f"{units.percent(share)} of the time goes to {what}, with a barrier in each step",
        [
            Evidence(
                f"a thread passes {units.counted(barriers / kernel.warps, 'barrier')} there, with"
                f" {units.count(executions(tree.ops) / barriers)} instructions between two"
            )
        ],
        fix,
        after=rest.changed(
            instructions=rest.instructions + SHUFFLE_INSTRUCTIONS * (tree.passages + words) / 2,
            shared_wavefronts=rest.shared_wavefronts + SHUFFLE_PASSES * words,
            path_cycles=rest.path_cycles + SHUFFLE_CYCLES * tree.passages,
        ),
        blame=by_executions(op for op in tree.ops if op.is_shared or op.is_global),
        supersedes=("uncoalesced-access", "repeated-loads", "divergence") * tree.is_global,
    )
