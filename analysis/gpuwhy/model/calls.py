"""What a kernel's workload would be without the functions that it calls."""

from collections.abc import Collection

from gpuwhy.model.code import Op, executions
from gpuwhy.model.passes import cache_passes, shared_passes
from gpuwhy.model.workload import SECTOR_BYTES, Workload


def own_work(whole: Workload, own: Collection[Op]) -> Workload:
    """`whole`, but with no more instructions and traffic than `own` have."""
    read, written = (
        sum(op.sectors for op in own if op.access == access) for access in ("load", "store")
    )
    pipes = {p: executions(op for op in own if op.pipe == p) for p in ("alu", "fma", "fp64", "xu")}
    return whole.capped(
        dram_read_bytes=SECTOR_BYTES * read,
        dram_write_bytes=SECTOR_BYTES * written,
        l2_read_sectors=read,
        l2_read_requests=read,
        l2_write_sectors=written,
        l2_write_requests=written,
        shared_wavefronts=sum(map(shared_passes, own)),
        cache_wavefronts=sum(map(cache_passes, own)),
        tags=sum(op.tags for op in own),
        instructions=executions(own),
        adu=executions(op for op in own if op.opcode in ("BAR", "LDC")),
        atomic_seconds=whole.atomic_seconds * any(op.access == "atomic" for op in own),
        **pipes,
    )
