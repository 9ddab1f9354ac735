"""Diagnosis without counters, checked against the profiles that have them."""

import functools

import applications
import pytest
from msgspec.structs import replace
from support import H100, PROFILES, explained, rules_of

import gpuwhy
from gpuwhy.diagnosis.score import score, without_counters
from gpuwhy.report import html, rooflines
from gpuwhy.rules import RULES

MEASURED = (
    "executed", "lanes", "lanes_on", "sectors", "sectors_ideal", "tags", "wavefronts",
    "wavefronts_ideal", "local_sectors",
)  # fmt: skip


@functools.cache
def blind(path=H100):
    return gpuwhy.diagnose(without_counters(explained(path).profile))


def found(variant):
    return rules_of(blind().to_dict()["findings"], variant=variant)


def alone(variant):
    """A copy of the profile with only that variant's main kernel, and no counters."""
    profile = without_counters(explained(H100).profile)
    kernel = max(
        (k for k in profile.kernels if k.variant == variant), key=lambda k: k.total_seconds
    )
    own = [v for v in profile.variants if v.id == variant]
    cases = [case for case in profile.cases if case.name == own[0].case]
    return replace(
        profile, kernels=[kernel], variants=own, cases=cases, codes=[*profile.codes]
    ), kernel


def test_claimed_counts_match_the_measured_ones():
    wrong, claimed = [], 0
    for kernel in explained(H100).profile.kernels:
        derived = blind().analyses[kernel.id].emulated
        if derived is None:
            continue
        runs = kernel.counts["executed"]
        for op in derived.code.ran:
            for name in MEASURED:
                claim = derived.emulation.claim(op, name)
                measured = kernel.counts[name][op.index] if name in kernel.counts else 0
                # A guard that is hardly ever true is judged to a tenth of a lane.
                scale = max(measured, runs[op.index] * (name == "lanes_on"))
                if claim is not None and abs(claim - measured) > 0.1 * scale:
                    wrong.append((kernel.variant, runs[op.index] / sum(runs)))
            claimed += (
                (derived.emulation.claim(op, "executed") is not None) * runs[op.index] / sum(runs)
            )
    # The sampled blocks are not typical for an integer division's last step, and a warp that has
    # not yet reconverged passes its barrier twice.
    assert {variant for variant, _ in wrong} <= {"matmul-bf16/tuned", "matmul-bf16/tuned-8192"}
    assert sum(share for _, share in wrong) < 0.005
    assert claimed >= 0.8 * sum(
        bool(k.counts) and not k.product for k in explained(H100).profile.kernels
    )


def test_the_score():
    scored = score(blind())
    assert scored.right_share >= 0.75
    assert scored.false_alarms == []
    assert scored.median_error <= 1.2
    assert [pair.variant for pair in scored.pairs if not pair.right and pair.found] == []


def test_the_applications():
    rows = applications.judge_all(counters=False)
    assert [row.name for row in rows if row.found not in (row.expected, None)] == []
    assert sum(row.right_line for row in rows) >= 10


@pytest.mark.parametrize(
    "variant",
    [
        "reduction/modulo", "reduction/strided-index", "reduction/sequential", "reduction/cub",
        "diagonal-solve/chunked", "diagonal-solve/vectorized", "distance/naive",
        "distance/no-store", "pointwise/staged-swapped", "pointwise/staged-swept",
        "pointwise/unused-shared", "argmin/tree",
    ],
)  # fmt: skip
def test_the_worked_cases_get_the_same_findings(variant):
    assert set(found(variant)) == set(
        rules_of(explained(H100).to_dict()["findings"], variant=variant)
    )


def test_the_numba_argmin_gets_its_answer():
    findings = blind(PROFILES / "examples/argmin.json.gz").to_dict()["findings"]
    assert rules_of(findings) == ["jit-compile", "too-small"]


def test_nothing_derived_passes_for_measured():
    result = blind().result
    derived = [f for f in result.findings if f.speedup and RULES[f.rule].subject == "kernel"]
    assert {finding.basis for finding in derived} == {"static"}
    # A product's sizes come from cuBLAS, and its rate from those and the trace.
    emulated = [finding for finding in derived if finding.rule != "unaligned-shape"]
    assert not any(item.measured for finding in emulated for item in finding.evidence)
    assert {kernel.occupancy for kernel in result.kernels} == {None}
    assert all("estimated" in k.verdict for k in result.kernels if "% of DRAM" in k.verdict)


@pytest.mark.parametrize(
    ("variant", "rule"),
    [("spmv-skewed/warp-per-row", "load-imbalance"), ("spmv/thread-per-row", "uncoalesced-access")],
)
def test_what_the_data_decides_is_said_to_be_unknown(variant, rule):
    result = gpuwhy.diagnose(alone(variant)[0]).to_dict()
    assert result["findings"] == []
    assert result["kernels"][0]["bound"] is None
    assert any(e["rule"] == rule and "data decides" in e["reason"] for e in result["not_checked"])


def test_lanes_are_taken_to_diverge_only_if_no_single_path_could_take_the_time():
    """Synthetic: the second launch is made as quick as one path, and the third slower than both."""
    found = []
    for factor in (1, 0.5, 3):
        profile, kernel = alone("accounts/mixed")
        kernel.typical_seconds *= factor
        found.append([finding.rule for finding in gpuwhy.diagnose(profile).result.findings])
    assert found == [["divergence"], [], []]


def test_counts_that_the_time_contradicts_are_dropped():
    """Synthetic: the launch is made quicker than its own instructions."""
    profile, kernel = alone("oscillator/divided")
    kernel.typical_seconds /= 3
    result = gpuwhy.diagnose(profile).to_dict()
    assert result["findings"] == []
    assert "ran faster than its code" in result["not_checked"][0]["reason"]


def test_modelled_waits_alone_do_not_refute_counts_that_needed_no_guess():
    """Synthetic: the launch is made quicker than its waits for memory, but not than its units."""
    profile, kernel = alone("dot/few-blocks")
    kernel.typical_seconds /= 2
    assert [finding.rule for finding in gpuwhy.diagnose(profile).result.findings] == ["small-grid"]


def test_an_unknown_architecture_or_opcode_lowers_confidence():
    """Synthetic: recorded code, on a card and with an opcode of the future."""
    profile, kernel = alone("transpose/naive")
    (known,) = gpuwhy.diagnose(profile).result.findings
    future = replace(profile, card=replace(profile.card, major=15))
    assert gpuwhy.diagnose(future).result.findings == []
    code = profile.codes[kernel.code]
    profile.codes[kernel.code] = replace(code, instructions=["NOVEL R1", *code.instructions[1:]])
    (finding,) = gpuwhy.diagnose(profile).result.findings
    assert finding.speedup_low < known.speedup_low


def test_the_roofline_point_is_near_the_measured_one_and_says_it_is_an_estimate():
    path = PROFILES / "applications/lattice_boltzmann.json.gz"
    estimated, measured = (
        rooflines.of_program(d).points[0] for d in (blind(path), explained(path))
    )
    assert estimated.rate == pytest.approx(measured.rate, rel=0.02)
    assert estimated.intensity == pytest.approx(measured.intensity, rel=0.25)
    assert "estimated from the machine code" in html.render(blind(path))
