"""How a file finds its reader, and that a new format is one new file."""

import gzip
import os
import subprocess
import sys

import ncu_exports
import pytest
from support import ROOT

import gpuwhy
from gpuwhy.inputs import readers
from gpuwhy.profile import limits

SAVED = ROOT / "tests/version_1/program.json.gz"
# A made-up trace format in JSON lines, which this reader streams: a header, then a kernel a line.
NEW_READER = """
import json

from gpuwhy.inputs.reader import Match, Reader, Unusable
from gpuwhy.trace.digest import Run, digest_trace
from gpuwhy.trace.events import Events, Kind, Trace
from gpuwhy.trace.shape import Launch


def match(file):
    return Match.CERTAIN if file.start.startswith(b'{"toy"') else Match.NO


def read(file, options):
    with file.path.open() as lines:
        _, *rows = map(json.loads, lines)
    if not rows:
        raise Unusable("is a toy trace with no kernels")
    names, starts, ends = zip(*rows)
    trace = Trace()
    shapes = [trace.shapes.add(Launch((9, 1, 1), (32, 1, 1), symbol=name)) for name in names]
    trace[Kind.KERNEL] = Events.of(Kind.KERNEL, starts, ends, name=shapes, device=1, stream=7)
    return digest_trace(trace, Run("toy", min(starts), max(ends))).profile


READER = Reader("a toy trace", match, read)
"""
TOY = '{"toy": 1}\n["b", 5000, 9000]\n["a", 1000, 2000]\n["a", 3000, 4000]\n'


@pytest.fixture
def new_reader(tmp_path, monkeypatch):
    (tmp_path / "readers").mkdir()
    (tmp_path / "readers/toy.py").write_text(NEW_READER)
    monkeypatch.setattr(readers, "__path__", [*readers.__path__, str(tmp_path / "readers")])
    yield
    sys.modules.pop(f"{readers.__name__}.toy", None)


def load(folder, content):
    (folder / "input").write_text(content)
    return gpuwhy.load_profile(folder / "input")


def test_a_reader_that_is_dropped_in_is_used(tmp_path, request):
    with pytest.raises(gpuwhy.GpuwhyError, match="cut off or damaged"):
        load(tmp_path, TOY)
    request.getfixturevalue("new_reader")
    result = gpuwhy.diagnose(load(tmp_path, TOY)).to_dict()
    assert {k["name"]: k["launches"] for k in result["kernels"]} == {"a": 2, "b": 1}
    assert result["ledger"]["kernels"] == pytest.approx(6e-6)
    assert gpuwhy.load_profile(SAVED).program.name != "toy"


@pytest.mark.usefixtures("new_reader")
def test_a_new_readers_words_reach_the_user(tmp_path):
    with pytest.raises(gpuwhy.GpuwhyError, match="input is a toy trace with no kernels"):
        load(tmp_path, '{"toy": 1}\n')
    with pytest.raises(gpuwhy.GpuwhyError, match=r"is not a gpuwhy profile, .*, nor a toy trace"):
        load(tmp_path, "hello\n")


@pytest.mark.usefixtures("new_reader")
def test_a_reader_that_streams_is_not_held_to_the_limit_on_size(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 20)
    assert len(load(tmp_path, TOY).kernels) == 2
    with pytest.raises(gpuwhy.GpuwhyError, match="the limit"):
        load(tmp_path, TOY.replace("toy", "other"))


def test_a_pipe_is_read_once():
    out, into = os.pipe()
    with os.fdopen(into, "wb") as pipe:
        pipe.write(SAVED.read_bytes())
    with os.fdopen(out):
        assert gpuwhy.load_profile(f"/dev/fd/{out}") == gpuwhy.load_profile(SAVED)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_a_profile_reads_alike_in_any_unicode_encoding(tmp_path, encoding):
    text = gzip.decompress(SAVED.read_bytes()).decode()
    (tmp_path / "input").write_bytes(text.encode(encoding))
    assert gpuwhy.load_profile(tmp_path / "input") == gpuwhy.load_profile(SAVED)


def test_an_export_is_found_after_the_hole_in_a_truncated_log(tmp_path):
    export = ncu_exports.raw([ncu_exports.Launch("work", 31_870)], ncu_exports.Style())
    assert load(tmp_path, "\0" * 99 + export) == load(tmp_path, export)


def test_reading_a_profile_loads_no_other_formats_parser():
    code = f"import sys, gpuwhy; gpuwhy.load_profile({str(SAVED)!r}); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "gpuwhy.inputs.readers.ncu_export" in loaded
    assert not {"gpuwhy.inputs.ncu", "numpy"} & set(loaded)
