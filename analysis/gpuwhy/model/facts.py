"""All that a kernel rule may know: no names, no source text, and no declared flaws."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

from gpuwhy.model import implied
from gpuwhy.model.code import BLOCK_AXES, THREAD_AXES, KernelCode, launch_of
from gpuwhy.model.derived import DerivedModel, NotDerived, derive
from gpuwhy.model.kernel import NEEDED_COUNTERS, KernelModel
from gpuwhy.model.usage import ATTAINABLE, Usage
from gpuwhy.profile.format import Card, Ceilings, Kernel, Parameter, Profile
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
    """With counters, and a count for each instruction."""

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
        """The threads that agree on every index in `mask`, and so on what follows from those."""
        extents = (*self.launch.block, *self.launch.grid)
        axes = zip((*THREAD_AXES, *BLOCK_AXES), extents, strict=True)
        return math.prod(extent for axis, extent in axes if not mask & axis)


@dataclass(frozen=True)
class TotalFacts:
    """What is known from counters of the whole launch, with nothing of its instructions."""

    launch: Launch
    counters: dict[str, float]
    usage: Usage

    def has(self, counters: Iterable[str]) -> bool:
        return self.warps > 0 and all(name in self.counters for name in counters)

    @property
    def warps(self) -> int:
        return self.launch.blocks * self.launch.warps_per_block

    @property
    def fill(self) -> float:
        """The share of its warps' lanes that a block has threads for."""
        return self.launch.threads_per_block / (32 * self.launch.warps_per_block)

    def is_regular(self, counter: str) -> bool:
        """Whether the blocks share it exactly, as they would not if their data decided it."""
        blocks, total = self.launch.blocks, self.counters[counter]
        return blocks >= _BLOCKS_BEYOND_CHANCE and total % blocks == 0


@dataclass(frozen=True)
class Analysis:
    """As much as a kernel's record allows."""

    code: KernelCode | None
    model: KernelModel | None
    facts: CodeFacts | None
    #: In a plain list of kernels, for one that has no `model`.
    totals: TotalFacts | None = None
    #: Why a kernel that has code and no counts could not have them derived.
    not_derived: str | None = None

    @property
    def derived(self) -> DerivedModel | None:
        return self.model if isinstance(self.model, DerivedModel) else None


def analyse(kernel: Kernel, profile: Profile, ceilings: Ceilings | None) -> Analysis:
    """`ceilings` are the profile's, measured or implied."""
    card = profile.card
    is_counted = kernel.counts and all(name in kernel.counters for name in NEEDED_COUNTERS)
    if kernel.code is None or is_counted or profile.is_listing or not (card and ceilings):
        return _as_recorded(kernel, profile, ceilings)
    try:
        model = derive(kernel, profile.codes[kernel.code], card, ceilings)
    except NotDerived as error:
        return replace(_as_recorded(kernel, profile, ceilings), not_derived=str(error))
    facts = KernelFacts(kernel.launch, kernel.parameters, model.code, card, model.counters, model)
    return Analysis(model.code, model, facts)


def _as_recorded(kernel: Kernel, profile: Profile, ceilings: Ceilings | None) -> Analysis:
    card, listed = profile.card, profile.is_listing
    code = None
    if kernel.code is not None:
        stored = profile.codes[kernel.code]
        code = KernelCode(stored, kernel.counts, launch_of(kernel, stored, card) if card else None)
    if listed and ceilings and code and code.executed:
        kernel = implied.with_busiest(kernel, ceilings)
    launched = kernel.timed and kernel.launch.blocks * kernel.launch.threads_per_block > 0
    counted = launched and all(name in kernel.counters for name in NEEDED_COUNTERS)
    model = totals = None
    if card and ceilings and counted and (not listed or (code and code.executed)):
        model = KernelModel(kernel, code, card, ceilings)
        if not profile.ceilings:
            fitted = implied.fitted(ceilings, model, kernel.counters)
            model = KernelModel(kernel, code, card, fitted, ATTAINABLE)
    elif listed:
        totals = TotalFacts(kernel.launch, kernel.counters, Usage(kernel, ceilings))
    if code is None:
        return Analysis(None, model, None, totals)
    parameters = None if listed and not kernel.parameters else kernel.parameters
    if card and model and code.executed:
        return Analysis(
            code, model, KernelFacts(kernel.launch, parameters, code, card, kernel.counters, model)
        )
    return Analysis(code, model, CodeFacts(kernel.launch, parameters, code), totals)
