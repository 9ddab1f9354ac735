"""What a diagnosis says of a plain list of kernels, which has no run around it."""

from typing import Any

from gpuwhy import rules
from gpuwhy.diagnosis import bench
from gpuwhy.diagnosis.causes import COUNTED_RULES, STATIC_RULES, totals_needed
from gpuwhy.diagnosis.kernels import KernelDiagnosis
from gpuwhy.diagnosis.result import Diagnosis, NotChecked, Result
from gpuwhy.model.facts import Analysis, KernelFacts
from gpuwhy.names import instance_name
from gpuwhy.profile.format import Profile

#: A profile's `missing` entry of this name says how to get what the rules lack.
FOR_THE_RULES = "instructions"


class ListingDiagnosis(Diagnosis):
    def to_dict(self) -> dict[str, Any]:
        """Each kernel has its whole name, to be matched with its file."""
        result = super().to_dict()
        for row, kernel in zip(result["kernels"], self.profile.kernels, strict=True):
            row["name"] = kernel.name
        return result


def _lack(rule: str, analysis: Analysis) -> str | None:
    if isinstance(analysis.facts, KernelFacts) or (analysis.facts and rule in STATIC_RULES):
        return None
    needed = totals_needed(rule)
    if needed is None:
        return "counts for each instruction"
    totals = analysis.totals
    if totals and totals.has(needed.counters):
        return None
    return needed.words


def was_checked(analysis: Analysis) -> bool:
    """Whether any rule had the data for this kernel."""
    return any(_lack(rule, analysis) is None for rule in (*STATIC_RULES, *COUNTED_RULES))


def not_checked(profile: Profile, hot: list[Analysis]) -> list[NotChecked]:
    """The rules that lack their data for one of the `hot` kernels. They share one reason."""
    lacks = {
        rule: lack
        for rule in (*STATIC_RULES, *COUNTED_RULES)
        for analysis in hot
        if (lack := _lack(rule, analysis))
    }
    *others, last = list(dict.fromkeys(lacks.values())) or [""]
    reason = f"the file has no {', '.join(others)}{' or ' if others else ''}{last}"
    reason += "".join(f": {m.remedy}" for m in profile.missing if m.what == FOR_THE_RULES)
    return [NotChecked(rule, reason) for rule in rules.ALL_RULES if rule in lacks] + [
        NotChecked("wrong-result", "a list of kernels has no reference to check against")
    ]


def add_to(result: Result, profile: Profile, kernels: list[KernelDiagnosis]) -> None:
    # With no call sites, only its template's arguments tell a kernel from its siblings.
    for diagnosed, kernel in zip(kernels, profile.kernels, strict=True):
        diagnosed.rename(instance_name(kernel.name))
    if not profile.variants:
        result.findings = [finding for kernel in kernels for finding in kernel.findings]
        result.notes = [note for kernel in kernels for note in kernel.notes]
        return
    bench.add_to(result, profile, kernels)
    for row in result.variants:
        row.seconds = sum(k.total_seconds for k in profile.kernels if k.variant == row.id) or None
