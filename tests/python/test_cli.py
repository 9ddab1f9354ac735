"""The commands, on a machine that need have no GPU."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from support import H100, PROFILES, assert_refused, cli, cli_json, explained, has_gpu

import gpuwhy
from gpuwhy import rules
from gpuwhy.profile.io import save

PROGRAM = PROFILES / "examples/bank_conflicts.json.gz"
NO_GPU = {**os.environ, "CUDA_VISIBLE_DEVICES": ""}


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_json_on_stdout_is_all_that_goes_there():
    assert cli_json("report", H100)[0] == json.loads(json.dumps(explained(H100).to_dict()))


def test_the_verdict_gives_the_cause_the_line_the_gain_and_the_fix():
    said = " ".join(cli("report", H100, "--case", "reduction").stdout.split())
    for part in (
        "slow-math",
        "kernels/reduction/modulo.cu:15",
        "tid % (2 * stride)",
        "predicted",
        "measured with reduction/strided-index",
        "of DRAM bandwidth",
    ):
        assert part in said
    assert "pointwise" not in said


def test_list_shows_the_catalogue_that_was_recorded():
    listed = {word for word in cli("list").stdout.split() if "/" in word}
    assert listed >= {variant.id for variant in explained(H100).profile.variants}


def test_the_sample_is_the_recorded_catalogue():
    case = ("--case", "transpose")
    assert cli("report", "--sample", *case).stdout == cli("report", H100, *case).stdout != ""


def test_every_rule_has_a_page():
    assert [line.split()[0] for line in cli("explain").stdout.splitlines()] == list(rules.RULES)
    assert "Stays quiet" in cli("explain", "bank-conflicts").stdout
    assert all(rules.RULES[rule].page.count("\n\n") >= 2 for rule in rules.RULES)


def test_score_writes_its_table_and_plot():
    done = cli("score", H100, "--plot", "plot.png", "--json", "score.json", "--html", "score.html")
    assert "Median error" in done.stdout
    assert Path("plot.png").read_bytes().startswith(b"\x89PNG")
    assert json.loads(Path("score.json").read_text())["right_share"] >= 0.95
    assert "transpose/naive" in Path("score.html").read_text()


def test_the_trace_is_exported():
    cli("report", PROGRAM, "--trace", "trace.json")
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    hottest = max(explained(PROGRAM).result.kernels, key=lambda kernel: kernel.total_seconds)
    assert 1e-6 * sum(e["dur"] for e in events if e["name"] == hottest.name) == pytest.approx(
        hottest.total_seconds
    )


def test_ranks_are_merged_and_the_slowest_is_explained():
    """Synthetic: one recording, made into two ranks."""
    for rank in (0, 1):
        profile = gpuwhy.load_profile(PROGRAM)
        profile.program.rank = rank
        profile.program.ledger["waiting"] += rank
        save(profile, f"{rank}.json")
    result, _ = cli_json("report", "1.json", "0.json")
    assert [(row["rank"], row["explained"]) for row in result["ranks"]] == [(0, False), (1, True)]
    assert result["ledger"]["waiting"] >= 1


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["bench", "reductoin"], "did you mean reduction?"),
        (["bench", "reduction", "--size", "lots"], "not a size"),
        (["bench", "--size", "1e6"], "too large"),
        (["bench", "--sizes", "5"], "no option --sizes"),
        (["bench", "--benchmark_filter=nothing-like-it"], "no variant matches"),
        (["bench", "-o", "nowhere/profile.json"], "cannot write"),
        (["report"], "name the FILE"),
        (["report", "--sample", H100], "or else give --sample"),
        (["report", "missing.json.gz"], "cannot read"),
        (["report", H100, "--case", "nope"], "no case named"),
        (["report", H100, "--trace", "t.json"], "only the profile of a program"),
        (["report", H100, PROGRAM], "one at a time"),
        (["report", H100, "--html", "-", "--json", "-"], "only one output"),
        (["explain", "bank-conflict"], "did you mean bank-conflicts?"),
        (["score", PROGRAM], "no labelled variants"),
        (["run", "--", "no-such-program"], "was not found"),
        (["run", "--kernel", "(", "--", "true"], "regular expression"),
        (["run", "--timeout", "0", "--", "true"], "above 0"),
        (["run", "--", "ncu", "true"], "Nsight Compute"),
    ],
)
def test_bad_input(arguments, words):
    assert_refused(cli(*arguments), words)
    assert list(Path().iterdir()) == []


def test_an_output_never_replaces_its_input():
    shutil.copy(PROGRAM, "p.json.gz")
    assert_refused(cli("report", "p.json.gz", "--json", "./p.json.gz"), "named twice")
    assert Path("p.json.gz").read_bytes() == PROGRAM.read_bytes()


def test_no_gpu_is_said_plainly_and_keeps_the_old_profile():
    Path("gpuwhy-bench.json.gz").write_text("earlier")
    assert_refused(
        cli("bench", "reduction", env=NO_GPU), "no usable GPU" if has_gpu() else "no NVIDIA driver"
    )
    assert Path("gpuwhy-bench.json.gz").read_text() == "earlier"


def test_a_program_under_another_profiler_is_not_started():
    done = cli("run", "--", "touch", "ran", env={**os.environ, "CUDA_INJECTION64_PATH": "other.so"})
    assert_refused(done, "another profiler")
    assert not Path("ran").exists()


def test_a_program_keeps_its_input_output_flags_and_status():
    done = cli("run", "sh", "-c", 'cat; echo "$0" >&2; exit 3', "--json", input="hello\n")
    assert (done.returncode, done.stdout) == (3, "hello\n")
    assert "--json\n" in done.stderr


def test_under_json_on_stdout_the_programs_output_goes_to_stderr():
    done = cli("run", "--json", "-", "--", "echo", "from the program")
    assert done.stdout == ""
    assert "from the program" in done.stderr


def test_a_timeout_leaves_no_process_behind():
    script = "setsid sleep 300 & echo $! > orphan; trap '' TERM; sleep 300"
    start = time.monotonic()
    assert cli("run", "--timeout", "0.5", "--", "sh", "-c", script).returncode == 124
    assert not psutil.pid_exists(int(Path("orphan").read_text()))
    assert time.monotonic() - start < 200  # It did not merely outwait them.


@pytest.mark.parametrize(("command", "consumed"), [("cat", True), ("true", False)])
@pytest.mark.parametrize("through", ["pipe", "file"])
def test_reading_stdin_is_noticed(command, consumed, through):
    watch = (
        "import subprocess; from gpuwhy.record.program.stdin import StdinWatch; w = StdinWatch(); "
        f"subprocess.run([{command!r}], stdout=subprocess.DEVNULL); print(w.consumed())"
    )
    Path("input").write_text("data\n")
    with Path("input").open() as file:
        stdin = {"input": "data\n"} if through == "pipe" else {"stdin": file}
        done = subprocess.run(
            [sys.executable, "-c", watch], capture_output=True, text=True, **stdin
        )
    assert done.stdout.strip() == str(consumed)
