"""The facts of a launched kernel: from its code, its counts for each instruction, or its totals."""

import math
from dataclasses import dataclass

from gpuwhy.hardware.architectures import Timings
from gpuwhy.model.code import BLOCK_AXES, THREAD_AXES, KernelCode
from gpuwhy.model.kernel import KernelModel
from gpuwhy.model.totals import TotalsModel
from gpuwhy.profile.format import Card, Parameter
from gpuwhy.profile.types import Launch

_BLOCKS_BEYOND_CHANCE = 32


@dataclass(frozen=True)
class CodeFacts:
    """What is known from the machine code and the trace, which need no counters."""

    launch: Launch
    #: None where they were not recorded.
    parameters: list[Parameter] | None
    code: KernelCode


@dataclass(frozen=True)
class KernelFacts(CodeFacts):
    """A kernel's code with its counters and per-instruction counts, measured or emulated."""

    card: Card
    counters: dict[str, float]
    model: KernelModel

    @property
    def warps(self) -> int:
        return self.launch.blocks * self.launch.warps_per_block

    @property
    def threads(self) -> int:
        return self.launch.blocks * self.launch.threads_per_block

    def threads_sharing(self, mask: int) -> int:
        """How many threads share the indices in `mask`, and so any value that depends only on
        them."""
        extents = (*self.launch.block, *self.launch.grid)
        axes = zip((*THREAD_AXES, *BLOCK_AXES), extents, strict=True)
        return math.prod(extent for axis, extent in axes if not mask & axis)


@dataclass(frozen=True)
class TotalFacts:
    """What is known from counters of the whole launch, with no per-instruction counts."""

    launch: Launch
    counters: dict[str, float]
    model: TotalsModel
    timings: Timings

    def __contains__(self, counter: str) -> bool:
        return self.warps > 0 and counter in self.counters

    @property
    def warps(self) -> int:
        return self.launch.blocks * self.launch.warps_per_block

    @property
    def fill(self) -> float:
        """The share of its warps' lanes that a block has threads for."""
        return self.launch.threads_per_block / (32 * self.launch.warps_per_block)

    def is_regular(self, counter: str) -> bool:
        """Whether the counter divides exactly among the blocks, which is unlikely if it depends on
        the data."""
        blocks, total = self.launch.blocks, self.counters[counter]
        return blocks >= _BLOCKS_BEYOND_CHANCE and total % blocks == 0
