"""Who wins, and how many repeats of the work make up for a cost that the GPU pays once."""

import math
from typing import Literal

from gpuwhy.rules.base import MIN_GAIN

Side = Literal["gpu", "cpu"]


def beats(seconds: float, other: float) -> bool:
    """Whether the first time is shorter than the other by more than two runs usually differ."""
    return seconds * MIN_GAIN <= other


def winner(gpu: float, cpu: float) -> Side | None:
    """None if the two times are level."""
    return "gpu" if beats(gpu, cpu) else "cpu" if beats(cpu, gpu) else None


def repeats_to_repay(cost: float, gpu: float, cpu: float) -> int:
    """The fewest repeats that put the GPU ahead, if it pays `cost` once and takes `gpu` seconds for
    each repeat, against the CPU's longer `cpu`.

    With the copies as the cost, these are passes over data that stays on the GPU. With start-up as
    the cost, they are calls in one process. It is only asked where one is too few.
    """
    return max(math.floor(cost / (cpu - gpu)) + 1, 2)
