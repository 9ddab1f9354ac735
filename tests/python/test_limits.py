"""Outsized files, and files from strangers. All are synthetic."""

import io
import subprocess
import sys

import pytest
from msgspec.structs import replace
from mutations import as_read, recorded
from rich.console import Console
from support import ROOT

import gpuwhy
from gpuwhy.diagnosis import budget
from gpuwhy.inputs.ncu import exports, reports, rows, tables
from gpuwhy.model import code as model_code
from gpuwhy.profile import limits
from gpuwhy.profile.cases import Case, Variant
from gpuwhy.profile.format import Code, Missing
from gpuwhy.profile.io import save
from gpuwhy.report.terminal import print_verdict

PROFILE = recorded(ROOT / "tests/version_1/program.json.gz")
KERNEL = next(kernel for kernel in PROFILE.kernels if kernel.counts)
BARE = replace(KERNEL, code=None, counts={}, samples={}, counters={}, parameters=[])
HEADER = b"ID,Kernel Name,Metric Name,Metric Unit,Metric Value\n"
STORE = "STG.E desc[UR4][R0.64], R0"


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"kernels": [BARE] * 20_001}, "20,001 kernels, and the limit is 20,000"),
        ({"variants": [Variant("a", "b", 1)] * 1001}, "1,001 variants"),
        ({"cases": [Case("a")] * 1001}, "1,001 cases"),
        ({"missing": [Missing("a", "b")] * 10_001}, "10,001 missing"),
        ({"program": replace(PROFILE.program, calls=PROFILE.program.calls[:1] * 10_001)}, "calls"),
        ({"kernels": [replace(BARE, name="k" * 100_001)]}, "in one text"),
        ({"sources": {"a.cu": {1: "k" * 100_001}}}, "in one text"),
        ({"missing": [Missing("a", "b" * 100_000)] * 320}, "of names and messages"),
    ],
    ids=range(8),
)
def test_an_outsized_profile_is_refused(change, words):
    with pytest.raises(gpuwhy.GpuwhyError, match=words):
        as_read(replace(PROFILE, **change))


@pytest.mark.parametrize(
    ("module", "limit", "content", "words"),
    [
        (limits, "MAX_PARTS", b'{"sites": [' + b"{}," * 20 + b"{}]}", "objects, lists"),
        (exports, "MAX_LINES", b"x\r" * 21, "lines"),
        (exports, "MAX_TABLES", HEADER * 21, "tables"),
        (tables, "MAX_COLUMNS", b"Kernel Name" + b"," * 21, "columns"),
        (rows, "MAX_CELLS", HEADER + b"1\n" * 5, "cells"),
        (
            limits,
            "MAX_KERNELS",
            HEADER + b"".join(b"%d,k%d,Duration,us,3\n" % (i, i) for i in range(21)),
            "kernels",
        ),
    ],
    ids=range(6),
)
def test_a_file_past_a_limit_is_refused(module, limit, content, words, monkeypatch, tmp_path):
    monkeypatch.setattr(module, limit, 20)
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(gpuwhy.GpuwhyError, match=f"more than 20 {words}"):
        gpuwhy.load_profile(tmp_path / "file")


def with_code(diagnosis):
    return [id for id, analysis in diagnosis.analyses.items() if analysis.code]


@pytest.mark.parametrize(
    "instructions",
    [
        ["@P0 MOV R0, 0x1"] * 10_000 + [STORE] * 10_000,
        [f"@P0 BRA {16 * (i * 7919 % 10_000):#x}" for i in range(10_000)],
        ["CALL.REL.NOINC 0x3e80"] * 1000 + ["@P0 RET.REL.NODEC R2 0x0"] * 1000,
    ],
    ids=["guards", "branches", "returns"],
)
def test_code_past_the_budget_is_left_out_and_the_rest_is_explained(instructions):
    intricate = replace(BARE, id="intricate", name="intricate", code=len(PROFILE.codes))
    profile = replace(
        PROFILE, kernels=[intricate, KERNEL], codes=[*PROFILE.codes, Code(instructions)]
    )
    diagnosis = gpuwhy.diagnose(profile)
    result = diagnosis.result
    assert (with_code(diagnosis), profile.missing) == ([KERNEL.id], PROFILE.missing)
    assert "divergence" in [finding.rule for finding in result.findings]
    assert "1 kernel is past the limits" in result.warnings[0]
    assert "past the limits" in result.not_checked[0].reason


