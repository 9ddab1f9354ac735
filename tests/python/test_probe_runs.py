"""Which run reads each kind of measurement. On the mock card, whose counts are synthetic."""

import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import mock_card
import mock_launch
import pytest
from support import PROFILES, cli, cli_json

import gpuwhy
from gpuwhy.cli import run
from gpuwhy.record.program import second_look
from gpuwhy.trace.launches import Traced

PROFILE = "gpuwhy-run.json.gz"
# gpuwhy, for which a program is long after a fraction of a second, and may save this many bytes.
IMPATIENT = """
from gpuwhy.cli.main import main
from gpuwhy.record.program import late_capture, run, second_look
run.MAX_RERUN_SECONDS = second_look.MAX_RERUN_SECONDS = {long}
run.MIN_SAVING_SECONDS = 0.5
late_capture.BYTES_A_SECOND = late_capture.MAX_BYTES = {room}
main()
"""
GOING_ON = """
end = time.monotonic() + 2
while time.monotonic() < end:
    cuda.mockScale(function, 2344, out, n, table)
    cuda.cuCtxSynchronize()
print(ctypes.c_float.from_address(out.value + 4).value, file=open("log", "a"), flush=True)
"""


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))


def probed(body, *flags, mode="even"):
    """The later runs that it took, and the one kernel."""
    environment = mock_card.environment() | {"MOCK_PROBES": mode}
    _, said = cli_json("run", *flags, "--", *mock_card.script(body), env=environment)
    [kernel] = gpuwhy.load_profile(PROFILE).kernels
    return mock_card.later_runs(said), kernel, said


def launches(*microseconds):
    return f"""
        start()
        function = load("float")
        for number, time in enumerate({microseconds}):
            cuda.mockLaunch(function, 4000, time, ctypes.c_longlong(number))
        cuda.cuCtxSynchronize()
    """


def totals(kernel):
    counted, sampled = kernel.counts["executed"], kernel.samples["wait"]
    return kernel.counters["instructions"], sum(counted), sum(sampled)


@pytest.mark.parametrize("flags", [[], ["--stop-early"], ["--rerun"]])
def test_one_later_run_serves_for_all_three_probes(flags):
    runs, kernel, _ = probed("work()", *flags)
    assert (runs, totals(kernel)) == (["counters"], (300, 300, 300))


def test_a_run_that_may_be_stopped_is_stopped_once_it_has_all_three():
    probed(
        "work(); time.sleep(0.7); print(file=open('ends', 'a'), flush=True)",
        "--rerun",
        "--stop-early",
    )
    assert Path("ends").read_text() == "\n"


def test_only_launches_that_took_as_long_as_the_typical_one_stand_in_for_it():
    runs, kernel, _ = probed(launches(50, 300, 900, 301, 100, 900, 302, 100))
    assert (runs, totals(kernel)) == (["counters"], (300, 302, 301))


@pytest.mark.parametrize(
    ("times", "more"), [((300, 300), ["instructions", "samples"]), ((300,) * 3, ["instructions"])]
)
def test_a_kernel_with_too_few_launches_gets_more_runs(times, more):
    runs, kernel, _ = probed(launches(*times))
    assert (runs, totals(kernel)) == (["counters", *more], (300, 300, 300))


def test_launches_that_take_as_long_but_do_other_work_are_not_mixed():
    runs, kernel, _ = probed(launches(*[300] * 8), mode="uneven")
    assert runs == ["counters", "instructions", "samples"]
    assert len(set(totals(kernel))) == 1


def test_a_probe_that_fails_after_the_counters_does_not_cost_them():
    _, kernel, said = probed("work()", mode="no-samples")
    assert (kernel.counters["instructions"], sum(kernel.counts["executed"])) == (300, 300)
    assert "cuptiPCSamplingEnable" in said
    assert "another path" not in said


def single_run(room=10**9, long=0.5, launcher=(), **variables):
    """The kernel of each profile, and what gpuwhy said."""
    command = [sys.executable, "-c", IMPATIENT.format(room=room, long=long), "run", "--"]
    done = subprocess.run(
        [*command, *launcher, *mock_launch.program(then=GOING_ON)],
        env=mock_card.environment() | {"MOCK_PROBES": "even"} | variables,
        stdin=subprocess.DEVNULL, capture_output=True, text=True,
    )  # fmt: skip
    assert done.returncode == 0, done.stderr
    kernels = [gpuwhy.load_profile(file).kernels[0] for file in Path().glob("gpuwhy-run.*")]
    assert Path("log").read_text() == "6.0\n" * len(kernels)
    assert mock_card.later_runs(done.stderr) == []
    assert not list(Path("tmp").iterdir())
    return kernels, done.stderr


def test_a_long_program_runs_once_and_gets_counters_from_a_saved_launch():
    [kernel], said = single_run()
    assert len(set(totals(kernel))) == 1
    assert "scale got them from a saved launch" in said


def test_a_rank_that_is_not_long_gets_counters_from_a_saved_launch():
    [kernel], said = single_run(long=60, RANK="1", WORLD_SIZE="2")
    assert sum(kernel.counts["executed"]) == kernel.counters["instructions"] > 0
    assert "one rank of several, so it was not run again; scale got them from a saved" in said


def test_outside_a_launcher_one_saved_launch_serves_all_the_ranks_that_make_it():
    launcher = ["sh", "-c", 'for r in 0 1; do RANK=$r WORLD_SIZE=2 "$@" & done; wait', "sh"]
    kernels, _ = single_run(launcher=launcher)
    assert [kernel.counters["instructions"] > 0 for kernel in kernels] == [True, True]


def test_a_launch_that_is_too_large_is_not_saved_and_is_judged_by_its_code():
    [kernel], said = single_run(room=10**6)
    assert (kernel.counters, kernel.code) == ({}, 0)
    assert "counters for scale: the launch cannot be captured: it needs" in said


def test_counters_cannot_be_both_refused_and_demanded():
    done = cli("run", "--counters", "--no-counters", "--", "true")
    assert done.returncode == 2
    assert "cannot go with --counters" in done.stderr


def spares_reruns(path, *flags, library=True):
    """Whether the first run that left this recorded profile would be the only one."""
    profile = gpuwhy.load_profile(PROFILES / path)
    for kernel in () if library else profile.kernels:
        kernel.library = None
    traced = [Traced(kernel, None) for kernel in profile.kernels]
    digest = SimpleNamespace(profile=profile, program=profile.program, traced=traced)
    options = run.options(["program"], False, "--counters" in flags, False, False, None, None, None)
    return second_look._why_needless(options, [digest]) is not None


def test_pytorch_is_not_run_again_where_its_operators_show_what_to_fix():
    assert spares_reruns("pitfalls/gpt_fp32.slow.json.gz")
    assert not spares_reruns("pitfalls/gpt_fp32.slow.json.gz", "--counters")
    assert not spares_reruns("pitfalls/gpt_fp32.slow.json.gz", library=False)


@pytest.mark.parametrize("name", ["norm_gelu_chain.fixed", "vocab_head.slow"])
def test_counters_are_still_read_with_no_finding_or_no_operators(name):
    assert not spares_reruns(f"pitfalls/{name}.json.gz")
