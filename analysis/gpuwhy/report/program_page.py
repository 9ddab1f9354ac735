"""The report on a program."""

from functools import partial

from gpuwhy import units
from gpuwhy.diagnosis.result import Contest, Diagnosis
from gpuwhy.plots import timeline
from gpuwhy.profile.program import Category
from gpuwhy.report import listing_words, plot, rooflines, versus, words
from gpuwhy.report.plot import Plot
from gpuwhy.report.views import by_time, common, template

# Roughly as they happen. A step with less than the least share of the time joins "all else".
_ORDER: tuple[Category, ...] = (
    "host_once", "context", "compile", "allocation", "copy_to_device", "host_recurring", "launch",
    "kernels", "copy_on_device", "waiting", "copy_to_host", "shutdown",
)  # fmt: skip
_MIN_STEP = 0.01


def _timeline(diagnosis: Diagnosis) -> Plot | None:
    program = diagnosis.profile.program
    if not (program and program.timeline and (rows := timeline.rows(program.timeline))):
        return None
    wall = program.timeline.seconds or program.wall_seconds or 1
    table = [("Kind of time", "First seen", "Last seen", "In all")]
    for name, shares in rows.items():
        busy = [i for i, share in enumerate(shares) if share]
        moments = (busy[0], busy[-1] + 1, sum(shares))
        first, last, total = (units.seconds(wall * count / len(shares)) for count in moments)
        table.append((name, first, last, total))
    note = f"Times are in steps of {units.seconds(wall / len(shares))}."
    return Plot("timeline", partial(timeline.draw, rows, wall), "Timeline of the run.", table, note)


def _waterfall(contest: Contest) -> Plot:
    least = _MIN_STEP * contest.gpu_seconds
    lines = [(c, contest.ledger[c]) for c in _ORDER if c in contest.ledger]
    steps = [(words.CATEGORY_NAMES[c], s) for c, s in lines if s >= least or c == "kernels"]
    if rest := sum(s for c, s in lines if s < least and c != "kernels"):
        steps.append(("all else", rest))
    name = f"waterfall-{contest.scope}"
    return plot.of_waterfall(name, steps, [("the CPU", contest.cpu_seconds)])


def roofline(diagnosis: Diagnosis) -> Plot | None:
    chart = rooflines.of_program(diagnosis)
    return plot.of_roofline("roofline", chart) if chart else None


def plots(diagnosis: Diagnosis) -> list[Plot | None]:
    against = diagnosis.result.versus_cpu
    contests = versus.shown(against) if against else []
    return [*map(_waterfall, contests), _timeline(diagnosis), roofline(diagnosis)]


def render(diagnosis: Diagnosis) -> str:
    costliest = by_time(diagnosis, diagnosis.result.kernels)
    return template("program.html", diagnosis).render(
        common(diagnosis),
        kernels=[view for view in costliest if view.bars or view.kernel.code is not None],
        timeline=_timeline(diagnosis),
        said=listing_words,
        versus=versus,
        waterfall=_waterfall,
        roofline=roofline(diagnosis),
    )
