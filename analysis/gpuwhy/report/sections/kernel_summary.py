"""The summary of a profile's kernels, which opens the report if no other section has one."""

from gpuwhy import units
from gpuwhy.diagnosis.kernels import MIN_SHARE
from gpuwhy.diagnosis.result import Diagnosis
from gpuwhy.profile.format import Profile
from gpuwhy.report import measurements, words
from gpuwhy.report.section import REFERENCE, Section, Summary
from gpuwhy.rules import RULES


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
    """Says that no flaw was found, without claiming more than could be checked."""
    profile = diagnosis.profile
    min_seconds = MIN_SHARE * max((kernel.total_seconds for kernel in profile.kernels), default=0)
    costly = [k for k in profile.kernels if k.timed and k.total_seconds >= min_seconds]
    if not any(measurements.was_checked(diagnosis, kernel) for kernel in costly):
        return "Too little was measured to look for flaws."
    skipped = any(not RULES[e.rule].is_seldom_checked for e in diagnosis.result.not_checked)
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


def _summary(diagnosis: Diagnosis) -> Summary:
    profile, said = diagnosis.profile, headline(diagnosis)
    title = profile.origin or units.counted(len(profile.kernels), "kernel")
    return Summary(title, said, title, words.with_count_of_findings(said, diagnosis.result))


SECTIONS = [Section("kernel-summary", REFERENCE, summary=_summary)]
