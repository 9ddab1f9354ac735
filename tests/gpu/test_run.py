"""The program must behave as it does without us, and its trace must be whole."""

import json
import math
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import psutil
import pytest
from mock_card import later_runs
from support import GPUWHY, ROOT, assert_refused, cli, cli_json, rules_of, wait_until

import gpuwhy

PROFILE = "gpuwhy-run.json.gz"


def bare(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def hottest(result):
    return max(result["kernels"], key=lambda kernel: kernel["total_seconds"])


@pytest.mark.parametrize(
    "mode", ["plain", "streams", "graph", "branching-graph", "cooperative", "cluster", "mapped"]
)
def test_every_run_gives_the_programs_own_result(behaviours, mode):
    """Through a shell script, which with --rerun keeps the output of the silent runs too."""
    expected = bare(behaviours, mode)
    result, said = cli_json(
        "run", "--rerun", "--", "sh", "-c", f'"$0" {mode} | tee -a outputs', behaviours
    )
    runs = Path("outputs").read_text().splitlines(keepends=True)
    assert set(runs) == {expected}
    assert said.count(expected) == 1
    assert result["complete"]
    assert "another path" not in said
    if mode == "mapped":
        assert "cannot be replayed safely" in said
    elif "skipped" not in expected:
        assert len(runs) == 1 + len(later_runs(said)) > 1
        assert hottest(result)["bound"] is not None


def test_kernels_in_a_graph_are_counted(behaviours):
    result, _ = cli_json("run", "--no-counters", "--", behaviours, "graph")
    assert sum(kernel["launches"] for kernel in result["kernels"] if kernel["launches"] >= 10) == 30


def test_a_kernel_in_a_graph_is_probed_as_one_launch(behaviours):
    def probed(mode):
        cli_json("run", "--kernel", ".", "--", behaviours, mode)
        return {kernel.name: kernel for kernel in gpuwhy.load_profile(PROFILE).kernels}

    def work(kernel):
        return kernel.counters["instructions"], kernel.counts["executed"]

    assert work(probed("graph")["advance"]) == work(probed("plain")["advance"])
    # Each has another grid or other code, so none could pass for its neighbour.
    for kernel in probed("branching-graph").values():
        counted, by_instruction = work(kernel)
        assert kernel.samples
        assert by_instruction[0] == math.prod((*kernel.launch.grid, *kernel.launch.block)) // 32
        assert counted == pytest.approx(sum(by_instruction), rel=0.2)


def test_the_costliest_kernel_is_sampled_though_no_rule_fires(behaviours):
    _, said = cli_json("run", "--", behaviours, "append", "log")
    assert later_runs(said) == ["counters"]
    assert len(Path("log").read_text().splitlines()) == 1
    costliest = max(gpuwhy.load_profile(PROFILE).kernels, key=lambda kernel: kernel.total_seconds)
    assert costliest.counts and costliest.samples


def test_a_changed_graph_is_left_alone(behaviours):
    _, said = cli_json(
        "run", "--rerun", "--", "sh", "-c", '"$0" changed-graph >> outputs', behaviours
    )
    assert Path("outputs").read_text() == 2 * bare(behaviours, "changed-graph")
    assert "changes after instantiating" in said


def test_the_shared_runtime_the_ledger_and_the_trace(programs):
    start = time.monotonic()
    result, _ = cli_json(
        "run",
        "--no-counters",
        "--trace",
        "trace.json",
        "--",
        programs / "behaviours-shared",
        "streams",
    )
    assert 0.1 < sum(result["ledger"].values()) < time.monotonic() - start
    assert result["ledger"]["context"] > 0.02
    # The streams overlap, and that is counted once.
    assert (
        0
        < result["ledger"]["kernels"]
        <= 1.001 * sum(k["total_seconds"] for k in result["kernels"])
    )
    assert hottest(result)["launches"] == 200
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    assert sum(event["name"] == hottest(result)["name"] for event in events) == 200


def test_children_are_traced(behaviours):
    alone, _ = cli_json("run", "--no-counters", "--", behaviours, "plain")
    twice, _ = cli_json("run", "--no-counters", "--", behaviours, "children")
    assert hottest(twice)["launches"] == 2 * hottest(alone)["launches"]


def test_a_program_that_reads_input_gets_it_and_runs_once(behaviours):
    result, said = cli_json("run", "--", behaviours, "stdin", input="7\n")
    assert hottest(result)["launches"] == 7
    assert "read its standard input" in said
    assert "--rerun" in said
    assert gpuwhy.load_profile(PROFILE).codes


def test_its_exit_status_is_passed_on(behaviours):
    result, _ = cli_json("run", "--", behaviours, "status", "5", status=5)
    assert result["complete"]


def test_no_counters_runs_it_exactly_once(behaviours):
    cli_json("run", "--no-counters", "--", behaviours, "append", "log")
    assert len(Path("log").read_text().splitlines()) == 1


@pytest.mark.parametrize("flags", [[], ["--rerun"]])
def test_stopping_early_cuts_a_file_short_only_in_an_unconfined_rerun(behaviours, flags):
    bare(behaviours, "output", "whole")
    cli_json("run", "--stop-early", *flags, "--", behaviours, "output", "left")
    assert all(kernel.counts for kernel in gpuwhy.load_profile(PROFILE).kernels)
    assert (Path("left").read_text() != Path("whole").read_text()) == bool(flags)


def test_a_rerun_on_another_path_is_noticed(behaviours):
    _, said = cli_json("run", "--", behaviours, "path", "marker")
    assert "another path" in said
    assert "found marker" in said
    assert gpuwhy.load_profile(PROFILE).codes


@pytest.mark.parametrize(("mode", "status"), [("crash", 139), ("_exit", 7), ("kill", 137)])
def test_a_sudden_end_keeps_all_but_the_last_moment(behaviours, mode, status):
    result, said = cli_json("run", "--", behaviours, mode, status=status)
    assert not result["complete"]
    assert "incomplete" in said
    assert hottest(result)["total_seconds"] > 1.0  # Of 1.5 s.
    assert not result["findings"]


@pytest.mark.parametrize("how", ["timeout", "interrupt"])
def test_a_stopped_program_is_explained_and_leaves_nothing_behind(behaviours, how):
    flags = ["--timeout", "2"] if how == "timeout" else []
    command = [*GPUWHY, "run", *flags, "--json", "result.json", "--", behaviours, "forever"]
    with subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True, start_new_session=True
    ) as process:
        pids = [int(pid) for pid in re.findall(r"\d+", process.stdout.readline())]
        process.stdout.readline()
        if how == "interrupt":
            time.sleep(1)
            os.killpg(process.pid, signal.SIGINT)
        process.stdout.read()
    assert process.returncode == (124 if how == "timeout" else 130)
    result = json.loads(Path("result.json").read_text())
    assert not result["complete"]
    assert hottest(result)["launches"] > 50
    assert len(pids) == 2
    wait_until(lambda: not any(map(psutil.pid_exists, pids)))


