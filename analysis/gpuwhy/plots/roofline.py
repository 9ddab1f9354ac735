"""The roofline: work a second, against work for each byte of DRAM traffic."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from gpuwhy import units
from gpuwhy.plots import figures

MAX_POINTS = 14
_LABEL_SPACING = 0.062  # Of the axes' height.
_MAX_LABEL_LENGTH = 24
_MARKERS = {
    "flawed": ("X", figures.RED),
    "healthy": ("o", figures.BLUE),
    "library": ("s", figures.GREEN),
    "cpu": ("D", figures.RED),
}


@dataclass(frozen=True)
class Point:
    #: The id of its kernel.
    id: str
    name: str
    intensity: float
    rate: float
    #: "flawed", "healthy", "library" or "cpu".
    kind: str
    #: The id of the point that fixes it.
    fix: str | None = None


@dataclass(frozen=True)
class Roofline:
    #: "FLOP", or "B" for a problem with no arithmetic.
    unit: str
    work: str
    points: Sequence[Point]
    #: Name -> bytes a second; and name -> work a second.
    slopes: dict[str, float]
    flats: dict[str, float]
    #: Each slope and the flat in its place are the roof of one machine; and the bytes are those
    #: that the problem needs, as no machine's traffic is counted.
    machines: bool = False


def _limits(chart: Roofline) -> tuple[float, float, float, float]:
    xs, ys = [p.intensity for p in chart.points], [p.rate for p in chart.points]
    top = max(chart.flats.values())
    left = min(min(xs) / 3, top / max(chart.slopes.values()) / 4)
    right = max(max(xs) * 3, top / min(chart.slopes.values()) * 8)
    return (
        left,
        right,
        min(min(ys) / 2.5, left * min(chart.slopes.values())),
        max(top, max(ys)) * 2.5,
    )


def _roofs(axes: Axes, chart: Roofline, left: float, right: float) -> None:
    top, steepest = max(chart.flats.values()), max(chart.slopes.values())
    for (name, rate), style in zip(chart.slopes.items(), ("-", (0, (5, 3))), strict=False):
        axes.plot(
            [left, top / rate],
            [left * rate, top],
            color=figures.INK,
            linewidth=1.3,
            linestyle=style,
            label=f"{name}, {units.bandwidth(rate)}",
        )
    for (name, rate), style in zip(chart.flats.items(), ("-", ":", "-."), strict=False):
        label = f"{name}, {units.scaled(rate, chart.unit + '/s')}"
        axes.plot(
            [rate / steepest, right],
            [rate, rate],
            color=figures.ORANGE,
            linewidth=1.6,
            linestyle=style,
            label=label,
        )


def _machine_roofs(axes: Axes, chart: Roofline, left: float, right: float) -> None:
    """Draws one roof for each machine. The last is the CPU's."""
    roofs = list(zip(chart.slopes.items(), chart.flats.items(), strict=True))
    colours = (figures.BLUE, figures.RED)[-len(roofs) :]
    for ((memory, rate), (pipe, top)), colour in zip(roofs, colours, strict=True):
        label = f"{memory}, {units.bandwidth(rate)}; {pipe}, {units.scaled(top, chart.unit + '/s')}"
        axes.plot(
            [left, top / rate, right],
            [left * rate, top, top],
            color=colour,
            linewidth=1.3,
            label=label,
        )


def short_figure(value: float, _: int) -> str:
    """A tick's label, such as 10 G."""
    return units.scaled(value, "").replace(".00", "").replace(".0", "")


def spread_out(heights: Sequence[float], spacing: float) -> list[float]:
    """Positions from 0 to 1, as near to the ascending `heights` as `spacing` allows."""
    runs: list[list[float]] = []  # Each is laid out evenly about the mean of its members.

    def start(run: list[float]) -> float:
        extent = spacing * (len(run) - 1)
        return min(max(sum(run) / len(run) - extent / 2, 0), 1 - extent)

    for height in heights:
        runs.append([height])
        while len(runs) > 1 and start(runs[-2]) + spacing * len(runs[-2]) > start(runs[-1]):
            runs[-2:] = [runs[-2] + runs[-1]]
    return [start(run) + spacing * i for run in runs for i in range(len(run))]


def _points(axes: Axes, chart: Roofline, bottom: float, top: float) -> None:
    """Names stand in a column beside the plot, as points often coincide. Each gid has the point's
    place in the chart."""
    ordered = sorted(enumerate(chart.points), key=lambda entry: entry[1].rate)
    heights = [math.log(point.rate / bottom) / math.log(top / bottom) for _, point in ordered]
    by_id = {point.id: point for point in chart.points}
    for (index, point), height in zip(ordered, spread_out(heights, _LABEL_SPACING), strict=True):
        marker, colour = _MARKERS[point.kind]
        at = (point.intensity, point.rate)
        axes.plot(
            *at,
            marker,
            color=colour,
            markersize=8,
            markeredgewidth=0,
            zorder=4,
            gid=f"point-{index}",
        )
        leader = {
            "arrowstyle": "-",
            "color": figures.FAINT,
            "alpha": 0.45,
            "linewidth": 0.6,
            "shrinkB": 5,
            "relpos": (0, 0.5),
        }
        axes.annotate(
            figures.label(point.name, _MAX_LABEL_LENGTH),
            at,
            (1.02, height),
            textcoords="axes fraction",
            va="center",
            color=colour,
            arrowprops=leader,
            gid=f"label-{index}",
        )
        if (fix := by_id.get(point.fix or "")) and fix.rate > 1.1 * point.rate:
            arrow = {
                "arrowstyle": "-|>",
                "color": figures.FAINT,
                "shrinkA": 3,
                "shrinkB": 4,
                "connectionstyle": "arc3,rad=0.3",
            }
            axes.annotate("", (fix.intensity, fix.rate), at, arrowprops=arrow, zorder=3)


def draw(chart: Roofline) -> Figure:
    left, right, bottom, top = _limits(chart)
    names = figures.room_for(figures.label(point.name, _MAX_LABEL_LENGTH) for point in chart.points)
    with figures.drawing((figures.WIDTH, 4.1), (0.115, 0.125, 0.885 - names, 0.75)) as (
        figure,
        axes,
    ):
        axes.set(xscale="log", yscale="log", xlim=(left, right), ylim=(bottom, top))
        byte = "byte that the problem needs" if chart.machines else "byte of DRAM traffic"
        axes.set(xlabel=f"{chart.work} for each {byte}", ylabel=f"{chart.work} a second")
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(LogLocator(numticks=6 if axis is axes.xaxis else 9))
            axis.set_minor_locator(NullLocator())
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        axes.yaxis.set_major_formatter(FuncFormatter(short_figure))
        axes.grid(linewidth=0.6)
        (_machine_roofs if chart.machines else _roofs)(axes, chart, left, right)
        _points(axes, chart, bottom, top)
        figure.legend(
            loc="upper left",
            bbox_to_anchor=(0.02, 1.01),
            ncols=1 if chart.machines else 3,
            frameon=False,
            fontsize=9,
            columnspacing=1.2,
        )
    return figure
