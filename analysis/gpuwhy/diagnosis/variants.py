"""What a diagnosis says of cases and variants."""

from collections.abc import Iterator

from gpuwhy import units
from gpuwhy.cpu import bench
from gpuwhy.diagnosis import against_cpu, engine
from gpuwhy.diagnosis.engine import ranked
from gpuwhy.diagnosis.job_gains import speedups
from gpuwhy.diagnosis.kernels import KernelDiagnosis
from gpuwhy.diagnosis.result import CaseRow, Diagnosis, Finding, KernelRow, VariantRow
from gpuwhy.facts import Subject
from gpuwhy.facts.data_flow import DataFlow
from gpuwhy.facts.failures import FailedLaunch, HostFailure
from gpuwhy.hardware.ceilings import ceilings_of
from gpuwhy.profile.cases import HOST_FAILURE, Case, Variant, usual_size
from gpuwhy.profile.format import Profile
from gpuwhy.profile.program import Failure
from gpuwhy.rules import invalidates_time
from gpuwhy.rules.base import MIN_GAIN


def main_kernel(rows: list[KernelRow]) -> KernelRow | None:
    return max(rows, key=lambda row: row.total_seconds or 0, default=None)


def _subject(variant: Variant) -> Subject:
    facts: list[object] = [variant.check] if variant.check else []
    if variant.failure and variant.failure.startswith(HOST_FAILURE):
        facts.append(HostFailure(variant.failure))
    elif variant.failure:
        failure = Failure(variant.failure, fault="refused" not in variant.failure)
        facts.append(FailedLaunch(failure, None))
    return Subject(facts)


def _chain_findings(variant: Variant, diagnosis: Diagnosis) -> Iterator[Finding]:
    kernels = diagnosis.profile.kernels
    seconds = {k.id: k.total_seconds for k in kernels if k.variant == variant.id}
    if len(variant.memory_uses) < 2 or not (whole := sum(seconds.values())):
        return
    ceilings = ceilings_of(diagnosis.profile)
    flow = DataFlow(variant.memory_uses, kernels, diagnosis.analyses, ceilings, seconds)
    for found in engine.fired(Subject([flow])):
        finding, cause = found.finding("trace"), found.cause
        gains = speedups(whole, cause.saved, cause.spread)
        finding.speedup, finding.speedup_low, finding.speedup_high = gains
        finding.seconds_saved = cause.saved
        finding.other_kernel_ids = sorted(seconds, key=lambda id: -seconds[id])[1:]
        if gains[0] >= MIN_GAIN:
            yield finding


def variant_findings(
    variant: Variant, kernels: list[KernelDiagnosis], diagnosis: Diagnosis
) -> tuple[list[Finding], list[Finding]]:
    """A variant's findings and notes, with those of its kernels."""
    superseded = {rule for kernel in kernels for rule in kernel.superseded}
    fired = engine.fired(_subject(variant))
    own = [found.finding("trace") for found in fired if found.rule.id not in superseded]
    own += _chain_findings(variant, diagnosis)
    if main := main_kernel([kernel.row for kernel in kernels]):
        for finding in own:
            finding.kernel, finding.kernel_id = main.name, main.id
    findings = ranked(own + [finding for kernel in kernels for finding in kernel.findings])
    notes = ranked([note for kernel in kernels for note in kernel.notes])
    for finding in findings + notes:
        finding.case, finding.variant, finding.size = variant.case, variant.id, variant.size
    return findings, notes


