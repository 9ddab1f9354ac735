"""Diagnoses a profile's kernels within limits, so that no machine code can make that take minutes.

The limits count steps and not seconds, so a profile gives the same result on every machine.
"""

from collections.abc import Mapping
from contextlib import suppress

from msgspec.structs import replace

from gpuwhy import units
from gpuwhy.diagnosis.kernels import KernelDiagnosis, diagnose_kernel
from gpuwhy.facts.analysis import Analysis, analyse
from gpuwhy.hardware.ceilings import CardCeilings, ceilings_of
from gpuwhy.model.analysis_cost import analysis_cost
from gpuwhy.model.code import AnalysisBudgetExceeded
from gpuwhy.names import short_name
from gpuwhy.profile.format import Code, Kernel, Missing, Profile

#: The limit on kernels. Each may be emulated, which can be costly however short its code is.
MAX_KERNELS = 500
MAX_INSTRUCTIONS = 300_000
#: For one kernel, and for all: the cost of its data-flow analysis, and the steps that the rules
#: then take along the data flow.
MAX_COST, MAX_COST_IN_ALL = 40_000_000, 120_000_000
MAX_STEPS, MAX_STEPS_IN_ALL = 2_000_000, 6_000_000

_Diagnosed = tuple[Kernel, Analysis, KernelDiagnosis]


def _without_code_of(which: str, profile: Profile) -> Profile:
    reason = f"the code of {which} is past the limits of one diagnosis"
    missing = Missing("machine code", reason, "See docs/formats.md.")
    return replace(profile, missing=[missing, *profile.missing])


class _Budget:
    def __init__(
        self, profile: Profile, totals: Mapping[str | None, float], ceilings: CardCeilings
    ) -> None:
        self._profile, self._totals, self._ceilings = profile, totals, ceilings
        self._kernels, self._instructions = MAX_KERNELS, MAX_INSTRUCTIONS
        self._cost, self._steps = MAX_COST_IN_ALL, MAX_STEPS_IN_ALL

    def _admits(self, code: Code) -> bool:
        if not self._kernels or self._steps <= 0 or len(code.instructions) > self._instructions:
            return False
        self._kernels -= 1
        self._instructions -= len(code.instructions)
        if (steps := analysis_cost(code)) > min(MAX_COST, self._cost):
            return False
        self._cost -= steps
        return True

    def _diagnosed(self, kernel: Kernel, profile: Profile) -> _Diagnosed:
        # The total of launches that someone picked means nothing, so each is judged for itself.
        alone = not (profile.holds_every_launch or profile.variants)
        among = kernel.total_seconds if alone else self._totals[kernel.variant]
        whole, profile = profile, profile.on_card_of(kernel)
        analysis = analyse(
            kernel, profile, self._ceilings if profile is whole else ceilings_of(profile)
        )
        if analysis.code is None:
            return kernel, analysis, diagnose_kernel(kernel, analysis, profile, among)
        try:
            with analysis.code.at_most(min(MAX_STEPS, self._steps)):
                return kernel, analysis, diagnose_kernel(kernel, analysis, profile, among)
        finally:
            self._steps -= analysis.code.steps

    def diagnosed(self, kernel: Kernel) -> _Diagnosed:
        profile = self._profile
        if kernel.code is not None:
            if self._admits(profile.codes[kernel.code]):
                with suppress(AnalysisBudgetExceeded):
                    return self._diagnosed(kernel, profile)
            kernel = replace(kernel, code=None, counts={}, samples={}, callee_samples={})
            profile = _without_code_of(short_name(kernel.name), profile)
        return self._diagnosed(kernel, profile)


def diagnose_kernels(
    profile: Profile, totals: Mapping[str | None, float], ceilings: CardCeilings
) -> tuple[Profile, dict[str, Analysis], list[KernelDiagnosis]]:
    """Diagnoses the costliest kernels first. In the returned profile, code that exceeded the limits
    is removed and listed as missing. `totals` are the kernels' seconds, by variant."""
    budget = _Budget(profile, totals, ceilings)
    costliest = sorted(profile.kernels, key=lambda kernel: -kernel.total_seconds)
    by_id = {kernel.id: budget.diagnosed(kernel) for kernel in costliest}
    done = [by_id[kernel.id] for kernel in profile.kernels]
    if past := sum(by_id[kernel.id][0] is not kernel for kernel in profile.kernels):
        profile = _without_code_of(units.counted(past, "kernel"), profile)
        profile.kernels = [kernel for kernel, _, _ in done]
    return profile, {k.id: analysis for k, analysis, _ in done}, [own for _, _, own in done]
