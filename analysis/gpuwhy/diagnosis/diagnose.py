"""From profiles to a diagnosis."""

from collections import defaultdict
from collections.abc import Sequence

from gpuwhy import rules
from gpuwhy.diagnosis import bench, listing
from gpuwhy.diagnosis import program as program_rules
from gpuwhy.diagnosis.budget import diagnose_kernels
from gpuwhy.diagnosis.causes import COUNTED_RULES, STATIC_RULES, left_to_data
from gpuwhy.diagnosis.findings import ranked
from gpuwhy.diagnosis.kernels import MIN_SHARE
from gpuwhy.diagnosis.result import Diagnosis, NotChecked, RankRow, Result
from gpuwhy.diagnosis.verdict import MAX_IN_DETAIL, is_far_from_roof
from gpuwhy.errors import GpuwhyError
from gpuwhy.model.facts import Analysis, KernelFacts
from gpuwhy.model.program import ProgramTimes
from gpuwhy.names import short_name
from gpuwhy.profile.format import Profile

_KERNEL_DATA = ("counters", "instructions", "machine code", "ceilings")


def _not_checked(
    profile: Profile, analyses: dict[str, Analysis], totals: dict[str | None, float]
) -> list[NotChecked]:
    """The rules for which a kernel with a real share of the time lacks the data."""
    hot = [k for k in profile.kernels if k.total_seconds >= MIN_SHARE * totals[k.variant]]
    if profile.is_listing:
        return listing.not_checked(profile, [analyses[kernel.id] for kernel in hot])
    skipped: list[NotChecked] = []
    for group, needed in ((STATIC_RULES, object), (COUNTED_RULES, KernelFacts)):
        lacking = [
            k
            for k in hot
            if (facts := analyses[k.id].facts) is None or not isinstance(facts, needed)
        ]
        if not lacking:
            continue
        kernel = max(lacking, key=lambda k: k.total_seconds)
        if why := analyses[kernel.id].not_derived:
            reason = f"{short_name(kernel.name)} {why}, so these need counters"
        elif kernel.skipped:
            reason = f"{short_name(kernel.name)} was not probed: {kernel.skipped}"
        elif causes := [m.reason for m in profile.missing if m.what in _KERNEL_DATA]:
            reason = causes[0]
        else:
            reason = (
                f"the profile has no {'counts' if kernel.code is not None else 'machine code'} for"
                f" {short_name(kernel.name)}"
            )
        skipped += [NotChecked(rule, reason) for rule in group]
    for kernel in sorted(hot, key=lambda k: -k.total_seconds):
        said = {entry.rule for entry in skipped}
        reason = f"in {short_name(kernel.name)} the data decides, so counters are needed"
        skipped += [
            NotChecked(r, reason) for r in left_to_data(analyses[kernel.id]) if r not in said
        ]
    if profile.program:
        skipped.append(NotChecked("wrong-result", "a program has no reference to check against"))
        if profile.ceilings is None or profile.program.failures:
            reason = (
                "a launch failed, so the times mean little"
                if profile.ceilings
                else "the card's ceilings are not known"
            )
            skipped += [NotChecked(rule, reason) for rule in rules.PROGRAM_RULES]
        elif why := program_rules.why_times_mislead(profile.program, profile):
            skipped += [NotChecked(rule, why) for rule in rules.PROGRAM_RULES]
    return skipped


def _withhold_gains(result: Result) -> None:
    for finding in result.findings + result.notes:
        finding.speedup = finding.speedup_low = finding.speedup_high = None
        finding.seconds_saved = finding.next_bound = None
    for row in result.kernels:
        row.steps = []


def diagnose(profile: Profile) -> Diagnosis:
    totals: dict[str | None, float] = defaultdict(float)
    for kernel in profile.kernels:
        totals[kernel.variant] += kernel.total_seconds
    profile, analyses, kernels = diagnose_kernels(profile, totals)
    result = Result(
        complete=profile.complete,
        findings=[],
        notes=[],
        kernels=[kernel.row for kernel in kernels],
        not_checked=_not_checked(profile, analyses, totals),
        warnings=[],
    )
    if profile.program:
        program_rules.add_to(result, profile.program, profile, kernels)
    elif profile.is_listing:
        listing.add_to(result, profile, kernels)
    else:
        bench.add_to(result, profile, kernels)
    result.findings, result.notes = ranked(result.findings), ranked(result.notes)
    result.warnings += [
        f"missing {m.what}: {m.reason}. {m.remedy}".strip()
        for m in profile.missing
        if not (profile.is_listing and m.what == listing.FOR_THE_RULES)
    ]
    if profile.program and profile.program.managed_memory:
        _withhold_gains(result)
    kind = listing.ListingDiagnosis if profile.is_listing else Diagnosis
    return kind(profile, result, analyses)


def unexplained(profile: Profile) -> set[str]:
    """The costly kernels that no rule explains, and of which a verdict gives the hottest lines."""
    result = diagnose(profile).result
    explained = {finding.kernel_id for finding in result.findings}
    with_lines = {
        k.id
        for k in profile.kernels
        if not k.library and k.code is not None and profile.codes[k.code].lines
    }
    costliest = sorted(result.kernels, key=lambda row: -(row.total_seconds or 0))[:MAX_IN_DETAIL]
    far = {row.id for row in costliest if is_far_from_roof(row)}
    return (far & with_lines) - explained


def diagnose_ranks(profiles: Sequence[Profile]) -> Diagnosis:
    """Explain the slowest of a job's ranks, and list them all."""
    if len(profiles) == 1:
        return diagnose(profiles[0])
    rows = {}
    for profile in profiles:
        program = profile.program
        if program is None or program.rank is None or program.rank in rows:
            raise GpuwhyError(
                "several profiles can be merged only if each is another rank of one job: give one"
                " at a time"
            )
        row = RankRow(
            program.rank,
            program.wall_seconds,
            ProgramTimes(program, profile.kernels).steady,
            program.ledger.get("kernels", 0),
            False,
        )
        rows[program.rank] = row, profile
    slowest, profile = max(rows.values(), key=lambda entry: entry[0].steady_seconds)
    slowest.explained = True
    diagnosis = diagnose(profile)
    diagnosis.result.ranks = [rows[rank][0] for rank in sorted(rows)]
    diagnosis.result.complete = all(profile.complete for profile in profiles)
    return diagnosis
