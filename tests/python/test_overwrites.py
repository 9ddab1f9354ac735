"""No output replaces an input, a profile or other data by a slip."""

import gzip
import json
import os
import shutil
import sys
from pathlib import Path

import ncu_exports as synthetic
import pytest
from support import EXPORTS, H100, PROFILES, assert_refused, cli, needs_exports

import gpuwhy
from gpuwhy.cli import saving
from gpuwhy.cli.outputs import Outputs, check_destinations, emit
from gpuwhy.file_kinds import Kind, kind_of

PROGRAM = PROFILES / "examples/bank_conflicts.json.gz"
SAVED = PROGRAM.read_bytes()
PLAIN = gzip.decompress(SAVED).decode()
EXPORTED = {
    layout.__name__: layout([synthetic.Launch("k()", 5000)], synthetic.Style())
    for layout in synthetic.LAYOUTS
}
DATA = {
    "run.json.gz": (SAVED, "a saved profile"),
    "cut.json.gz": (SAVED[: len(SAVED) // 2], "a saved profile"),
    "sorted.json": (json.dumps(json.loads(PLAIN), indent=2, sort_keys=True).encode(), "profile"),
    "windows.json": (PLAIN.encode("utf-16"), "a saved profile"),
    "r.ncu-rep": (b"NVR\0\2\0\0\0\x08\x07", "Compute report"),
    "r.ncu-repz": (b"\x28\xb5\x2f\xfd", "Compute report"),
    **{f"{name}.csv": (text.encode(), "Compute export") for name, text in EXPORTED.items()},
    "raw.csv.gz": (gzip.compress(EXPORTED["raw"].encode("utf-16")), "Compute export"),
    "torch.json": (b'{"schemaVersion": 1, "traceEvents": []}', "trace"),
    "a.out": (b"\x7fELF\2\1\1", "a program"),
    "libk.a": (b"!<arch>\n", "a program"),
    "launch": (b"#!/bin/sh\n", "a program"),
    "case.cu": (b"__global__ void k() {}\n", "source code"),
    "train.py": (b"import torch\n", "source code"),
    "weights.pt": (b"PK\3\4\0\0", "a binary file"),
}


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def contents():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


@pytest.mark.parametrize("name", DATA)
def test_data_is_never_replaced_by_a_report(name):
    content, words = DATA[name]
    Path(name).write_bytes(content)
    Path("link").symlink_to(name)
    for destination in (name, "link"):
        with pytest.raises(gpuwhy.GpuwhyError, match=f"{destination} is .*{words}"):
            check_destinations([destination], [])


@needs_exports
def test_real_exports_are_known():
    files = [*EXPORTS.glob("*/*.csv"), *EXPORTS.glob("*/*.txt")]
    assert {kind_of(path) for path in files} == {Kind.NCU_EXPORT}


@pytest.mark.parametrize(
    "line",
    [
        *(f"report --{flag} rank0.gz rank1.gz" for flag in ("json", "html", "csv", "trace")),
        "report --sample --csv raw.csv",
        "compare --markdown raw.csv rank0.gz rank1.gz",
        "score --json rank0.gz rank1.gz",
        "inspect --json a.out b.out",
        "doctor --json rank0.gz",
        "bench --json case.cu",
        "bench -o case.cu",
        "run -o train.py -- touch ran",
        "run --json rank0.gz -- touch ran",
        "run --json ./a.out -- ./a.out",
        "run --csv data.csv -- touch ran --input=data.csv",
        "run --json result.json -- touch result.json",
        "ncu -o r.ncu-rep -- touch ran",
        "ncu --csv data.csv -- touch ran data.csv",
    ],
)
def test_a_slip_is_refused_before_any_work(line):
    for name in ("raw.csv", "case.cu", "train.py", "r.ncu-rep", "a.out"):
        Path(name).write_bytes(DATA[name][0])
    shutil.copy("a.out", "b.out")
    Path("data.csv").write_text("1,2\n")
    for rank in (0, 1):
        Path(f"rank{rank}.gz").write_bytes(SAVED)
    before = contents()
    assert_refused(cli(*line.split()), "would replace")
    assert contents() == before


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_an_input_is_known_under_another_name(link):
    Path("input").write_text("1,2\n")
    link("input", "other")
    with pytest.raises(gpuwhy.GpuwhyError, match="would replace input"):
        saving.check_outputs("p.json.gz", Outputs(csv="other"), [sys.executable, "input"])


def test_a_programs_standard_input_is_an_input():
    Path("data.csv").write_text("1,2\n")
    with Path("data.csv").open() as data:
        done = cli("ncu", "--csv", "data.csv", "--", "true", stdin=data)
    assert_refused(done, "would replace /dev/stdin")


def test_every_output_replaces_an_earlier_one():
    flags = [word for flag in ("json", "html", "csv", "trace") for word in (f"--{flag}", flag)]
    assert cli("report", PROGRAM, *flags).returncode == 0
    assert cli("compare", PROGRAM, PROGRAM, "--markdown", "markdown").returncode == 0
    assert {kind_of(path) for path in Path().iterdir()} == {Kind.OUTPUT}
    assert cli("report", H100, "--case", "transpose", "--json", "json").returncode == 0
    assert json.loads(Path("json").read_text())["variants"]


@pytest.mark.parametrize(
    ("name", "content"),
    [("new.py", b""), ("scratch", b"earlier\n"), ("a.png", b"\x89PNG\r\n\x1a\n"), ("0", bytes(9))],
)
def test_a_scratch_file_is_replaced(name, content):
    Path(name).write_bytes(content)
    check_destinations([name], [])
    emit(name, b"later")
    assert contents() == {name: b"later"}


def test_a_profile_replaces_a_profile_whose_name_is_also_an_argument():
    Path("resnet").write_bytes(SAVED)
    saving.check_outputs("resnet", Outputs(), ["./bench", "--model", "resnet", "x" * 5000])
    assert saving.save(gpuwhy.load_profile(PROGRAM), "resnet", no_source=True) == Path("resnet")
    assert not gpuwhy.load_profile("resnet").codes


def test_data_that_the_run_made_is_kept_and_so_is_the_profile(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    Path("out").write_bytes(DATA["weights.pt"][0])
    with pytest.raises(gpuwhy.GpuwhyError, match=r"binary file.*the profile was saved as"):
        saving.save(gpuwhy.load_profile(PROGRAM), "out", no_source=False)
    with pytest.raises(gpuwhy.GpuwhyError, match="binary file"):
        emit("out", b"{}")
    assert Path("out").read_bytes() == DATA["weights.pt"][0]
