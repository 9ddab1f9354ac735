"""What the race against the CPU says of a case: its verdict, break-even sizes and findings."""

import math
from dataclasses import replace

from gpuwhy import units
from gpuwhy.diagnosis import engine
from gpuwhy.diagnosis.case_rows import BreakEven, CaseRow, Crossing, RaceRow
from gpuwhy.diagnosis.result import Finding, Result
from gpuwhy.facts import Subject
from gpuwhy.model.race import LEVEL, Meeting, Race, Standing, Way
from gpuwhy.profile.cases import Case, Variant
from gpuwhy.profile.format import Profile
from gpuwhy.rules import transfer_bound
from gpuwhy.rules.base import MIN_GAIN
from gpuwhy.units import count, seconds

_FIXED_COSTS: dict[Way, str] = {
    "resident": "a launch and the wait for it",
    "pinned": "a launch and the smallest copies",
    "pageable": "a launch and the smallest copies",
    "first_call": "starting CUDA",
}


def races_of(case: Case, profile: Profile) -> list[tuple[Variant, Race]]:
    """The one over the most sizes comes first. A wrong variant has no place in a race."""
    own = [v for v in profile.variants if v.case == case.name and v.laps and v.correct]
    own.sort(key=lambda variant: (-len(variant.laps), -variant.size))
    return [(variant, Race(variant.laps, profile.cpu)) for variant in own]


def _reason(race: Race, way: Way, meeting: Meeting, unit: str) -> str:
    times = race.times(way)
    if not times:
        return "it was not measured" if race.standings else "the case has no CPU baseline"
    (first, fixed), (last, gpu) = times[0], times[-1]
    at_largest = f"at {count(last.lap.size)} {unit}"
    against = f"{at_largest} the GPU takes {seconds(gpu)}, and the CPU {seconds(last.cpu)}"
    loss = meeting.last_loss
    if loss is None:
        return f"the GPU wins at every size that was run, from {count(first.lap.size)} {unit} up"
    if meeting.status == "unknown":
        return f"{against}; larger sizes were not run"
    if meeting.status == "never":
        part = "the kernel" if gpu < 2 * last.resident else "the copies"
        wins = [standing.lap.size for standing, own in times if own < standing.cpu]
        but = f", though it wins at {count(wins[-1])}" if wins else ""
        return f"{against}{but}; more data does not help, as it slows {part} just as much"
    if loss is last:
        return f"{against}, whose time grows faster"
    if (race.seconds(loss, way) or 0) < 2 * fixed:
        is_kernels = (first.lap.kernel or 0) > fixed / 2
        cost = "the GPU takes for the least data" if is_kernels else _FIXED_COSTS[way]
        below = f"the CPU needs less than {cost} ({seconds(fixed)})"
    else:
        below = f"the CPU is quicker than the {'kernel' if way == 'resident' else 'copies'}"
    text = f"below that, {below}; {at_largest} the GPU wins by {units.times(last.cpu / gpu)}"
    if meeting.size and (level := race.level_range(way, meeting.size)):
        low, high = map(count, level)
        text += f"; from {low} to {high} they are within {LEVEL}x, and either may win"
    return text


def _crossing(race: Race, way: Way, unit: str) -> Crossing:
    meeting = race.meeting(way)
    known = meeting.status != "unknown"
    return Crossing(
        meeting.status,
        meeting.size,
        race.baseline if race.standings else None,
        meeting.measured if known else None,
        _reason(race, way, meeting, unit),
    )


