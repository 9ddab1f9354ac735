"""The ranks of a job against its steps."""

from collections.abc import Sequence

from matplotlib.figure import Figure

from gpuwhy import units
from gpuwhy.plots import figures

_MAX_LABELS = 16
_ROW, _AXIS = 0.28, 0.5  # Inches.


def draw(labels: Sequence[str], seconds: Sequence[Sequence[float]]) -> Figure:
    """`seconds` has a row for each label, and a column for each step."""
    shown = range(0, len(labels), -(-len(labels) // _MAX_LABELS))
    names = [labels[row] for row in shown]
    height, left = max(_ROW * len(names), 1) + _AXIS + 0.1, figures.room_for(names)
    area = (left, _AXIS / height, 0.85 - left, 1 - (_AXIS + 0.1) / height)
    with figures.drawing((figures.WIDTH, height), area) as (figure, axes):
        edges = (0.5, len(seconds[0]) + 0.5, len(labels) - 0.5, -0.5)
        cells = axes.imshow(
            seconds, "Blues", aspect="auto", interpolation="none", vmin=0, extent=edges
        )
        axes.set_yticks(shown, names)
        axes.tick_params(axis="y", length=0, labelcolor=figures.INK)
        axes.locator_params(axis="x", nbins=8, integer=True)
        axes.set(xlabel="step")
        axes.grid(False)
        scale = figure.colorbar(cells, figure.add_axes((0.87, area[1], 0.015, area[3])))
        most = max(map(max, seconds))
        scale.set_ticks([0, most], labels=["0", units.seconds(most)])
    return figure
