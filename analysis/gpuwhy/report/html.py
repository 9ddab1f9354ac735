"""The report as one HTML file that opens offline, and its plots as separate files."""

from collections.abc import Iterator, Sequence

from markupsafe import Markup

from gpuwhy.diagnosis.result import Diagnosis
from gpuwhy.report import plot, sections, views
from gpuwhy.report.plot import Plot
from gpuwhy.report.section import Html, Section


def _parts(diagnosis: Diagnosis, shown: Sequence[Section]) -> list[Html]:
    return [section.page(diagnosis) for section in shown if section.page]


def _plots(parts: Sequence[Html]) -> list[Plot]:
    return [one for part in parts for one in part.plots if one]


def render(diagnosis: Diagnosis, cores: int = 1) -> str:
    """The whole page. Given several cores, it may fork this process to draw the plots."""
    shown = sections.shown_for(diagnosis)
    parts = _parts(diagnosis, shown)
    plot.draw_ahead(_plots(parts), cores)
    page = views.template("report.html", diagnosis)
    common = {"diagnosis": diagnosis, "profile": diagnosis.profile, "result": diagnosis.result}

    def rendered(part: Html) -> Markup:
        jinja = page.environment
        template = jinja.get_template(part.file) if part.file else jinja.from_string(part.source)
        return Markup(template.render(common, **part.values))

    summary = sections.summary_of(diagnosis, shown)
    return page.render(common, summary=summary, sections=map(rendered, parts))


def plot_files(diagnosis: Diagnosis) -> Iterator[tuple[str, bytes]]:
    """The file name and the content of each plot of the page, as SVG and as PNG."""
    return plot.files(_plots(_parts(diagnosis, sections.shown_for(diagnosis))))
