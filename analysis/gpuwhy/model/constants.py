"""Loads from constant memory whose lanes may ask for different addresses."""

from gpuwhy.model.code import THREAD_AXES, KernelCode, Op
from gpuwhy.profile.types import Launch

#: The cycles of a multiprocessor for each pass through the constant cache, and for a barrier.
CYCLES_A_PASS = 2


def divergent_loads(code: KernelCode, launch: Launch) -> list[Op]:
    """Those whose address varies with a thread index that differs among the lanes of a warp."""
    x, y, z = THREAD_AXES
    in_warp = x | y * (launch.block[0] < 32) | z * (launch.block[0] * launch.block[1] < 32)
    return [
        op
        for op in code.ran
        if op.opcode == "LDC"
        and any(code.measured_dependences[s.index] & in_warp for s in code.inputs(op))
    ]
