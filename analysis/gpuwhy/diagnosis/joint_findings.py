"""Makes one finding of those that a single setting would fix in several of a library's kernels."""

import copy
from collections import defaultdict
from collections.abc import Sequence

from gpuwhy import units
from gpuwhy.diagnosis.clock import Clock, KernelFix
from gpuwhy.diagnosis.places import MAX_RELATED
from gpuwhy.diagnosis.result import Finding, Option, Related


def grouped(fixes: Sequence[KernelFix], clock: Clock) -> list[list[KernelFix]]:
    """Most groups hold one fix. Those of a larger one keep their order."""
    groups: dict[object, list[KernelFix]] = defaultdict(list)
    for fix in fixes:
        summary = fix.diagnosis.joint_summaries.get(fix.finding.rule)
        is_joint = summary and fix.finding.speedup and clock.kernel_seconds(fix.kernel)
        groups[(summary, fix.finding.fix) if is_joint else id(fix)].append(fix)
    return list(groups.values())


def joined(fixes: Sequence[KernelFix], clock: Clock) -> Finding:
    """A finding for all these kernels, with the line and the evidence of the first."""
    first, findings = fixes[0], [fix.finding for fix in fixes]
    if len(fixes) == 1:
        return first.finding
    times = [clock.kernel_seconds(fix.kernel) for fix in fixes]

    def together(speedups: Sequence[float | None]) -> float:
        return sum(times) / sum(t / (s or 1) for t, s in zip(times, speedups, strict=True))

    finding = copy.copy(first.finding)
    summary = first.diagnosis.joint_summaries[finding.rule]
    share = units.percent(min(sum(times) / clock.now.seconds, 1))
    finding.summary = (
        f"it and {units.counted(len(fixes) - 1, 'more kernel')}, with {share} of the time,"
        f" {summary}"
    )
    finding.other_kernel_ids = [fix.kernel.id for fix in fixes[1:]]
    finding.speedup = together([own.speedup for own in findings])
    finding.speedup_low = together([own.speedup_low for own in findings])
    finding.speedup_high = together([own.speedup_high for own in findings])
    finding.options = [
        Option(option.name, together([own.speedup_of(option.name) for own in findings]))
        for option in finding.options
    ]
    lines = dict.fromkeys((own.file, own.line) for own in findings)
    others = [Related(file, line, "same") for file, line in list(lines)[1:] if file and line]
    finding.related = list(dict.fromkeys(others + finding.related))[:MAX_RELATED]
    return finding
