"""Works out which facts a kernel's record provides."""

from dataclasses import dataclass
from typing import Any

from gpuwhy.facts import Absent, Subject
from gpuwhy.facts.batches import item_pointers
from gpuwhy.facts.kernel import CodeFacts, KernelFacts, ProductFacts, TotalFacts
from gpuwhy.facts.routines import routines
from gpuwhy.facts.static_kernel import StaticKernel
from gpuwhy.facts.unsized_products import unsized_products
from gpuwhy.hardware.architectures import H100_TIMINGS, architecture_of
from gpuwhy.hardware.ceilings import CardCeilings
from gpuwhy.library_names import takes_16_bit_data
from gpuwhy.model import missing_counters
from gpuwhy.model.code import KernelCode
from gpuwhy.model.demands import Resource
from gpuwhy.model.emulated import EmulatedModel, Guess
from gpuwhy.model.emulation_fit import CannotEmulate, emulated_model
from gpuwhy.model.kernel import NEEDED_COUNTERS, KernelModel
from gpuwhy.model.product import TYPES, ProductModel
from gpuwhy.model.time_model import ATTAINABLE, TimeModel
from gpuwhy.model.totals import TotalsModel, has_busiest_units
from gpuwhy.names import short_name
from gpuwhy.profile.binary import CompiledKernel
from gpuwhy.profile.emulation import launch_of
from gpuwhy.profile.format import Card, Kernel, Profile

_L2_RATES = ("l2_read", "l2_write", "l2_read_requests", "l2_write_requests")
_KERNEL_DATA = ("counters", "instructions", "machine code", "ceilings")


@dataclass(frozen=True)
class Analysis(Subject):
    """All that is known of one kernel."""

    code: KernelCode | None = None
    model: TimeModel[Any] | None = None
    #: Whether it has code and no counts, and emulation could not make up for those.
    failed_to_emulate: bool = False

    @property
    def emulated(self) -> EmulatedModel | None:
        """The model, if its counts are estimates."""
        return self.model if isinstance(self.model, EmulatedModel) else None

    @property
    def counted(self) -> KernelModel | None:
        """The model, if it knows the work that was done, and not only how busy each unit was."""
        return self.model if isinstance(self.model, KernelModel) else None

    @property
    def totals(self) -> TotalsModel | None:
        """The model, if it knows only how busy each unit was."""
        return self.model if isinstance(self.model, TotalsModel) else None


def _fitted(ceilings: CardCeilings, model: KernelModel, counters: dict[str, float]) -> CardCeilings:
    """The L2's and FP64's rates differ most among cards, so fit them to the measured
    utilisation."""
    needs = model.demands_of(model.workload.changed(balance=1))

    def overstated(resource: Resource, counter: str) -> float:
        busy = counters.get(counter, 0) / 100 * model.seconds
        return needs[resource] / busy if busy and needs[resource] else 1

    l2 = max(overstated("l2", "l2_percent"), 1)
    rates = {name: l2 * getattr(ceilings, name) for name in _L2_RATES}
    # Where FP64 is slow, the conversions run on its pipe too.
    fp64 = ceilings.fp64_flops * min(overstated("fp64", "pipe_fp64_percent"), 1)
    return ceilings.replacing(fp64_flops=fp64, **rates)


def _counted_model(
    kernel: Kernel, code: KernelCode | None, card: Card, ceilings: CardCeilings
) -> KernelModel | None:
    launched = kernel.timed and kernel.launch.threads > 0
    if not (launched and all(name in kernel.counters for name in NEEDED_COUNTERS)):
        return None
    model = KernelModel(kernel, code, card, ceilings)
    if ceilings.is_measured("l2_read"):
        return model
    return KernelModel(kernel, code, card, _fitted(ceilings, model, kernel.counters), ATTAINABLE)


