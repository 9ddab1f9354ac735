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
from gpuwhy.report import sharing

_LONGEST_NAME = 50
_LONGEST_TIP_NAME = 200
_KINDS = {"flawed": "has a finding", "healthy": "", "library": "a library's", "cpu": ""}


@dataclass
class Plot:
    #: For its file. It begins with a word of ours.
    name: str
    draw: Callable[[], Figure]
    description: str
    #: A header and its rows, which a name begins. Empty where the page has the table already.
    table: Sequence[Sequence[str]] = ()
    #: What the plot shows beyond the table.
    note: str = ""
    tips: Mapping[str, Tip] = field(default_factory=dict)
    _svg: str | None = None

    def svg(self) -> Markup:
        said = f"{self.description} {self.note}".strip()
        return Markup(self._svg or inline.svg(self.draw(), said, self.tips))


def draw_ahead(plots: Sequence[Plot], cores: int) -> None:
    for plot, svg in zip(plots, sharing.run([plot.svg for plot in plots], cores), strict=True):
        plot._svg = svg


def of_roofline(
    name: str,
    chart: roofline.Roofline,
    targets: Container[str] | None = None,
    draw: Callable[[roofline.Roofline], Figure] = roofline.draw,
) -> Plot:
    """A point leads to its id in the page, if that is among `targets` or they are not given."""
    byte = f"{chart.unit} a {'useful' if chart.machines else 'DRAM'} byte"
    table, tips = [("Point", "Speed", byte)], {}
    for index, point in enumerate(chart.points):
        label = figures.label(point.name, _LONGEST_TIP_NAME)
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
    """Three, with no exponent."""
    return units.figure(value) if value >= 1 else f"{float(f'{value:.3g}'):.12f}".rstrip("0")


def of_waterfall(
    name: str, steps: Sequence[tuple[str, float]], rivals: Sequence[tuple[str, float]]
) -> Plot:
    rows = [*steps, (waterfall.TOTAL, sum(seconds for _, seconds in steps)), *rivals]
    return Plot(
        name,
        partial(waterfall.draw, steps, rivals),
        "Waterfall of the GPU's time, against the CPU's.",
        [("Step", "Time"), *((label, units.seconds(seconds)) for label, seconds in rows)],
    )


def files(plots: Iterable[Plot]) -> Iterator[tuple[str, bytes]]:
    """Each as SVG and as PNG. No name holds a separator, or differs from another only in case."""
    taken: set[str] = set()
    for plot in plots:
        name = stem = re.sub(r"\W+", "-", plot.name)[:_LONGEST_NAME].strip("-")
        number = 1
        while name.casefold() in taken:
            number += 1
            name = f"{stem}-{number}"
        taken.add(name.casefold())
        figure = plot.draw()
        for kind in ("svg", "png"):
            yield f"{name}.{kind}", figures.image(figure, kind)