def _outcome(at: Standing) -> str:
    lap, trip, cpu = at.lap, at.pageable, seconds(at.cpu)
    kernel = f"the kernel takes {seconds(lap.kernel or at.resident)}"
    if at.is_too_small:
        return (
            f"{kernel}, and {seconds(at.resident)} from launch to result, while the CPU needs {cpu}"
            " for the whole job; no tuning can help, so stay on the CPU."
        )
    if at.cpu <= at.resident:
        return (
            f"launch to result takes {seconds(at.resident)} with no copies at all, and the CPU"
            f" {cpu}; make the kernel faster, or stay on the CPU."
        )
    if passes := at.passes_to_repay:
        against = (
            f"longer than the CPU needs for the whole job ({cpu})"
            if trip.copies > at.cpu
            else f"which makes {seconds(trip.seconds)} against the CPU's {cpu}"
        )
        return (
            f"{kernel}, but its copies take {seconds(trip.copies)}, {against};"
            f" {transfer_bound.remedy(at, passes)}."
        )
    lead = at.cpu / trip.seconds
    who = "the two are level" if lead < MIN_GAIN else f"the GPU wins by {units.times(lead)}"
    text = f"{kernel}, and {seconds(trip.seconds)} with its copies, against the CPU's {cpu}: {who}."
    if lap.first_call and lap.first_call > at.cpu and lead >= MIN_GAIN:
        calls = math.floor((lap.first_call - trip.seconds) / (at.cpu - trip.seconds)) + 1
        text += (
            f" But a fresh process takes {seconds(lap.first_call)} to its first result, so one that"
            f" makes fewer than {count(calls)} calls is quicker on the CPU."
        )
    return text


def _rival(race: Race, at: Standing, unit: str) -> str:
    """What the CPU's time is that of."""
    lap = at.lap
    if race.baseline == "plain":
        text = "This rests on a plain loop alone, as the case has no working good_cpu()"
        ideal = race.cpu_at_its_ceilings(lap)
        if ideal and 1.5 * ideal < at.cpu:
            text += f"; by the CPU's ceilings, a good one might take {seconds(ideal)}"
        return text + "."
    threads = f" on {units.counted(lap.threads, 'thread')}" if lap.threads else ""
    text = f"The good CPU baseline takes {seconds(lap.good or at.cpu)}{threads}"
    timed = [s.lap for s in race.standings if s.lap.plain and s.lap.size <= lap.size]
    if not timed:
        return text + "."
    where = "" if timed[-1] is lap else f" for only {count(timed[-1].size)} {unit}"
    return f"{text}, and the plain loop {seconds(timed[-1].plain or 0)}{where}."


def _row(variant: Variant, race: Race, unit: str) -> RaceRow:
    at = race.near(variant.size)
    return RaceRow(
        variant=variant.id,
        size=at.lap.size,
        cpu_baseline=race.baseline,
        cpu_seconds=at.cpu,
        resident_seconds=at.resident,
        with_copies_seconds=at.pageable.seconds,
        passes_to_repay=at.passes_to_repay,
        verdict=f"At {count(at.lap.size)} {unit}, {_outcome(at)} {_rival(race, at, unit)}",
    )


def _findings(variant: Variant, at: Standing, wins_from: str | None) -> list[Finding]:
    """They have no `seconds_saved`, as the bench cannot know what a program around the kernel
    pays, and so follow the kernels' findings. Copies are the case's fault, and no variant's."""
    findings = []
    for found in engine.fired(Subject([replace(at, wins_from=wins_from)])):
        finding = found.finding("trace")
        finding.case, finding.size = variant.case, at.lap.size
        finding.variant = None if found.rule.shortens else variant.id
        findings.append(finding)
    return findings


def add_to(result: Result, row: CaseRow, case: Case, profile: Profile) -> None:
    races = races_of(case, profile)
    if not races:
        return
    row.break_even = BreakEven(
        *(
            _crossing(races[0][1], way, case.unit)
            for way in ("resident", "pageable", "pinned", "first_call")
        )
    )
    size = row.break_even.resident.size
    for variant, race in races:
        if not race.standings:
            continue
        row.races.append(_row(variant, race, case.unit))
        if (at := race.near(variant.size)).lap.size == variant.size:
            result.findings += _findings(
                variant, at, f"{count(size)} {case.unit}" if size else None
            )
