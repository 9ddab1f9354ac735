"""Comparing real runs."""

import gate
from support import cli_json


def test_the_gate_tells_a_planted_slowdown_from_a_repeat(behaviours, tmp_path):
    assert gate.main(str(behaviours), tmp_path, comparisons=2) == 0


def test_a_repeat_of_the_bench_passes_the_gate():
    for name in ("old.json", "new.json"):
        cli_json("bench", "transpose", "--no-counters", "--no-race", "-o", name)
    result, _ = cli_json("compare", "old.json", "new.json", "--fail-slower", "5%")
    assert result["gate"]["status"] == "passed"
    assert all(0.95 < variant["speedup"] < 1.05 for variant in result["variants"])
