"""Concludes the diagnosis of kernels that come without a trace, as from an export or the bench."""

import math

from gpuwhy.diagnosis import unexplained
from gpuwhy.diagnosis.job_gains import MIN_SHARE_OF_LARGEST
from gpuwhy.diagnosis.result import Coverage, Diagnosis, Finding, KernelRow, Result
from gpuwhy.diagnosis.unexplained import KernelTime


def _make_trifles_notes(result: Result) -> None:
    least = MIN_SHARE_OF_LARGEST * max(
        (row.total_seconds or 0 for row in result.kernels), default=0
    )
    is_trifle = [0 < (finding.seconds_saved or 0) < least for finding in result.findings]
    result.notes[:0] = [f for f, small in zip(result.findings, is_trifle, strict=True) if small]
    result.findings = [f for f, small in zip(result.findings, is_trifle, strict=True) if not small]


def _left_by_fixes(row: KernelRow, findings: list[Finding]) -> float:
    """Gives each of a kernel's findings its gain after those above it, and returns the share of the
    kernel's time that they leave."""
    so_far, fixed = 1.0, set()
    for finding in findings:
        if finding.speedup is None:
            return 0  # The kernel's time is not that of its real work, or the gain is not known.
        fixed.add(finding.rule)
        in_turn = math.prod(step.speedup for step in row.steps if step.rule in fixed)
        total = max(in_turn, finding.speedup, so_far)
        finding.sequence_speedup = total / so_far
        if finding.seconds_saved and finding.speedup > 1:
            seconds = finding.seconds_saved / (1 - 1 / finding.speedup)
            finding.sequence_seconds_saved = seconds * (1 / so_far - 1 / total)
        so_far = total
    return 1 / so_far


def add_to(diagnosis: Diagnosis) -> None:
    result, profile = diagnosis.result, diagnosis.profile
    if not profile.variants:
        _make_trifles_notes(result)
    findings: dict[str | None, list[Finding]] = {}
    for finding in result.findings:
        findings.setdefault(finding.kernel_id, []).append(finding)
    times = [
        KernelTime(
            kernel, row, row.total_seconds or 0, _left_by_fixes(row, findings.get(row.id, []))
        )
        for kernel, row in zip(profile.kernels, result.kernels, strict=True)
    ]
    whole = sum(time.seconds for time in times) or 1e-12
    at_limit = [time for time in times if time.row.at_limit]
    coverage = Coverage(
        seconds=whole,
        checked=sum(time.seconds for time in times if time.is_checked) / whole,
        at_limit=sum(time.seconds for time in at_limit) / whole,
        floor_seconds=sum(time.seconds * (time.row.roof_fraction or 0) for time in at_limit),
    )
    is_whole = profile.complete and all(kernel.timed for kernel in profile.kernels)
    unexplained.conclude(
        result, unexplained.in_kernels(times, diagnosis, whole), coverage, is_whole
    )
