"""What an instruction costs the L1, in passes through it."""

from gpuwhy.model.code import Op


def shared_passes(op: Op) -> float:
    return max(op.wavefronts, op.executed) if op.is_shared or op.opcode == "SHFL" else 0


def cache_passes(op: Op) -> float:
    """A measure of what an instruction costs the L1, shared memory aside."""
    if op.pipe != "lsu" or op.is_shared or not op.access:
        return 0
    return max(op.tags, op.local_sectors / 4, op.bytes / 128, op.executed)


def l1_passes(op: Op) -> float:
    return shared_passes(op) + cache_passes(op)
