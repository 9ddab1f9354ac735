"""The diagnosis of the programs that were recorded on a real card."""

from pathlib import Path

import pytest
from applications import judge_all, marked_lines
from msgspec.structs import replace
from support import PROFILES, ROOT, explained, rules_of

import gpuwhy

EXAMPLES = sorted(
    path for path in ROOT.glob("examples/*/*") if path.suffix in (".cu", ".cpp", ".py")
)


def example(name):
    return explained(PROFILES / "examples" / f"{name}.json.gz")


@pytest.mark.parametrize("source", EXAMPLES, ids=lambda path: path.stem)
def test_an_example_gets_its_rule_on_its_line(source):
    ((line, expected),) = marked_lines(source).items()
    findings = example(source.stem).result.findings[: len(expected)]
    assert [(f.rule, Path(f.file).name, f.line) for f in findings] == [
        (rule, source.name, line) for rule in expected
    ]


@pytest.mark.parametrize(
    "source", [s for s in EXAMPLES if s.stem != "argmin"], ids=lambda path: path.stem
)
def test_the_fix_removes_the_flaw(source):
    """One compilation, and starting CUDA, are left in any program. Copies that have been pinned
    still take turns with their kernel."""
    found = set(rules_of(example(f"{source.stem}.fixed").to_dict()["findings"]))
    left = {"no-overlap"} if source.stem == "pageable_stream" else set()
    assert found - {"jit-compile", "startup-cost"} == left
    assert not any(
        "times from one line" in f.summary for f in example(f"{source.stem}.fixed").result.findings
    )


@pytest.mark.parametrize(
    ("name", "wrong_cure"),
    [
        ("round_trip", "pageable-transfer"),
        ("sync_each_step", "transfer-bound"),
        ("item_in_loop", "host-bound"),
        ("many_launches", "host-bound"),
    ],
)
def test_causes_are_told_apart(name, wrong_cure):
    assert wrong_cure not in rules_of(example(name).to_dict()["findings"])


def test_the_numba_argmin_gets_its_answer():
    compiling, small = example("argmin").result.findings
    assert compiling.summary.startswith("compilation takes")
    assert "cache=True" in compiling.fix
    assert "can never beat the CPU" in small.summary
    (kernel,) = example("argmin").result.kernels
    assert (kernel.name, kernel.launches) == ("argmin", 3)
    assert 1e-6 < kernel.median_seconds < 3e-6


@pytest.mark.parametrize(
    ("name", "word"),
    [
        ("item_in_loop", ".item()"),
        ("round_trip", "cuda.to_device"),
        ("strided_rows", "tl.arange"),
        ("host_loop", "CuPy"),
    ],
)
def test_the_fix_is_in_the_frameworks_words(name, word):
    assert word in example(name).result.findings[0].fix


def test_ranges_have_their_own_ledgers():
    ranges = {entry.name: entry.ledger for entry in example("bank_conflicts").result.ranges}
    assert set(ranges) == {"setup", "solve"}
    assert ranges["solve"]["kernels"] > 0.9 * sum(ranges["solve"].values())


def test_a_vendors_kernel_gets_advice_about_its_call():
    """Synthetic: a recorded kernel, marked as a library's."""
    profile = gpuwhy.load_profile(PROFILES / "applications/lattice_boltzmann.json.gz")
    kernel = max(profile.kernels, key=lambda kernel: kernel.total_seconds)
    kernel.library = "cuDNN"
    (finding,) = (f for f in gpuwhy.diagnose(profile).result.findings if f.kernel_id == kernel.id)
    assert finding.fix.startswith("pass arrays")
    assert finding.line == profile.program.sites[kernel.site].location.line


def test_without_line_information_the_flag_is_named():
    profile = gpuwhy.load_profile(PROFILES / "examples/bank_conflicts.json.gz")
    for code in profile.codes:
        code.lines = []
    assert "-lineinfo" in gpuwhy.diagnose(profile).result.findings[0].line_hint


def test_rarer_forms_of_the_kernel_rules():
    result = explained(PROFILES / "regressions/short_kernels.json.gz").to_dict()
    assert {finding["kernel"]: finding["rule"] for finding in result["findings"]} == {
        "shared_atomics": "atomic-contention",
        "unread": "useless-shared-memory",
        "ragged": "load-imbalance",
        "collatz": "divergence",
        "dpow": "fp64-arithmetic",
        "mod64": "slow-math",
        "weights": "redundant-work",
    }
    assert rules_of(result["notes"], kernel="gather") == ["uncoalesced-access"]


def test_a_library_starting_up_is_no_loop_and_its_kernels_are_left_alone():
    result = explained(PROFILES / "regressions/torch_graph.json.gz").result
    assert result.findings == []
    assert max(result.kernels, key=lambda kernel: kernel.total_seconds).bound == "tensor"


def test_the_applications():
    rows = judge_all()
    assert len(rows) == 15
    assert [row.found for row in rows] == [row.expected for row in rows]
    assert all(row.right_line and row.error < 2 for row in rows if row.expected)


def test_kernels_of_one_template_are_told_apart():
    profile = example("bank_conflicts").profile
    names = ["void turn<0>(int const*, int*)", "void turn<1>(int const*, int*)"]
    kernels = [replace(k, name=name) for k, name in zip(profile.kernels, names, strict=True)]
    result = gpuwhy.diagnose(replace(profile, kernels=kernels)).result
    assert [row.name for row in result.kernels] == ["turn<0>", "turn<1>"]
    assert result.findings[0].kernel == "turn<1>"
