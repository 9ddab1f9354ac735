"""The CPU comparison: the GPU's times and the CPU's, against the problem's size."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from gpuwhy import units
from gpuwhy.plots import figures
from gpuwhy.plots.roofline import short_figure, spread_out

_LABEL_SPACING = 0.065  # Of the axes' height.
_ROW = (
    0.05  # Of the same height. Each break-even size has a row above the axes, clear of the curves.
)


@dataclass(frozen=True)
class Curve:
    name: str
    colour: str
    #: So that no curve is told by its colour alone.
    marker: str
    #: Size and seconds, by rising size.
    points: Sequence[tuple[int, float]]
    dashed: bool = False
    #: A line that is drawn instead of the one through the points.
    estimate: Sequence[tuple[int, float]] = ()


def _time(value: float, _: int) -> str:
    scale, unit = next(
        (pair for pair in ((1, "s"), (1e3, "ms"), (1e6, "us")) if value * pair[0] > 0.99),
        (1e9, "ns"),
    )
    return f"{value * scale:g} {unit}"


def draw(curves: Sequence[Curve], break_evens: Sequence[tuple[int, str]], unit: str) -> Figure:
    """Each of `break_evens` is a size from which the GPU wins, and the colour of its curve."""
    lines = {curve.name: curve.estimate or curve.points for curve in curves}
    times = [seconds for c in curves for _, seconds in (*c.points, *c.estimate)]
    bottom, top = min(times) / 2, max(times) * 2
    ordered = sorted(curves, key=lambda curve: lines[curve.name][-1][1])
    heights = [
        math.log(lines[curve.name][-1][1] / bottom) / math.log(top / bottom) for curve in ordered
    ]
    area = (0.13, 0.125, 0.84 - figures.room_for(lines), 0.84 / (1 + _ROW * len(break_evens)))
    with figures.drawing((figures.WIDTH, 4), area) as (figure, axes):
        axes.set(xscale="log", yscale="log", ylim=(bottom, top), ylabel="time")
        axes.set_xlabel(figures.label(unit, 40))
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(LogLocator(numticks=7 if axis is axes.xaxis else 12))
            axis.set_minor_locator(NullLocator())
        axes.xaxis.set_major_formatter(FuncFormatter(short_figure))
        axes.yaxis.set_major_formatter(FuncFormatter(_time))
        axes.grid(linewidth=0.6)
        for curve, height in zip(ordered, spread_out(heights, _LABEL_SPACING), strict=True):
            line, style = lines[curve.name], "--" if curve.dashed else "-"
            axes.plot(*zip(*line, strict=True), style, color=curve.colour, linewidth=1.5)
            dots = partial(axes.plot, marker=curve.marker, color=curve.colour, linestyle="none")
            dots(*zip(*curve.points, strict=True), markersize=4)
            dots(1.035, height, markersize=6, transform=axes.transAxes, clip_on=False)
            axes.annotate(curve.name, (1.065, height), xycoords="axes fraction", va="center")
        for row, (size, colour) in enumerate(sorted(break_evens), 1):
            end = 1.02 + _ROW * row
            axes.axvline(size, 0, end, color=colour, linewidth=1, linestyle=":", clip_on=False)
            axes.annotate(
                units.count(size),
                (size, end),
                (-3, 0),
                ("data", "axes fraction"),
                "offset points",
                ha="right",
                va="top",
                fontsize=9,
            )
    return figure
