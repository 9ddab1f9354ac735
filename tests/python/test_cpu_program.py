"""A program against the CPU: on recorded examples, on synthetic traces, and on a mock card."""

import functools
from pathlib import Path

import mock_card
import pytest
from support import H100, PROFILES, assert_refused, cli, cli_json
from synthetic import SyntheticTrace

import gpuwhy
from gpuwhy import units
from gpuwhy.cli.cpu_baseline import CpuSide, against_time
from gpuwhy.facts.program import ProgramTimes
from gpuwhy.profile.program import CpuBaseline
from gpuwhy.record.program import cpu_command
from gpuwhy.report import html
from gpuwhy.trace.events import Kind

MB = 10**6
ARGMIN = PROFILES / "examples/argmin.json.gz"


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def trace():
    return SyntheticTrace()


@functools.cache
def example(name):
    return gpuwhy.load_profile(PROFILES / f"examples/{name}.json.gz")


def compared(profile, time):
    return gpuwhy.diagnose(against_time(time)(profile)).result.versus_cpu


def test_a_tiny_argmin_is_told_to_stay_on_the_cpu():
    done = cli("report", ARGMIN, "--cpu-time", "0.5ms")
    said = " ".join(done.stdout.split())
    assert "x slower than the CPU the first time" in said
    assert "argmin.py:53 compiles for 1.09 s" in said
    assert "Stay on the CPU: the work is too small" in said
    first, warm = compared(example("argmin"), "0.5ms").scopes
    assert first.blamed[:2] == ["compile", "context"]
    assert first.gpu_seconds > 1000 * warm.gpu_seconds
    assert "kernels" not in first.blamed + warm.blamed


@pytest.mark.parametrize(
    ("name", "time", "outlook", "blamed", "words"),
    [
        ("argmin", "24us", "never", "host_recurring", "launching and waiting"),
        ("argmin", "5ms", "wins", None, "at least 316 times"),
        ("bank_conflicts", "20ms", "open", "kernels", "not enough"),
        ("bank_conflicts", "120ms", "fixable", "kernels", "bank-conflicts"),
        ("bank_conflicts", "2s", "wins", None, "Use the GPU."),
        ("pageable_stream", "20ms", "never", "copy_to_device", "even from pinned memory"),
    ],
)
def test_the_outlook_follows_the_cpus_time(name, time, outlook, blamed, words):
    result = compared(example(name), time)
    assert (result.outlook, next(iter(result.scopes[-1].blamed), None)) == (outlook, blamed)
    assert words in result.advice


@pytest.mark.parametrize(
    "name",
    ["bank_conflicts", "host_loop", "malloc_in_loop", "many_launches", "pageable_stream",
     "raw_kernel_stride", "reupload", "strided_rows", "sync_each_step"],
)  # fmt: skip
def test_the_predicted_time_is_near_that_of_the_recorded_fix(name):
    fixed = example(f"{name}.fixed")
    measured = ProgramTimes(fixed.program, fixed.kernels).steady
    result = compared(example(name), "1ms")
    assert result.fixed_seconds == pytest.approx(measured, rel=0.25)
    assert result.floor_seconds < measured


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("raw_kernel_stride.fixed", "no sync"),
        ("bank_conflicts", None),  # It syncs.
        ("many_launches", None),  # Its launches take as long as its kernels.
        ("nvrtc_each_call", None),  # Compiling is part of its job.
    ],
)
def test_a_timer_is_warned_of_only_where_it_would_be_wrong(name, expected):
    warnings = compared(example(name), "1s").timer_warnings
    assert expected in warnings[-1] if expected else warnings == []


def test_a_failed_launch_wins_nothing():
    result = gpuwhy.diagnose(against_time("1s")(example("unchecked_launch"))).result
    assert result.versus_cpu is None
    assert "not compared" in result.warnings[0]


def test_copies_that_lose_one_pass_are_repaid_by_several(trace):
    trace.copy(Kind.COPY_TO_DEVICE, 1, 11, 550 * MB)
    trace.kernel(11.01, 12.01)
    result = compared(trace.digest(15).profile, "5ms")
    assert (result.outlook, result.scopes[-1].blamed) == ("never", ["copy_to_device"])
    assert "for 3 passes" in result.advice


@pytest.mark.parametrize(("cpu", "winner", "outlook"), [(0.1, "cpu", "never"), (0.5, None, "open")])
def test_a_command_is_compared_with_the_whole_process_less_our_overhead(
    trace, cpu, winner, outlook
):
    trace.event(Kind.PROFILER, 0, 100)
    trace.call(Kind.CONTEXT, 200, 500)
    trace.kernel(501, 502)
    profile = trace.digest(600).profile
    profile.program.cpu_baseline = CpuBaseline("command", cpu)
    result = gpuwhy.diagnose(profile).result.versus_cpu
    (scope,) = result.scopes
    assert (scope.scope, scope.winner, result.outlook) == ("process", winner, outlook)
    assert scope.gpu_seconds == pytest.approx(0.5, rel=1e-3)
    assert "--cpu-time" in result.advice


