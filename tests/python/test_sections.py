"""The report is made of sections, which are found by their files and appear with their data."""

import io
import sys

import pytest
from msgspec.structs import replace
from report_pages import PROGRAM, two_cases
from rich.console import Console
from support import H100, explained

import gpuwhy
from gpuwhy.cli.report import only_cases
from gpuwhy.report import html, sections, terminal

NEW_SECTION = """
from gpuwhy.report.section import ANSWER, Html, Section
from gpuwhy.report.terminal import text

def _print(diagnosis, out):
    out.line(text(f"Launch count: {diagnosis.result.kernels[0].launches}"))

def _page(diagnosis):
    source = "<p>Launch count: {{ result.kernels[0].launches }} {{ mark }}</p>"
    return Html(source=source, values={"mark": "<b>"})

SECTIONS = [Section("launches", ANSWER + 50, lambda d: bool(d.result.ledger), _print, _page)]
"""


def verdict(diagnosis):
    output = io.StringIO()
    terminal.print_verdict(diagnosis, Console(file=output, width=400))
    return output.getvalue()


def names(diagnosis):
    return {section.name for section in sections.shown_for(diagnosis)}


@pytest.fixture
def new_section(tmp_path, monkeypatch):
    (tmp_path / "launches.py").write_text(NEW_SECTION)
    monkeypatch.setattr(sections, "__path__", [*sections.__path__, str(tmp_path)])
    yield
    sys.modules.pop(f"{sections.__name__}.launches", None)


@pytest.mark.usefixtures("new_section")
def test_a_new_file_is_a_section_of_both_outputs_in_its_place_and_only_with_its_data():
    diagnosis = explained(PROGRAM)
    said = f"Launch count: {diagnosis.result.kernels[0].launches}"
    page = html.render(diagnosis)
    for output, breakdown in ((verdict(diagnosis), "\n  once "), (page, "Where the time went")):
        finding = output.index(diagnosis.result.findings[0].rule)
        assert finding < output.index(said) < output.index(breakdown)
    assert f"{said} &lt;b&gt;</p>" in page
    assert "Launch count" not in verdict(two_cases())


def test_sections_have_distinct_names_and_supersede_only_those_that_exist():
    every = sections.all_sections()
    known = {section.name for section in every}
    assert len(known) == len(every)
    assert {name for section in every for name in section.supersedes} <= known


def test_variants_without_results_of_their_own_only_label_the_kernels():
    profile = two_cases().profile
    assert {"cases", "kernels"} & names(two_cases()) == {"cases"}
    bare = [replace(variant, timing=None, check=None, sweep=[]) for variant in profile.variants]
    labelled = gpuwhy.diagnose(replace(profile, variants=bare))
    assert {"cases", "kernels"} & names(labelled) == {"kernels"}
    assert "distance/naive distance_naive" in verdict(labelled)


def test_the_cpus_baselines_are_a_table_and_not_a_sentence():
    diagnosis = gpuwhy.diagnose(only_cases(explained(H100).profile, ["argmin"]))
    printed = verdict(diagnosis)
    rows = [line.split() for line in printed.splitlines()]
    assert ["good", "268,435,456", "elements", "12.5", "ms", "16"] in rows
    assert ["plain", "loop", "268,435,456", "elements", "465", "ms"] in rows
    assert "baseline takes" not in printed
