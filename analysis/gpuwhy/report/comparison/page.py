"""A comparison as a page."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

from gpuwhy.comparison.result import Comparison, KernelChange
from gpuwhy.comparison.side import Measured, Side
from gpuwhy.diagnosis.result import Diagnosis
from gpuwhy.model.demands import RESOURCE_NAMES
from gpuwhy.plots import moves
from gpuwhy.plots.roofline import MAX_POINTS, Point, Roofline
from gpuwhy.report import measurements, plot, rooflines
from gpuwhy.report.comparison import words
from gpuwhy.report.views import MAX_BARS, template
from gpuwhy.report.words import CATEGORY_NAMES

MAX_ROWS = 500
MAX_OPEN_ROWS = 15
MAX_CARDS = 12
MAX_ROOFLINES = 6

#: A label, and the old and the new seconds.
Bars = list[tuple[str, float, float]]
Arrows = list[tuple[Point, Point]]


@dataclass(frozen=True)
class Card:
    """A kernel whose time moved, and that has counters on both sides."""

    change: KernelChange
    bars: Bars
    #: A label, and its old and new text.
    measured: list[tuple[str, str, str]]


def _moved(comparison: Comparison) -> list[KernelChange]:
    """The kernels behind the rows that changed, in the order of those rows."""
    changes = [c for c in words.by_weight(comparison) if c.verdict in ("faster", "slower")]
    if not comparison.variants:
        return [change for change in changes if isinstance(change, KernelChange)]
    own = ([k for k in comparison.kernels if k.variant == c.name and k.speedup] for c in changes)
    return [max(kernels, key=lambda kernel: kernel.share) for kernels in own if kernels]


def _facts(measured: Measured) -> dict[str, str]:
    return measurements.rows_by_label(measured.side.diagnosis, measured.kernel)


def _cards(moved: list[KernelChange], old: Side, new: Side) -> Iterator[Card]:
    for change in moved:
        was = old.measured(old.kernels[change.old_id or ""])
        now = new.measured(new.kernels[change.new_id or ""])
        bars = [
            (name.removeprefix("the "), was.needs[resource], now.needs[resource])
            for resource, name in RESOURCE_NAMES.items()
            if resource in was.needs and resource in now.needs
        ]
        seconds = was.kernel.typical_seconds, now.kernel.typical_seconds
        bars.sort(key=lambda bar: -max(bar[1] / seconds[0], bar[2] / seconds[1]))
        before, after = _facts(was), _facts(now)
        rows = [(name, before.get(name, ""), after.get(name, "")) for name in before | after]
        if bars:
            yield Card(change, bars[:MAX_BARS], rows)


def _roofline(
    old: Roofline | None, new: Roofline | None, kernels: list[KernelChange]
) -> tuple[Roofline, Arrows] | None:
    """Each kernel's old and new point, under the new side's roofs, linked to the kernel's card."""
    if old is None or new is None or old.work != new.work:
        return None
    before, after = ({point.id: point for point in chart.points} for chart in (old, new))
    arrows = [
        (
            replace(was, id=now.id, name=f"old {was.name}", fix=None),
            replace(now, name=f"new {now.name}", fix=None),
        )
        for kernel in kernels
        if (was := before.get(kernel.old_id or "")) and (now := after.get(kernel.new_id or ""))
    ][: MAX_POINTS // 2]
    if not arrows:
        return None
    points = [point for arrow in arrows for point in arrow]
    return replace(new, points=points, flats=old.flats | new.flats), arrows


def _charts(
    comparison: Comparison, moved: list[KernelChange], old: Diagnosis, new: Diagnosis
) -> dict[str, tuple[Roofline, Arrows]]:
    """The rooflines by the name of their case. A program has one, whose name is empty."""
    case_of = {v.id: v.case for v in new.profile.variants if comparison.variants}
    cases = dict.fromkeys(case_of.get(kernel.variant or "", "") for kernel in moved)
    charts = {}
    for case in list(cases)[:MAX_ROOFLINES]:
        before, after = (
            rooflines.of_case(side, case) if case else rooflines.of_program(side)
            for side in (old, new)
        )
        if chart := _roofline(before, after, moved):
            charts[case] = chart
    return charts


def _time_breakdown(old: Diagnosis, new: Diagnosis) -> Bars:
    before, after = old.result.ledger, new.result.ledger
    min_seconds = 0.001 * max(sum(before.values()), sum(after.values()))
    bars = [(name, before.get(key, 0), after.get(key, 0)) for key, name in CATEGORY_NAMES.items()]
    return [bar for bar in bars if before and after and max(bar[1:]) > min_seconds]


def render(comparison: Comparison, old: Diagnosis, new: Diagnosis) -> str:
    rows, rest = words.rows(comparison, MAX_OPEN_ROWS)
    further, beyond = words.rows(comparison, MAX_ROWS)
    moved = _moved(comparison)
    charts = _charts(comparison, moved, old, new)
    drawn = {point.id for chart, _ in charts.values() for point in chart.points}
    shown = [k for rank, k in enumerate(moved) if rank < MAX_CARDS or k.new_id in drawn]
    cards = list(_cards(shown, Side("old", old), Side("new", new)))
    ids = {card.change.new_id or "" for card in cards}
    plots = [
        (case, plot.of_roofline("roofline", chart, ids, partial(moves.draw, arrows=arrows)))
        for case, (chart, arrows) in charts.items()
    ]
    return template("compare.html", old, new).render(
        profile=new.profile,
        comparison=comparison,
        said=words,
        rows=rows,
        rest=rest,
        further=[row for row in further[MAX_OPEN_ROWS:] if not row.is_total],
        beyond=beyond,
        breakdown=_time_breakdown(old, new),
        rooflines=plots,
        cards=cards,
    )
