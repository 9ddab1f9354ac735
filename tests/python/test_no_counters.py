"""What one run keeps where there are no counters: on a mock card, and from synthetic traces."""

import subprocess
import sys
from contextlib import ExitStack, nullcontext
from types import SimpleNamespace

import mock_card
import pytest
from support import cli_json
from synthetic_journals import CollectedTrace

import gpuwhy
from gpuwhy.profile.format import Missing, Parameter
from gpuwhy.record import journal, kernels, machine
from gpuwhy.record.machine import Machine
from gpuwhy.record.program import kept_code, running


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*flags, counters=0):
    command = ["run", *flags, "--", *mock_card.program("shapes")]
    result, said = cli_json(*command, env=mock_card.environment(counters))
    return gpuwhy.load_profile("gpuwhy-run.json.gz"), result, said, mock_card.later_runs(said)


def test_one_run_keeps_the_right_build_and_a_typical_launch():
    profile, result, _, runs = run("--no-counters")
    assert runs == []
    (kernel,), (code,) = profile.kernels, profile.codes
    assert (kernel.launch.grid, kernel.blocks_per_sm) == ((4000, 1, 1), 8)
    pointer, *words = kernel.parameters
    assert (pointer.value, bool(pointer.alignment)) == (None, True)
    assert words == [Parameter(8, 300), Parameter(16, 7), Parameter(20, 5)]
    assert {word for line in code.instructions for word in line.split()} & {"FMUL", "DMUL"} == {
        "FMUL"
    }
    assert code.locations[0].file == "scale.cu"
    # One cubin is large, and is saved inside the call that loads it, which does nothing else.
    (loads,) = [calls for calls in profile.program.calls if calls.kind == "compile"]
    assert max(loads.seconds, result["ledger"]["compile"]) < result["ledger"]["profiler"] / 2


@pytest.mark.parametrize(
    ("status", "remedy"), [(mock_card.PRIVILEGES, "ERR_NVGPUCTRPERM"), (mock_card.BUSY, "dcgmi")]
)
def test_refused_counters_cost_no_second_run(status, remedy):
    profile, _, said, runs = run(counters=status)
    assert runs == []
    assert profile.codes
    assert remedy in said


@pytest.mark.parametrize("status", [0, mock_card.UNKNOWN])
def test_counters_are_tried_unless_known_to_be_refused(status):
    profile, _, _, runs = run(counters=status)
    assert runs == ["counters"]
    assert profile.codes  # The mock can count nothing.


def test_counters_that_worked_before_and_are_busy_now_cost_one_more_run_once():
    remember = "from gpuwhy.record import machine; machine.remember_counting()"
    subprocess.run([sys.executable, "-c", remember], env=mock_card.environment(), check=True)
    profile, _, said, runs = run(counters=mock_card.BUSY)
    assert runs == ["counters"]
    assert profile.codes
    assert "dcgmi" in said
    assert run(counters=mock_card.BUSY)[3] == []


def test_counters_that_worked_speak_only_for_the_same_cards(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert not machine.has_counted()
    machine.remember_counting()
    assert machine.has_counted()
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "7")
    assert not machine.has_counted()


@pytest.mark.parametrize(("status", "holds"), [("BUSY", False), ("INSUFFICIENT_PRIVILEGES", True)])
def test_only_a_lack_of_rights_speaks_for_the_other_cards(status, holds):
    found = Machine([journal.Device(0, "", "first", {})], {}, Missing("counters", status, "how"))
    assert found.refusal({"first"})
    assert bool(found.refusal({"second"})) == holds