@pytest.mark.parametrize("synced", [True, False])
def test_ranges_are_compared_pass_for_pass_with_the_first_apart(trace, synced):
    trace.call(Kind.COMPILE, 1, 99, "cuModuleLoadData")
    for start, launch in ((0, 100), (200, 200.1), (300, 300.1)):
        trace.kernel(launch, launch + 10)
        trace.call(Kind.SYNC, launch + 0.2, launch + 10)
        trace.range("<gpu>", start, launch + (10 if synced else 0.1))
    for start, length in ((400, 90), (500, 29), (600, 31)):
        trace.range("<cpu>", start, start + length)
    diagnosis = gpuwhy.diagnose(trace.digest(700, "<gpu>", cpu_range="<cpu>").profile)
    result = diagnosis.result.versus_cpu
    times = [t for c in result.scopes for t in (c.gpu_seconds, c.cpu_seconds)]
    assert times == pytest.approx([0.110, 0.090, 0.0101, 0.030], rel=0.01)
    assert any("sync before" in warning for warning in result.timer_warnings) != synced
    if synced:
        page = html.render(diagnosis)
        assert page.count("Waterfall of the GPU") == 2
        assert "&lt;cpu&gt;" in page
        assert "<cpu>" not in page


def test_two_ranges_of_one_run():
    flags = ["--no-counters", "--kernel", "none", "--range", "gpu", "--cpu-range", "cpu"]
    result, _ = cli_json(
        "run", *flags, "--", *mock_card.program("ranges"), env=mock_card.environment()
    )
    # The mock's kernel lasts 50 ms, nearly all of it after its range.
    assert result["versus_cpu"]["contests"][-1]["ledger"]["kernels"] == pytest.approx(0.05)


@pytest.mark.parametrize(("name", "reason"), [("all", "launches kernels"), ("cpv", "'all'")])
def test_a_cpu_range_must_exist_and_launch_nothing(trace, name, reason):
    trace.kernel(10, 20)
    trace.range("gpu", 5, 20)
    trace.range("all", 1, 30)
    result = trace.diagnose(40, only_range="gpu", cpu_range=name)
    assert result["versus_cpu"] is None
    assert reason in result["warnings"][0]


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("no-such-program", "was not found"),
        ("echo /private >&2; exit 3", "status 3: /private"),
        ("kill -9 $$", "signal 9"),
        ("sleep 300", "was stopped after"),
    ],
)
def test_a_cpu_command_that_fails_is_not_timed(command, words):
    with pytest.raises(cpu_command.CommandFailed, match=words) as caught:
        cpu_command.from_command(command, 0.1 if "sleep" in command else None, 1)
    assert "/private" not in caught.value.missing.reason


def test_a_cpu_command_is_timed_once_and_saved():
    program, mock = mock_card.program("shapes"), mock_card.environment()
    flags = ["--no-counters", "--kernel", "none", "--cpu", "echo noise; echo once >> cpu"]
    result, _ = cli_json("run", *flags, "--", *program, env=mock)
    assert Path("cpu").read_text() == "once\n"
    saved = gpuwhy.diagnose(gpuwhy.load_profile("gpuwhy-run.json.gz")).to_dict()
    assert saved["versus_cpu"] == result["versus_cpu"]
    assert [scope["scope"] for scope in result["versus_cpu"]["contests"]] == ["process"]


def test_a_cpu_command_that_fails_costs_neither_the_verdict_nor_the_profile():
    flags = ["--no-counters", "--kernel", "none", "--cpu", "test -s gpuwhy-run.json.gz && exit 7"]
    done = cli("run", *flags, "--", *mock_card.program("shapes"), env=mock_card.environment())
    assert_refused(done, "status 7")
    assert "The run took" in done.stdout
    result = gpuwhy.diagnose(against_time("1s")(gpuwhy.load_profile("gpuwhy-run.json.gz"))).result
    assert result.versus_cpu.outlook == "wins"
    assert not any("CPU command" in warning for warning in result.warnings)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("true", "1s", None, None), "only one"),
        ((" ", None, None, None), "needs a command"),
        (("true", None, None, "gpu"), "whole process"),
        ((None, None, "cpu", None), "--range"),
        ((None, None, "same", "same"), "another range"),
        ((None, "0.5", None, None), "with its unit"),
        ((None, "-1s", None, None), "not a time"),
        ((None, "0ms", None, None), "between"),
        ((None, "1e999s", None, None), "between"),
    ],
)
def test_bad_flags(flags, words):
    with pytest.raises(gpuwhy.GpuwhyError, match=words):
        CpuSide.asked(*flags)


def test_a_time_cannot_be_set_against_the_bench():
    with pytest.raises(gpuwhy.GpuwhyError, match="whole program"):
        against_time("1s")(gpuwhy.load_profile(H100))


@pytest.mark.parametrize("text", ["0.5ms", "500 us", "500\u00b5s", ".0005S", "5e-4s", "500000ns"])
def test_times_as_people_write_them(text):
    assert units.parse_seconds(text) == pytest.approx(5e-4)