def add_measured_gains(profile: Profile, findings: list[Finding], notes: list[Finding]) -> None:
    """Adds what each fix really gained, to show beside the prediction. This is the only use of
    declared flaws in a diagnosis, and it comes after the rules have run."""
    variants = {variant.id: variant for variant in profile.variants}
    found: dict[str | None, list[str]] = {}
    for finding in findings:
        if not invalidates_time(finding.rule):
            found.setdefault(finding.variant, []).append(finding.rule)
    for finding in findings + notes:
        variant = variants[finding.variant or ""]
        flaw = next((flaw for flaw in variant.flaws if flaw.rule == finding.rule), None)
        fix = variants.get(f"{variant.case}/{flaw.fix}") if flaw else None
        if (
            fix is None
            or not (fix.correct and fix.timing and variant.timing)
            or fix.size != variant.size
        ):
            continue
        finding.fixed_by = fix.id
        # A fix that also fixes a greater flaw does not measure this one's gain.
        own = found.get(variant.id, [])
        greater = (
            own[: own.index(finding.rule)] if finding in findings and finding.rule in own else own
        )
        if finding.speedup is not None and set(greater) <= set(found.get(fix.id, [])):
            finding.measured_speedup = variant.timing.seconds / fix.timing.seconds


def variant_row(variant: Variant, kernels: list[KernelRow]) -> VariantRow:
    timing, main = variant.timing, main_kernel(kernels)
    return VariantRow(
        id=variant.id,
        size=variant.size,
        seconds=timing.seconds if timing else None,
        warm_seconds=timing.warm_seconds if timing else None,
        spread_seconds=timing.spread if timing else None,
        correct=False if variant.failure else variant.correct,
        bytes_per_second=timing.least_bytes / timing.seconds if timing else None,
        occupancy=main.occupancy if main else None,
        bound=main.bound if main else None,
        roof_fraction=main.roof_fraction if main else None,
    )


def case_row(case: Case, profile: Profile) -> CaseRow:
    own = [v for v in profile.variants if v.case == case.name]
    size = usual_size(own)
    times = {
        v.id: v.timing.seconds
        for v in own
        if v.timing and v.correct and not v.peer and v.size == size
    }
    peer = next((variant.id for variant in own if variant.peer and variant.timing), None)
    return CaseRow(case.name, min(times, key=times.__getitem__, default=None), peer)


def failed_checks(profile: Profile) -> list[str]:
    """What fails the bench. A variant that is declared to fail counts only if it passes."""
    failures = []
    for variant in profile.variants:
        if variant.failure:
            failures.append(f"{variant.id}: {variant.failure}")
        elif variant.check and variant.correct == variant.fails_check:
            failures.append(
                f"{variant.id}:"
                f" {variant.check.mismatch or 'it is declared to fail its check, but passed'}"
            )
    return failures


def warnings(profile: Profile) -> list[str]:
    said = list(bench.warnings(profile.cpu)) if profile.cpu else []
    for variant in profile.variants:
        timing = variant.timing
        if variant.unavailable:
            said.append(f"{variant.id} was left out: {variant.unavailable}")
        elif timing and timing.shared_card:
            said.append(f"another process had the card during {variant.id}, so its time reads high")
        elif timing and timing.throttled:
            said.append(
                f"the card slowed its clock during {variant.id} ({', '.join(timing.throttled)}), so"
                " its time may read high"
            )
        elif timing and not timing.stable and timing.spread > 0.02 * timing.seconds:
            said.append(
                f"the time of {variant.id} never settled: it varies by"
                f" {units.percent(timing.spread / timing.seconds)}. Is the card shared?"
            )
    return said


def add_to(diagnosis: Diagnosis, kernels: list[KernelDiagnosis]) -> None:
    result, profile = diagnosis.result, diagnosis.profile
    for variant in profile.variants:
        own = [kernel for kernel in kernels if kernel.row.variant == variant.id]
        findings, notes = variant_findings(variant, own, diagnosis)
        result.findings += findings
        result.notes += notes
        row = variant_row(variant, [kernel.row for kernel in own])
        if not profile.holds_every_launch:  # The variant was not timed as a whole.
            row.seconds = sum(kernel.row.total_seconds or 0 for kernel in own) or None
        result.variants.append(row)
    add_measured_gains(profile, result.findings, result.notes)
    result.cases = [case_row(case, profile) for case in profile.cases]
    for case, of_case in zip(profile.cases, result.cases, strict=True):
        against_cpu.add_to_case(result, of_case, case, profile)
    result.warnings += warnings(profile)
    if not profile.complete:
        result.warnings.append("the run was interrupted: this is what was collected until then")