@pytest.mark.parametrize(
    ("lengths", "recorded", "value", "typical"),
    [
        ((9, 2.1), True, 1, 2),  # The nearest stands for the typical launch,
        ((9, 3), True, 1, 3),  # or takes its place,
        ((0.1, 0.2), True, None, 2),  # unless it did other work.
        ((2,), False, 0, 2),  # What went into a graph has no time,
        ((2, 2), False, None, 2),  # so its samples must agree.
    ],
)
def test_parameters_and_time_are_of_like_launches(tmp_path, lengths, recorded, value, typical):
    trace = CollectedTrace(tmp_path)
    for number, length in enumerate(lengths):
        trace.kernel(1 + 10 * number, 1 + 10 * number + length, recorded=recorded)
        trace.keep(number)
    for at in range(30, 80, 10):
        trace.kernel(at, at + 2)
    digest = trace.digest(100)
    kept_code.attach([digest], kernels.Cubins(tmp_path), None)
    (kernel,) = digest.profile.kernels
    assert [p.value for p in kernel.parameters] == [value] * (value is not None)
    assert kernel.typical_seconds == pytest.approx(1e-3 * typical)


def test_a_long_launch_is_analysed_where_such_launches_hold_the_time(tmp_path):
    trace = CollectedTrace(tmp_path)
    for number, length in enumerate([16, 8, 2, 1, 1] * 4):
        trace.kernel(1 + 20 * number, 1 + 20 * number + length)
        if number < 2:
            trace.keep(number)
    digest = trace.digest(500)
    kept_code.attach([digest], kernels.Cubins(tmp_path), None)
    (kernel,) = digest.profile.kernels
    assert [p.value for p in kernel.parameters] == [0]
    assert kernel.typical_seconds == pytest.approx(16e-3)


def test_a_broken_nvdisasm_does_not_cost_the_trace(tmp_path, monkeypatch):
    trace = CollectedTrace(tmp_path)
    trace.kernel(1, 2)
    monkeypatch.setattr(kernels.Cubins, "find", lambda *_: tmp_path)
    monkeypatch.setattr(kernels.Cubins, "listing", lambda *_: (tmp_path / "nvdisasm").read_text())
    digest = trace.digest(5)
    kept_code.attach([digest], kernels.Cubins(tmp_path), None)
    (missing,) = digest.profile.missing
    assert missing.what == "machine code"
    assert str(tmp_path) not in missing.reason


def test_out_of_time_only_the_users_own_hot_kernels_are_disassembled(tmp_path, monkeypatch):
    trace, asked = CollectedTrace(tmp_path), []
    for at, (name, length) in enumerate({"own": 40, "at::big": 50, "own_minor": 2}.items()):
        trace.kernel(1 + 100 * at, 1 + 100 * at + length, name)
    monkeypatch.setattr(kept_code, "_LAST_START_SECONDS", 0)
    monkeypatch.setattr(kernels.Cubins, "find", lambda *_: tmp_path)
    monkeypatch.setattr(kernels.Cubins, "listing", lambda _, path, name: asked.append(name))
    digest = trace.digest(300)
    kept_code.attach([digest], kernels.Cubins(tmp_path), None)
    assert asked == ["own"]
    assert ["--kernel" in kernel.skipped for kernel in digest.profile.kernels] == [0, 1, 1]


@pytest.mark.parametrize(("idle", "expected"), [(4, [["long", "short"]]), (3, [])])
def test_idle_cores_disassemble_the_costly_kernels_during_the_run(
    idle, expected, monkeypatch, tmp_path
):
    trace, asked, pauses = CollectedTrace(tmp_path), [], iter([False, True])
    for at, (name, length) in enumerate({"short": 10, "trifle": 0.1, "long": 90}.items()):
        trace.kernel(1 + 100 * at, 1 + 100 * at + length, name)
    trace.digest(400)
    monkeypatch.setattr(running, "_idle_cores", lambda: idle)
    kept = SimpleNamespace(reading_ahead=lambda symbols, _: nullcontext(asked.append(symbols)))
    running.read_code(tmp_path, kept, ExitStack(), SimpleNamespace(wait=lambda _: next(pauses)))
    assert asked == expected