def _why_not_counted(kernel: Kernel, profile: Profile) -> str | None:
    """Why the kernel has no per-instruction counts. None for launches imported from another
    profiler, which hold only what it was asked to collect."""
    name = short_name(kernel.name)
    if not profile.holds_every_launch:
        return None
    if profile.origin:
        return f"the {profile.origin} holds no machine code or counters: use `gpuwhy run`"
    if kernel.skipped:
        return f"{name} was not probed: {kernel.skipped}"
    reasons = (missing.reason for missing in profile.missing if missing.what in _KERNEL_DATA)
    what = "machine code" if kernel.code is None else "counts"
    return next(reasons, f"the profile has no {what} for {name}")


def analyse(kernel: Kernel, profile: Profile, ceilings: CardCeilings) -> Analysis:
    """The kernel's facts and model, from the best source available: a measured count for each
    instruction, then the sizes of a cuBLAS product, then an emulation of the code with the launch's
    parameters, then the totals of the whole launch."""
    name, card = short_name(kernel.name), profile.card
    stored = None if kernel.code is None else profile.codes[kernel.code]
    code: KernelCode | None = None
    why_not_emulated = None

    def with_facts(model: TimeModel[Any] | None, *facts: object) -> Analysis:
        guesses = model.guesses if isinstance(model, EmulatedModel) else Guess.NOTHING
        is_short, is_library = bool(model and model.is_short), bool(kernel.library)
        failed = why_not_emulated is not None
        return Analysis(facts, name, is_short, is_library, guesses, code, model, failed)

    if stored and isinstance(kernel, CompiledKernel):
        static = StaticKernel(kernel, stored)
        code = static.code
        return with_facts(None, static)
    launch = launch_of(kernel, stored, card) if stored and card else None
    # A profiler that picks launches does not record their parameters.
    has_parameters = kernel.parameters or profile.holds_every_launch
    parameters = kernel.parameters if has_parameters else None

    counted: KernelModel | None = None
    if card and ceilings.can_model_kernels:
        if stored and any(kernel.counts.get("executed", ())):
            code = KernelCode(stored, kernel.counts, launch)
            kernel = missing_counters.completed(kernel, code, ceilings)
            counted = _counted_model(kernel, code, card, ceilings)
        if counted is None and kernel.product and kernel.product.a.type in TYPES and kernel.timed:
            sized = ProductModel(kernel, kernel.product, card, ceilings)
            return with_facts(sized, ProductFacts(sized))
        if stored and counted is None and has_parameters and kernel.timed:
            try:
                counted = emulated_model(kernel, stored, card, ceilings)
                code = counted.code
            except CannotEmulate as error:
                why_not_emulated = f"{name} {error}, so these need counters"
        if counted and stored and code:
            counters = counted.counters if isinstance(counted, EmulatedModel) else kernel.counters
            whole = KernelFacts(
                kernel.launch,
                parameters,
                code,
                card,
                counters,
                counted,
                kernel.library,
                profile.site_of(kernel).framework,
                kernel.product,
                routines(stored, code),
                bool(kernel.library) and takes_16_bit_data(kernel.name),
                item_pointers(kernel, profile),
            )
            return with_facts(counted, whole)
        if not has_busiest_units(kernel.counters):
            counted = _counted_model(kernel, None, card, ceilings)

    why = why_not_emulated or _why_not_counted(kernel, profile)
    facts: list[object] = [Absent(KernelFacts, "counts for each instruction", why)]
    if unsized := unsized_products(kernel, profile, ceilings):
        facts.append(unsized)
    if stored:
        code = code or KernelCode(stored, kernel.counts, launch)
        facts.append(CodeFacts(kernel.launch, parameters, code))
    if counted or (has_parameters and not kernel.counters):
        return with_facts(counted, *facts)
    totals = TotalsModel(kernel, ceilings)
    timings = architecture_of(card).timings if card else H100_TIMINGS
    return with_facts(totals, *facts, TotalFacts(kernel.launch, kernel.counters, totals, timings))