def test_an_unchecked_fault_is_traced_to_its_launch(behaviours):
    result, _ = cli_json("run", "--", behaviours, "fault")
    first = result["findings"][0]
    assert (first["rule"], first["kernel"]) == ("launch-failed", "write_through")
    assert "write_through<<<" in gpuwhy.load_profile(PROFILE).sources[first["file"]][first["line"]]


def test_a_library_kernel_is_named_and_left_alone(programs):
    result, _ = cli_json("run", "--kernel", "DeviceReduceKernel", "--", programs / "cub_sum")
    probed = [kernel for kernel in result["kernels"] if kernel["bound"]]
    assert [kernel["name"] for kernel in probed] == ["cub::DeviceReduceKernel"]
    assert not rules_of(result["findings"], kernel="cub::DeviceReduceKernel")


@pytest.mark.parametrize("mode", ["plain", "graph"])
def test_refused_counters_keep_the_trace_and_the_program(behaviours, counters_refused, mode):
    result, said = cli_json(
        "run", "--", "sh", "-c", f'"$0" {mode} >> outputs', behaviours, env=counters_refused
    )
    assert Path("outputs").read_text() == bare(behaviours, mode)
    assert result["kernels"]
    assert gpuwhy.load_profile(PROFILE).codes
    assert "ERR_NVGPUCTRPERM" in said


