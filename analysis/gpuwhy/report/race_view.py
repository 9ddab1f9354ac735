"""The pictures of a case's race: its waterfalls, its sweep, and both machines' rooflines."""

from dataclasses import dataclass
from functools import partial

from gpuwhy.diagnosis.case_rows import CaseRow, RaceRow
from gpuwhy.diagnosis.race import races_of
from gpuwhy.model.race import Race, Standing, is_hobbled
from gpuwhy.plots import figures, sweep
from gpuwhy.plots.roofline import Point, Roofline
from gpuwhy.profile.cases import Case, Lap
from gpuwhy.profile.format import Profile
from gpuwhy.report import plot, race_words
from gpuwhy.report.plot import Plot

#: In the order of `race_words.lap_times`.
_CURVES = (
    ("CPU, plain loop", figures.ORANGE, "v"),
    ("CPU, good", figures.RED, "D"),
    ("GPU, kernel alone", figures.SKY, "x"),
    ("GPU, data resident", figures.BLUE, "o"),
    ("GPU, pinned copies", figures.GREEN, "s"),
    ("GPU, pageable copies", figures.PINK, "^"),
    ("GPU, first call", figures.FAINT, "P"),
)


@dataclass(frozen=True)
class RaceView:
    waterfalls: list[tuple[RaceRow, Plot]]
    #: Of the variant that was raced over the most sizes.
    laps: list[Lap]
    sweep: Plot | None
    roofline: Plot | None


def _waterfall(variant: str, at: Standing) -> Plot:
    lap, trip = at.lap, at.pageable
    kernel = min(lap.kernel or trip.run, trip.run)
    steps = [
        ("pageable copy to the GPU", trip.to_device),
        ("launching and waiting", trip.run - kernel),
        ("the kernel" if lap.kernel else "launch to result", kernel),
        ("pageable copy to the host", trip.to_host),
    ]
    rivals = [("the CPU, good", lap.good), ("the CPU, plain loop", lap.plain)]
    shown = [[(name, time) for name, time in rows if time] for rows in (steps, rivals)]
    return plot.of_waterfall(f"waterfall-{variant}", *shown)


def _sweep(laps: list[Lap], race: Race, row: CaseRow, unit: str) -> Plot | None:
    curves = []
    for i, (name, colour, marker) in enumerate(_CURVES):
        points = [(lap.size, time) for lap in laps if (time := race_words.lap_times(lap)[i])]
        is_first_call = i == len(_CURVES) - 1
        line = [(at.lap.size, time) for at, time in race.times("first_call") if is_first_call]
        if points:
            curves.append(sweep.Curve(name, colour, marker, points, is_first_call, line))
    if len(laps) < 2 or not curves:
        return None
    even = row.break_even
    crossings = [
        (at.size, colour)
        for at, (_, colour, _) in zip(
            (even.resident, even.with_pinned_copies, even.with_copies), _CURVES[3:], strict=False
        )
        if at.size and at.measured
    ]
    description = "The GPU's times and the CPU's at each size, as in the table that follows."
    return Plot(f"sweep-{row.name}", partial(sweep.draw, curves, crossings, unit), description)


def _roofline(lap: Lap, profile: Profile) -> Roofline | None:
    cpu, card, work = profile.cpu, profile.ceilings, lap.least_flops or lap.least_bytes
    if not (cpu and cpu.memory and lap.least_bytes):
        return None
    runners = (
        ("GPU", lap.kernel, "healthy"),
        ("CPU, good", lap.good, "cpu"),
        ("CPU, plain loop", lap.plain, "cpu"),
    )
    points = [
        Point(name, name, work / lap.least_bytes, work / time, kind)
        for name, time, kind in runners
        if time
    ]
    name, top = ("FP32", cpu.fp32_flops) if lap.least_flops else ("L1", cpu.l1_read)
    if not (points and top) or (lap.least_flops and is_hobbled(cpu)):
        return None
    slopes, flats = {"CPU memory": cpu.memory}, {f"CPU {name}": top}
    if card:
        slopes = {"GPU DRAM": card.dram_read, **slopes}
        flats = {f"GPU {name}": card.fp32_flops if lap.least_flops else card.shared_read, **flats}
    unit, what = ("FLOP", "useful FLOPs") if lap.least_flops else ("B", "useful bytes")
    return Roofline(unit, what, points, slopes, flats, machines=True)


def of_case(case: Case, row: CaseRow, profile: Profile) -> RaceView | None:
    races = races_of(case, profile)
    if not races:
        return None
    by_id = {variant.id: race for variant, race in races}
    waterfalls = [
        (own, _waterfall(own.variant, by_id[own.variant].near(own.size))) for own in row.races
    ]
    variant, race = races[0]
    lap = race.near(variant.size).lap if race.standings else variant.laps[-1]
    chart = _roofline(lap, profile)
    return RaceView(
        waterfalls,
        variant.laps,
        _sweep(variant.laps, race, row, case.unit),
        plot.of_roofline(f"machines-{case.name}", chart, targets=()) if chart else None,
    )
