"""The report: one HTML file that opens offline; and its plots, as files."""

from collections.abc import Iterator

from gpuwhy.diagnosis.result import Diagnosis
from gpuwhy.report import bench_page, listing_page, plot, program_page


def render(diagnosis: Diagnosis, cores: int = 1) -> str:
    """With several cores, it may fork this process to draw the plots."""
    if diagnosis.profile.program:
        return program_page.render(diagnosis)
    if diagnosis.profile.is_listing:
        return listing_page.render(diagnosis)
    return bench_page.render(diagnosis, cores)


def plot_files(diagnosis: Diagnosis) -> Iterator[tuple[str, bytes]]:
    """The name and the content of each."""
    is_bench = not (diagnosis.profile.program or diagnosis.profile.is_listing)
    plots = bench_page.plots(diagnosis) if is_bench else program_page.plots(diagnosis)
    return plot.files(one for one in plots if one)