@pytest.mark.parametrize(
    ("module", "limit", "most", "served"),
    [
        (budget, "MAX_KERNELS", 1, ["costly"]),
        (budget, "MAX_INSTRUCTIONS", len(KERNEL.counts["executed"]) + 1, ["costly"]),
        (budget, "MAX_COST_IN_ALL", 10, []),
        (budget, "MAX_STEPS", 10, []),
        (budget, "MAX_STEPS_IN_ALL", 10, []),
        (model_code, "MAX_LINKS", 10, []),
    ],
)
def test_the_costliest_code_is_served_first(module, limit, most, served, monkeypatch):
    monkeypatch.setattr(module, limit, most)
    costly = replace(KERNEL, id="costly", total_seconds=2 * KERNEL.total_seconds)
    diagnosis = gpuwhy.diagnose(replace(PROFILE, kernels=[KERNEL, costly]))
    assert with_code(diagnosis) == served
    assert [row.id for row in diagnosis.result.kernels] == [KERNEL.id, "costly"]
    assert all(row.bound for row in diagnosis.result.kernels)


def test_a_long_text_is_cut_short_in_the_terminal():
    out, program = io.StringIO(), replace(PROFILE.program, name="long " * 20_000)
    print_verdict(gpuwhy.diagnose(replace(PROFILE, program=program)), Console(file=out))
    assert 100 < out.getvalue().count("long") < 1000


def test_a_profile_makes_gpuwhy_open_no_file_that_it_names_and_run_nothing(tmp_path):
    private = tmp_path / "private.cu"
    private.write_text("a secret\n" * 100)
    save(replace(PROFILE, sources={}), tmp_path / "sent.json")
    text = (tmp_path / "sent.json").read_text()
    named = text.replace("tests/applications/neuron_patch.cu", str(private))
    (tmp_path / "sent.json").write_text(named)
    watched = """
import sys
from gpuwhy.cli.main import main
import matplotlib.font_manager  # Its first import may ask the system for its fonts.
def watch(event, arguments):
    runs = event.startswith(("subprocess", "os.exec", "os.system", "os.posix_spawn", "socket"))
    assert not runs and not (event == "open" and "private" in str(arguments[0])), event
sys.addaudithook(watch)
main()
"""
    command = [sys.executable, "-c", watched, "report", "sent.json", "--html", "sent.html"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, "private.cu:31" in done.stdout) == (0, True), done.stderr
    assert "a secret" not in done.stdout + (tmp_path / "sent.html").read_text()


def test_a_reports_paths_are_not_followed(tmp_path):
    (tmp_path / "private.cu").write_text("a secret\n")
    (tmp_path / "link.cu").symlink_to("private.cu")
    sources = reports._EmbeddedSources()
    assert (sources.locate(str(tmp_path / "link.cu"), 1).file, sources.lines) == ("link.cu", {})


def test_a_report_that_crashes_its_reader_is_refused(tmp_path, monkeypatch):
    """The reader is a mock of NVIDIA's, which aborts like this on some damaged reports."""
    (tmp_path / "ncu_report.py").write_text("import os\ndef load_report(path): os.abort()\n")
    (tmp_path / "damaged").write_bytes(b"NVR\0" + bytes(8))
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(gpuwhy.GpuwhyError, match="crashes NVIDIA's reader"):
        gpuwhy.load_profile(tmp_path / "damaged")
