"""Turns the causes that the rules find in a program's trace into findings."""

from gpuwhy import units
from gpuwhy.diagnosis import against_cpu, engine, places
from gpuwhy.diagnosis.engine import Fired
from gpuwhy.diagnosis.kernels import KernelDiagnosis
from gpuwhy.diagnosis.result import Finding, RangeRow, Result
from gpuwhy.facts import Absent, Subject
from gpuwhy.facts.failures import FailedLaunch
from gpuwhy.facts.program import ProgramFacts
from gpuwhy.names import short_name
from gpuwhy.profile.cases import Check
from gpuwhy.profile.format import Card, Profile
from gpuwhy.profile.program import Program
from gpuwhy.profile.types import Site
from gpuwhy.rules.base import MIN_GAIN, Cause, ProgramCause

#: Less than this is lost in the noise of a single run.
MIN_SECONDS = 1e-3
_MAX_GAIN = 1e4


def _subject(program: Program, facts: ProgramFacts, card: Card | None) -> Subject:
    why = facts.why_times_mislead
    return Subject(
        [
            *(FailedLaunch(failure, card) for failure in program.failures),
            Absent(Check, why="a program has no reference to check against"),
            Absent(ProgramFacts, why=why) if why else facts,
        ]
    )


def _at_site(
    found: Fired[Cause] | Fired[ProgramCause], program: Program, index: int | None
) -> Finding:
    site = Site() if index is None else program.sites[index]
    framework = site.framework
    # For a line of plain Python, word the advice for the framework that the program uses.
    if framework == "python":
        framework = next(
            (s.framework for s in program.sites if s.framework not in ("python", "cuda")), framework
        )
    finding = found.finding("trace", framework)
    places.add_site(finding, site)
    return finding


def _with_gain(found: Fired[ProgramCause], program: Program) -> Finding:
    cause = found.cause
    finding = _at_site(found, program, cause.site)
    whole = max(cause.out_of, 1e-9)
    saved = min(cause.saved or 0, whole)

    def gain(share: float) -> float:
        # At best, a fix also removes half of the time that was predicted to remain.
        return min(whole / max(whole - share * saved, (whole - saved) / 2, 1e-12), _MAX_GAIN)

    finding.seconds_saved = saved
    finding.speedup, finding.speedup_low, finding.speedup_high = gain(1), *map(gain, cause.spread)
    return finding


def findings_and_notes(
    found: list[Fired[ProgramCause]], program: Program, kernel_findings: list[Finding]
) -> tuple[list[Finding], list[Finding]]:
    """The program's findings and notes. A one-time cost becomes a note when there is a flaw that
    recurs in every iteration, which includes the `kernel_findings`."""
    judged = [
        (one.cause, finding)
        for one in found
        if ((finding := _with_gain(one, program)).speedup or 1) >= MIN_GAIN
        and ((finding.seconds_saved or 0) >= MIN_SECONDS or one.cause.is_inherent)
    ]
    recurring = kernel_findings + [
        f for c, f in judged if not (c.one_time or c.note_only or c.is_inherent)
    ]
    has_other_flaws = any(not (c.gives_way_to_all or c.note_only) for c, _ in judged)
    findings: list[Finding] = []
    notes: list[Finding] = []
    for cause, finding in judged:
        min_saving = cause.gives_way_at * (finding.seconds_saved or 0)
        recurs = any(f.seconds_saved is None or f.seconds_saved >= min_saving for f in recurring)
        outranked = cause.one_time and (recurs or (cause.gives_way_to_all and has_other_flaws))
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
    result: Result,
    program: Program,
    facts: ProgramFacts,
    profile: Profile,
    kernels: list[KernelDiagnosis],
) -> None:
    subject = _subject(program, facts, profile.card)
    costs: list[Fired[ProgramCause]] = []
    for found in engine.without_symptoms(engine.fired(subject)):
        if isinstance(found.fact, FailedLaunch):
            failure = found.fact.failure
            result.findings.append(_at_site(found, program, failure.site))
            result.findings[-1].kernel = short_name(failure.kernel) if failure.kernel else None
        else:
            costs.append(found)
    of_kernels = [finding for kernel in kernels for finding in kernel.findings]
    findings, notes = findings_and_notes(costs, program, of_kernels)
    result.findings += findings + of_kernels
    result.notes = notes + [note for kernel in kernels for note in kernel.notes]
    result.not_checked += engine.not_checked([subject], source="profile")
    result.ledger = dict(program.ledger)
    result.ranges = [RangeRow(r.name, r.count, dict(r.ledger)) for r in program.ranges]
    result.warnings += warnings(program, profile.complete)
    against_cpu.add_to_program(result, program, facts, costs)
