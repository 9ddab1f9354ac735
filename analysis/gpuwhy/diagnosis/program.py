"""Applies the program rules."""

from collections import Counter

from gpuwhy import rules, units
from gpuwhy.diagnosis import lines, versus
from gpuwhy.diagnosis.findings import finding_from
from gpuwhy.diagnosis.kernels import KernelDiagnosis
from gpuwhy.diagnosis.result import Basis, Evidence, Finding, RangeRow, Result
from gpuwhy.model.program import ProgramFacts, ProgramTimes
from gpuwhy.names import instance_name, short_name
from gpuwhy.profile.format import Profile
from gpuwhy.profile.program import Program
from gpuwhy.profile.types import Site
from gpuwhy.rules import launch_failed
from gpuwhy.rules.base import MIN_GAIN, Cause, ProgramCause

#: Less than this is lost in the noise of a single run.
MIN_SECONDS = 1e-3
_MAX_GAIN = 1e4


def _at_site(rule: str, cause: Cause, program: Program, index: int | None) -> Finding:
    site = Site() if index is None else program.sites[index]
    framework = site.framework
    if (
        framework == "python"
    ):  # A line of plain Python is advised in the words of the program's framework.
        framework = next(
            (s.framework for s in program.sites if s.framework not in ("python", "cuda")), framework
        )
    basis: Basis = "trace"
    finding = finding_from(rule, cause, basis, framework)
    if site.location:
        finding.file, finding.line = site.location.file, site.location.line
    finding.line_hint = lines.site_hint(site)
    return finding


def _failures(program: Program, profile: Profile) -> list[Finding]:
    found = []
    for failure in program.failures:
        for cause in launch_failed.check(failure, profile.card):
            finding = _at_site("launch-failed", cause, program, failure.site)
            finding.kernel = short_name(failure.kernel) if failure.kernel else None
            if failure.suspects:
                suspects = ", ".join(map(short_name, failure.suspects))
                finding.evidence.append(
                    Evidence(f"it was noticed here, and is one of: {suspects}", True)
                )
            found.append(finding)
    return found


def _judged(rule: str, cause: ProgramCause, program: Program) -> Finding:
    finding = _at_site(rule, cause, program, cause.site)
    whole = max(cause.out_of, 1e-9)
    saved = min(cause.saved or 0, whole)

    def gain(share: float) -> float:
        # However lucky the fix, it is not expected to remove more than half of what is left.
        return min(whole / max(whole - share * saved, (whole - saved) / 2, 1e-12), _MAX_GAIN)

    finding.seconds_saved = saved
    finding.speedup, finding.speedup_low, finding.speedup_high = gain(1), *map(gain, cause.spread)
    return finding


def why_times_mislead(program: Program, profile: Profile) -> str | None:
    """Why the host's waits and the GPU's idle time cannot be laid to the program."""
    times = ProgramTimes(program, profile.kernels)
    if times.is_card_shared:
        return "another process was using the card, so the waits are not the program's own"
    if times.may_hide_gpu_work:
        return "kernels launched from the device may have run while the GPU seems idle"
    return None


def _causes(program: Program, profile: Profile) -> list[tuple[str, ProgramCause]]:
    """Less those that are symptoms of others."""
    if profile.ceilings is None or why_times_mislead(program, profile):
        return []
    facts = ProgramFacts(program, profile.kernels, profile.ceilings)
    causes = [
        (rule, cause) for rule in rules.PROGRAM_RULES for cause in rules.module(rule).check(facts)
    ]
    absorbed = {rule for _, cause in causes for rule in cause.absorbs}
    return [(rule, cause) for rule, cause in causes if rule not in absorbed]


def diagnose_program(
    program: Program, profile: Profile, kernel_findings: list[Finding]
) -> tuple[list[Finding], list[Finding]]:
    """The program's own findings and notes. Given those of its kernels, as a cost that is paid once
    must not stand before a flaw that is paid for on every turn."""
    findings = _failures(program, profile)
    if program.failures:
        return findings, []
    judged = [(cause, _judged(rule, cause, program)) for rule, cause in _causes(program, profile)]
    judged = [
        (cause, finding)
        for cause, finding in judged
        if (finding.speedup or 1) >= MIN_GAIN
        and ((finding.seconds_saved or 0) >= MIN_SECONDS or finding.rule == "too-small")
    ]
    recurring = kernel_findings + [
        f for c, f in judged if not (c.one_time or c.note_only or f.rule == "too-small")
    ]
    others = any(f.rule != "startup-cost" and not c.note_only for c, f in judged)
    notes: list[Finding] = []
    for cause, finding in judged:
        least = cause.gives_way_at * (finding.seconds_saved or 0)
        rivals = any(f.seconds_saved is None or f.seconds_saved >= least for f in recurring)
        outranked = cause.one_time and (rivals or (finding.rule == "startup-cost" and others))
        (notes if cause.note_only or outranked else findings).append(finding)
    return findings, notes


def warnings(program: Program, complete: bool) -> list[str]:
    said = []
    endings = {
        "signal": f"it died of signal {program.status}",
        "timeout": "it reached the timeout",
        "interrupt": "it was interrupted",
    }
    if not complete:
        how = endings.get(program.ending, "a process ended without running its exit handlers")
        said.append(f"the run is incomplete, as {how}: this is what was collected until then")
    elif program.status:
        said.append(f"the program exited with status {program.status}")
    if lost := program.ledger.get("other_processes"):
        said.append(
            f"the card was shared: another process had it for {units.seconds(lost)} while this"
            " program's work waited. Kernel times leave that out, but may still read high. Run it"
            " again when the card is free"
        )
    if program.managed_memory:
        said.append(
            "the program uses managed memory, so kernel times may include page migration: no gains"
            " are predicted"
        )
    return said


def add_to(
    result: Result, program: Program, profile: Profile, kernels: list[KernelDiagnosis]
) -> None:
    namesakes = Counter(kernel.row.name for kernel in kernels)
    for diagnosed, kernel in zip(kernels, profile.kernels, strict=True):
        if namesakes[diagnosed.row.name] > 1:
            diagnosed.rename(instance_name(kernel.name))
    of_kernels = [finding for kernel in kernels for finding in kernel.findings]
    findings, notes = diagnose_program(program, profile, of_kernels)
    result.findings = findings + of_kernels
    result.notes = notes + [note for kernel in kernels for note in kernel.notes]
    result.ledger = dict(program.ledger)
    result.ranges = [RangeRow(r.name, r.count, dict(r.ledger)) for r in program.ranges]
    result.warnings += warnings(program, profile.complete)
    if program.rival:
        versus.add_to(result, program, program.rival, profile, _causes(program, profile))
