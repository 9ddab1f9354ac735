"""The summary of a profile's kernels, which opens the report if no other section has one."""

from gpuwhy import units
from gpuwhy.diagnosis.result import Diagnosis
from gpuwhy.profile.format import Profile
from gpuwhy.report import outcome, words
from gpuwhy.report.section import REFERENCE, Section, Summary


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


def headline(diagnosis: Diagnosis) -> str:
    return f"{_opening(diagnosis.profile)} {outcome.sentences(diagnosis.result)}"


def _summary(diagnosis: Diagnosis) -> Summary:
    profile, said = diagnosis.profile, headline(diagnosis)
    title = profile.origin or units.counted(len(profile.kernels), "kernel")
    return Summary(title, said, title, words.with_count_of_findings(said, diagnosis.result))


SECTIONS = [Section("kernel-summary", REFERENCE, summary=_summary)]
