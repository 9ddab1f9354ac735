"""Where a program's time went, from its start to its end."""

from matplotlib.figure import Figure

from gpuwhy.plots import figures
from gpuwhy.profile.program import Category, Timeline

_ROWS: dict[str, tuple[str, tuple[Category, ...]]] = {
    "kernels": (figures.BLUE, ("kernels",)),
    "copies": (figures.SKY, ("copy_to_device", "copy_to_host", "copy_on_device")),
    "communication on the host": (figures.INK, ("communication",)),
    "launching, waiting": (figures.ORANGE, ("launch", "waiting")),
    "allocation": (figures.PINK, ("allocation",)),
    "host work in loops": (figures.RED, ("host_recurring",)),
    "starting, compiling": (figures.GREEN, ("context", "compile")),
    "other host work": (figures.FAINT, ("host_once", "shutdown", "profiler")),
    "other processes": (figures.INK, ("other_processes",)),
}
_ROW, _AXIS = 0.32, 0.5  # Inches.


def rows(timeline: Timeline) -> dict[str, list[float]]:
    """Each kind of time that there is, and its share of each moment."""
    found = {}
    for name, (_, categories) in _ROWS.items():
        columns = [timeline.shares[c] for c in categories if c in timeline.shares]
        shares = [min(sum(moment), 1) for moment in zip(*columns, strict=True)]
        if any(shares):
            found[name] = shares
    return found


def draw(shown: dict[str, list[float]], wall_seconds: float) -> Figure:
    """Each row is filled as high as its share of each moment."""
    height, left = _ROW * len(shown) + _AXIS, figures.room_for(shown)
    area = (left, _AXIS / height, 0.97 - left, 1 - _AXIS / height)
    with figures.drawing((figures.WIDTH, height), area) as (figure, axes):
        for row, (name, shares) in enumerate(reversed(shown.items())):
            edges = [wall_seconds * i / len(shares) for i in range(len(shares) + 1)]
            tops = [row + 0.85 * share for share in shares]
            axes.axhline(row, color=figures.GRID, linewidth=0.8, zorder=0)
            axes.stairs(tops, edges, baseline=row, fill=True, color=_ROWS[name][0], linewidth=0)
        axes.set_yticks([row + 0.4 for row in range(len(shown))], list(reversed(shown)))
        axes.tick_params(axis="y", length=0, labelcolor=figures.INK)
        axes.spines["left"].set_visible(False)
        axes.locator_params(axis="x", nbins=6)
        axes.set(xlim=(0, wall_seconds), ylim=(0, len(shown)), xlabel="seconds from the start")
    return figure
