"""Recognises a grid of a fixed size, most of whose blocks are beyond the last item."""

import math
from itertools import takewhile

from msgspec.structs import replace

from gpuwhy.model.code import BLOCK, KernelCode
from gpuwhy.model.occupancy import Occupancy, measured_balance
from gpuwhy.profile.format import Card, Kernel
from gpuwhy.profile.types import Launch

# The blocks that end at once keep their multiprocessors busy for up to this share of the time.
_IDLE_BLOCKS_SHARE = 0.15


def working_part(
    kernel: Kernel, code: KernelCode | None, card: Card, occupancy: Occupancy
) -> Launch:
    """A launch of only the blocks that get past the first test of their indices, if those are too
    few for the multiprocessors. Otherwise the kernel's own launch."""
    launch = kernel.launch
    if code is None or launch.blocks > occupancy.blocks_per_sm * card.sms:
        return launch
    before = list(takewhile(lambda op: not op.access or op.space == "constant", code.ran))
    exits = [op for op in before if op.opcode == "EXIT" and op.guarded]
    tests = (test for op in exits for test in code.guard_inputs(op))
    if not any(code.dependences[test.index] & BLOCK for test in tests):
        return launch
    warps = next((op.executed for op in code.ran if op.index > exits[-1].index), 0)
    blocks = math.ceil(warps / launch.warps_per_block)
    # As many warps would go on if a few of every block did, but no multiprocessor would be idle.
    are_idle = measured_balance(kernel.counters) <= blocks / card.sms + _IDLE_BLOCKS_SHARE
    is_few = 0 < blocks <= min(launch.blocks / 2, card.sms)
    return replace(launch, grid=(blocks, 1, 1)) if is_few and are_idle else launch
