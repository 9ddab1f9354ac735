"""The sentences about a plain list of kernels that the terminal and the HTML report share."""

from gpuwhy import units
from gpuwhy.diagnosis.kernels import MIN_SHARE
from gpuwhy.diagnosis.listing import was_checked
from gpuwhy.diagnosis.result import Diagnosis, Finding, KernelRow
from gpuwhy.model.implied import ceilings_of
from gpuwhy.profile.format import Profile


def title(profile: Profile) -> str:
    return profile.origin or units.counted(len(profile.kernels), "kernel")


def subject(entry: Finding | KernelRow) -> str:
    """Variants often share a kernel's name, so theirs comes first."""
    name = entry.name if isinstance(entry, KernelRow) else entry.kernel
    return " ".join(part for part in (entry.variant, name) if part)


def time(seconds: float | None) -> str:
    return units.seconds(seconds) if seconds else "-"


def _opening(profile: Profile) -> str:
    timed = [kernel for kernel in profile.kernels if kernel.timed]
    counted = timed or profile.kernels
    launches = units.counted(sum(kernel.launches for kernel in counted), "launch", "launches")
    opening = f"{launches} of {units.counted(len(counted), 'kernel')}"
    total = sum(kernel.total_seconds for kernel in timed)
    opening += f" took {units.seconds(total)}." if timed else ", with no times."
    if untimed := len(profile.kernels) - len(counted):
        opening += f" There is no time for {units.counted(untimed, 'more kernel')}."
    return opening if profile.complete else f"{opening} The file is incomplete."


def _without_findings(diagnosis: Diagnosis) -> str:
    """No all-clear reaches further than what was measured."""
    profile = diagnosis.profile
    least = MIN_SHARE * max((kernel.total_seconds for kernel in profile.kernels), default=0)
    costly = [k for k in profile.kernels if k.timed and k.total_seconds >= least]
    if not any(was_checked(diagnosis.analyses[kernel.id]) for kernel in costly):
        return "Too little was measured to look for flaws."
    skipped = {entry.rule for entry in diagnosis.result.not_checked} - {"wrong-result"}
    is_all = profile.complete and not skipped and all(kernel.timed for kernel in profile.kernels)
    return "No flaw was found." if is_all else "No flaw was found in what could be checked."


def headline(diagnosis: Diagnosis) -> str:
    result, opening = diagnosis.result, _opening(diagnosis.profile)
    if result.findings:
        return opening
    opening += f" {_without_findings(diagnosis)}"
    main = max(result.kernels, key=lambda row: row.total_seconds or 0, default=None)
    if main and main.bound not in (None, "launch") and main.total_seconds:
        return f"{opening} The main kernel, {main.name}, is {main.verdict}."
    return opening


def of_peaks(diagnosis: Diagnosis) -> str | None:
    """Said wherever a fraction rests on ceilings that were not measured."""
    profile = diagnosis.profile
    if profile.ceilings or not any(row.roof for row in diagnosis.result.kernels):
        return None
    said = "not measured, but the peaks that the file implies"
    if peaks := ceilings_of(profile):
        said += (
            f" (DRAM {units.bandwidth(peaks.dram_read)},"
            f" FP32 {units.scaled(peaks.fp32_flops, 'FLOP/s')})"
        )
    return said
