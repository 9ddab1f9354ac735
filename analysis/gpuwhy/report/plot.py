"""A plot with its equivalent in text, for a page or for a file."""

import re
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from markupsafe import Markup
from matplotlib.figure import Figure

from gpuwhy import units
from gpuwhy.plots import figures, inline, roofline, waterfall
from gpuwhy.plots.inline import Tip
from gpuwhy.report import parallel

_MAX_NAME_LENGTH = 50
_MAX_TIP_NAME_LENGTH = 200
_KINDS = {"flawed": "has a finding", "healthy": "", "library": "a library's", "cpu": ""}


@dataclass
class Plot:
    #: The stem of its file name. It begins with a fixed word, and never with a user's text.
    name: str
    draw: Callable[[], Figure]
    description: str
    #: The plot as text: a header, then rows that each begin with a name. Empty if the page
    #: already has such a table.
    table: Sequence[Sequence[str]] = ()
    #: What the plot shows beyond the table.
    note: str = ""
    tips: Mapping[str, Tip] = field(default_factory=dict)
    _svg: str | None = None

    def svg(self) -> Markup:
        said = f"{self.description} {self.note}".strip()
        return Markup(self._svg or inline.svg(self.draw(), said, self.tips))


def draw_ahead(plots: Sequence[Plot], cores: int) -> None:
    """Draws the plots in parallel, and keeps their SVG for when the page asks for it."""
    for plot, svg in zip(plots, parallel.run([plot.svg for plot in plots], cores), strict=True):
        plot._svg = svg


def of_roofline(
    name: str,
    chart: roofline.Roofline,
    targets: Container[str] | None = None,
    draw: Callable[[roofline.Roofline], Figure] = roofline.draw,
) -> Plot:
    """A roofline whose points link to the elements of the page that have their ids. If `targets`
    is given, only the ids in it are linked."""
    byte = f"{chart.unit} a {'useful' if chart.machines else 'DRAM'} byte"
    table, tips = [("Point", "Speed", byte)], {}
    for index, point in enumerate(chart.points):
        label = figures.label(point.name, _MAX_TIP_NAME_LENGTH)
        label += f" ({_KINDS[point.kind]})" if _KINDS[point.kind] else ""
        rate, intensity = units.scaled(point.rate, chart.unit + "/s"), _digits(point.intensity)
        table.append((label, rate, intensity))
        text = f"{label}: {rate} at {intensity} {byte}"
        target = point.id if targets is None or point.id in targets else None
        tips[f"point-{index}"], tips[f"label-{index}"] = Tip(text, target), Tip(text, target, True)
    roofs = [f"{roof} {units.bandwidth(rate)}" for roof, rate in chart.slopes.items()]
    roofs += [f"{roof} {units.scaled(top, chart.unit + '/s')}" for roof, top in chart.flats.items()]
    note = f"The roofs are {'; '.join(roofs)}."
    return Plot(name, partial(draw, chart), "Roofline.", table, note, tips)


def _digits(value: float) -> str:
    """The value to three significant digits, with no exponent."""
    return units.figure(value) if value >= 1 else f"{float(f'{value:.3g}'):.12f}".rstrip("0")


def of_waterfall(
    name: str, steps: Sequence[tuple[str, float]], baselines: Sequence[tuple[str, float]]
) -> Plot:
    rows = [*steps, (waterfall.TOTAL, sum(seconds for _, seconds in steps)), *baselines]
    return Plot(
        name,
        partial(waterfall.draw, steps, baselines),
        "Waterfall of the GPU's time, against the CPU's.",
        [("Step", "Time"), *((label, units.seconds(seconds)) for label, seconds in rows)],
    )


def files(plots: Iterable[Plot]) -> Iterator[tuple[str, bytes]]:
    """The name and content of an SVG and a PNG file for each plot. No name holds a path
    separator, or differs from another only in case."""
    taken: set[str] = set()
    for plot in plots:
        name = stem = re.sub(r"\W+", "-", plot.name)[:_MAX_NAME_LENGTH].strip("-")
        number = 1
        while name.casefold() in taken:
            number += 1
            name = f"{stem}-{number}"
        taken.add(name.casefold())
        figure = plot.draw()
        for kind in ("svg", "png"):
            yield f"{name}.{kind}", figures.image(figure, kind)