@pytest.mark.parametrize("mode", ["plain", "streams", "graph", "cooperative"])
def test_one_run_keeps_the_code_and_parameters_that_the_probes_find(behaviours, mode):
    def kept(*flags):
        _, said = cli_json("run", *flags, "--", behaviours, mode)
        assert bare(behaviours, mode) in said
        profile = gpuwhy.load_profile(PROFILE)
        kernel = max(profile.kernels, key=lambda kernel: kernel.total_seconds)
        values = [(p.offset, p.value) for p in kernel.parameters]
        return profile.codes[kernel.code], values, kernel.blocks_per_sm

    assert kept("--no-counters") == kept()


def test_the_doctor_finds_what_a_run_finds(counters_refused):
    health, _ = cli_json("doctor")
    assert {check["status"] for check in health["checks"]} == {"ok"}
    health, _ = cli_json("doctor", env=counters_refused)
    assert (health["can_trace"], health["can_count"]) == (True, False)


def test_no_gpu_program_beats_a_cpu_command_that_does_nothing(behaviours):
    result, _ = cli_json("run", "--no-counters", "--cpu", "true", "--", behaviours, "plain")
    assert result["versus_cpu"]["outlook"] == "never"
    assert "context" in result["versus_cpu"]["contests"][0]["blamed"]


def test_a_collector_that_cannot_write_leaves_the_program_alone(behaviours):
    done = cli("run", "--", "env", "GPUWHY_FOLDER=missing", behaviours, "plain")
    assert done.stdout == bare(behaviours, "plain")
    assert "not collecting" in done.stderr


def test_a_program_without_cuda_is_told_so():
    assert_refused(cli("run", "--", "true"), "never used the GPU")


def test_the_profile_holds_no_absolute_path(behaviours):
    cli_json("run", "--no-counters", "-o", "plain.json", "--", behaviours, "plain")
    text = Path("plain.json").read_text()
    assert "behaviours" in text
    assert str(ROOT) not in text
    assert str(Path.cwd()) not in text


def test_a_window_of_a_long_job_is_whole_and_the_job_is_unharmed(behaviours):
    command = [behaviours, "launches", "6000", "1000"]
    done = cli("run", "--skip=3", "--duration=1.5", "--json=result.json", "--", *command)
    assert done.returncode == 0, done.stderr
    assert bare(*command).splitlines()[0] in done.stdout
    profile, result = gpuwhy.load_profile(PROFILE), json.loads(Path("result.json").read_text())
    assert (profile.complete, profile.program.lost_records) == (True, 0)
    assert 500 < hottest(result)["launches"] < 3000
    assert result["ledger"]["kernels"] > 0.9 * sum(result["ledger"].values())


@pytest.mark.parametrize("mode", ["host-flag", "capturing", "graphs", "threads"])
def test_the_end_of_a_window_harms_no_job(programs, mode):
    done = cli("run", "--skip=1", "--duration=0.5", "--", programs / "long_jobs", mode)
    assert done.returncode == 0, done.stderr
    assert "result=0\n" in done.stdout
    assert gpuwhy.load_profile(PROFILE).complete


def test_a_rank_runs_once_and_gets_counters_from_a_saved_launch(behaviours):
    rank = os.environ | {"RANK": "1", "WORLD_SIZE": "2"}
    done = cli("run", "--", behaviours, "launches", "14000", "1000", env=rank)
    assert (done.returncode, later_runs(done.stderr)) == (0, [])
    assert "spin got them from a saved launch" in done.stderr
    kernels = gpuwhy.load_profile("gpuwhy-run.rank1.json.gz").kernels
    assert max(kernels, key=lambda kernel: kernel.total_seconds).counters["instructions"] > 0
