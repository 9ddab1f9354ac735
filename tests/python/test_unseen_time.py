"""Time that the trace does not show directly, and kernels that no probe reached."""

import subprocess

import mock_card
import pytest
from support import PROFILES, ROOT, cli, cli_json, rules_of
from synthetic import SyntheticTrace

import gpuwhy
from gpuwhy.comparison.compare import compare
from gpuwhy.profile.format import Parameter
from gpuwhy.record import native
from gpuwhy.record.disassemble import Cubins
from gpuwhy.record.program import kept_code, targets
from gpuwhy.report.comparison import words as comparison_words
from gpuwhy.report.sections import run_summary
from gpuwhy.trace.events import Kind


@pytest.fixture
def trace():
    return SyntheticTrace()


def skipped(result):
    return {entry["rule"]: entry["reason"] for entry in result["not_checked"]}


def test_the_kernels_that_launch_from_the_device_are_known_by_their_calls(tmp_path):
    if not (nvcc := native.tool("nvcc")):
        pytest.skip("needs nvcc")
    source = ROOT / "tests/programs/device_launch.cu"
    subprocess.run([nvcc, "-cubin", "-rdc=true", "-arch=sm_90", source], cwd=tmp_path, check=True)
    assert Cubins(tmp_path).launchers() == {"parent", "graph_parent"}


def parents(trace, waits):
    """Each parent takes 0.01 ms, and its children the 0.39 ms until the next."""
    for step in range(100):
        at = 1 + 0.4 * step
        trace.kernel(at, at + 0.01, "parent", 1, queued=0.5 + 0.005 * step if waits == 1 else None)
        if waits == 100:
            trace.call(Kind.SYNC, at + 0.001, at + 0.394)
    if waits == 1:
        trace.call(Kind.SYNC, 1.1, 41)
    digest = trace.digest(42, launchers={"parent"})
    targets.choose(digest.traced, None)
    return gpuwhy.diagnose(digest.profile)


@pytest.mark.parametrize("waits", [1, 100])
def test_the_time_of_children_is_the_gpus_and_gets_no_all_clear(trace, waits):
    diagnosis = parents(trace, waits)
    result = diagnosis.to_dict()
    assert result["ledger"]["kernels"] == pytest.approx(0.04, rel=0.02)
    assert result["findings"] == []
    assert "children of parent was not looked into" in run_summary.headline(diagnosis)
    assert any("launched from the device" in warning for warning in result["warnings"])


def test_where_the_host_never_waits_for_children_the_gpu_is_not_called_idle(trace):
    result = parents(trace, waits=0).to_dict()
    assert result["findings"] == []
    assert "launched from the device" in skipped(result)["host-bound"]


def taking_turns(others, next_context=1):
    """A loop that syncs. Between its launch and its kernel, the card is away for `others` ms."""
    trace, at = SyntheticTrace(), 1
    for step in range(100):
        trace.kernel(at + others, at + others + 0.5, queued=at)
        trace.call(Kind.SYNC, at + 0.001, at + others + 0.505)
        if others:
            contexts = (1, next_context) if step % 2 else (next_context, 1)
            trace.event(Kind.SWITCHED_OUT, at - 0.01, at - 0.01, context=contexts[0])
            trace.event(Kind.SWITCHED_IN, at + others, at + others, context=contexts[1])
        at += others + 0.515
    return gpuwhy.diagnose(trace.digest(at).profile)


def test_waits_behind_another_process_are_not_the_programs():
    shared, alone = taking_turns(2), taking_turns(0)
    result = shared.to_dict()
    assert result["ledger"]["other_processes"] == pytest.approx(0.2)
    assert result["findings"] == []
    assert "another process" in skipped(result)["excess-sync"]
    assert "the card was shared" in result["warnings"][0]
    assert "other_processes" not in alone.to_dict()["ledger"]
    gate = compare(alone, shared, ("old", "new"), 0.05).gate
    assert (gate.status, gate.reasons) == (
        "undecided",
        ["another process was using the card in the new run"],
    )


def test_switches_among_the_programs_own_contexts_are_no_other_process():
    assert "other_processes" not in taking_turns(0.2, 2).to_dict()["ledger"]


def test_a_kernel_that_loses_the_card_midway_keeps_its_own_time(trace):
    trace.kernel(1, 7)
    trace.event(Kind.SWITCHED_OUT, 2, 2, context=1)
    trace.event(Kind.SWITCHED_IN, 5, 5, context=1)
    result = trace.diagnose(8)
    assert result["kernels"][0]["total_seconds"] == pytest.approx(0.003)
    assert result["ledger"]["kernels"] == pytest.approx(0.003)


def test_the_collector_records_a_shared_card(tmp_path):
    command = mock_card.script("work(1); cuda.mockOtherProcess(500_000); work(1)")
    flags = ["--no-counters", "--html", "page.html"]
    result, _ = cli_json("run", *flags, "--", *command, env=mock_card.environment(), cwd=tmp_path)
    assert 0 < result["ledger"]["other_processes"] <= 0.5
    assert "another process on the card" in (tmp_path / "page.html").read_text()
    gate = cli("compare", *["gpuwhy-run.json.gz"] * 2, "--fail-slower", "5%", cwd=tmp_path)
    assert gate.returncode == 2


def test_twice_the_time_is_never_within_the_noise():
    def with_stalls(stall):
        trace = SyntheticTrace()
        for step in range(100):
            trace.kernel(1 + 9 * step, 2 + 9 * step + stall * (step % 5 == 0))
        return gpuwhy.diagnose(trace.digest(910).profile)

    comparison = compare(with_stalls(0), with_stalls(5.5), ("old", "new"), 0.05)
    assert comparison.gate.status == "undecided"
    assert "vary too much" in comparison_words.headline(comparison)


def test_of_a_graphs_changing_parameters_the_constant_ones_are_kept():
    def sample(step):
        return [
            Parameter(0, alignment=256),
            Parameter(8, 32),
            Parameter(12, step),
            Parameter(14, 1),
        ]

    assert kept_code._agreed([sample(1), sample(1), sample(2)]) == sample(0)[:2]


def test_a_kernel_with_only_some_of_its_counters_is_judged_by_its_code():
    profile = gpuwhy.load_profile(PROFILES / "examples/bank_conflicts.json.gz")
    for kernel in profile.kernels:
        kernel.counters = {"instructions": kernel.counters.get("instructions", 0)}
    findings = gpuwhy.diagnose(profile).to_dict()["findings"]
    assert rules_of(findings, basis="static") == ["bank-conflicts"]
