"""The diagnosis of the profiles that were recorded on real cards."""

import random
from collections import defaultdict

import pitfalls
import pytest
from msgspec.structs import replace
from support import H100, PROFILES, explained, rules_of

import gpuwhy
from gpuwhy import rules
from gpuwhy.cli.report import only_cases
from gpuwhy.diagnosis.score import score
from gpuwhy.model.occupancy import occupancy
from gpuwhy.profile.io import without_source
from gpuwhy.profile.types import Location
from gpuwhy.record.catalogue import list_variants
from gpuwhy.rules.base import Rule

CARDS = ["h100", "h200"]


def result():
    return explained(H100).to_dict()


def findings(variant, kind="findings"):
    return [finding for finding in result()[kind] if finding["variant"] == variant]


def row(table, id):
    return next(entry for entry in result()[table] if entry["id"] == id)


@pytest.mark.parametrize(
    ("variant", "expected"),
    [
        ("reduction/modulo", {"slow-math", "thin-threads"}),
        ("reduction/strided-index", {"bank-conflicts", "thin-threads"}),
        ("reduction/sequential", {"thin-threads"}),
        ("diagonal-solve/chunked", {"uncoalesced-access"}),
        ("distance/naive", {"repeated-loads"}),
        ("distance/fp32", {"repeated-loads"}),
        ("distance/no-store", {"dead-code"}),
        ("distance/guarded-store", {"wrong-result", "repeated-loads"}),
        ("pointwise/staged-swapped", {"uncoalesced-access"}),
        ("pointwise/staged-swept", {"redundant-work", "uncoalesced-access"}),
        ("pointwise/unused-shared", {"useless-shared-memory"}),
        # One cause makes one finding, whatever its symptoms.
        ("matmul/spilled", {"local-memory"}),
        ("row-normalise/own-sum", {"redundant-work"}),
        ("gravity/debug", {"debug-build"}),
        ("oscillator/tiny-blocks", {"low-occupancy"}),
    ],
)
def test_findings(variant, expected):
    assert set(rules_of(findings(variant))) == expected


@pytest.mark.parametrize(
    "variant",
    [
        "reduction/grid-stride",
        "reduction/cub",
        "pointwise/vectorized",
        "diagonal-solve/vectorized",
        "argmin/tuned",
    ],
)
def test_a_variant_at_the_roof_is_told_to_stop(variant):
    assert not findings(variant)
    assert row("variants", variant)["bound"] == "dram"
    assert 0.9 < row("variants", variant)["roof_fraction"] <= 1


def test_the_four_flaws_of_the_swept_product_are_ranked():
    first, second = findings("pointwise/staged-swept")
    assert (first["rule"], second["rule"]) == ("redundant-work", "uncoalesced-access")
    assert "256 blocks" in first["summary"]
    assert any("bank conflicts" in item["text"] for item in second["evidence"])
    staging, unused = findings("pointwise/staged-swept", "notes")
    assert staging["rule"] == unused["rule"] == "useless-shared-memory"
    assert "1,024 bytes" in unused["summary"]
    assert "harmless" in unused["summary"]
    steps = row("kernels", first["kernel_id"])["steps"]
    assert [step["rule"] for step in steps[:2]] == ["redundant-work", "uncoalesced-access"]


@pytest.mark.parametrize(
    ("variant", "rule"),
    [
        ("pointwise/staged", "useless-shared-memory"),
        ("transpose/padded-by-four", "bank-conflicts"),
        ("stencil/double-literal", "fp64-arithmetic"),
        ("row-normalise/divided", "slow-math"),
    ],
)
def test_a_flaw_behind_another_limit_is_a_note(variant, rule):
    (note,) = findings(variant, "notes")
    assert note["rule"] == rule
    assert note["speedup"] < 1.1
    assert rule not in rules_of(findings(variant))


@pytest.mark.parametrize(
    ("variant", "rule", "text"),
    [
        ("reduction/modulo", "slow-math", "tid % (2 * stride)"),
        ("reduction/strided-index", "bank-conflicts", "partial[left]"),
        ("distance/naive", "repeated-loads", "ref[i * s.columns + x]"),
        ("gravity/powf", "slow-math", "powf("),
        ("dot/thread-atomics", "atomic-contention", "atomicAdd("),
        ("accounts/mixed", "divergence", "opening[i] < 0 ?"),
    ],
)
def test_the_blamed_line(variant, rule, text):
    (finding,) = (finding for finding in findings(variant) if finding["rule"] == rule)
    assert text in explained(H100).profile.sources[finding["file"]][finding["line"]]


def test_findings_come_in_order_each_with_a_range():
    order = [
        (not rules.invalidates_time(f["rule"]), -(f["seconds_saved"] or 0))
        for f in result()["findings"]
    ]
    assert order == sorted(order)
    for finding in result()["findings"]:
        if finding["kernel"] and not rules.invalidates_time(finding["rule"]):
            assert 1 <= finding["speedup_low"] <= finding["speedup"] <= finding["speedup_high"]


def retimed(case, seconds):
    """The diagnosis of one recorded case, in which some variants are given other times."""
    profile = only_cases(explained(H100).profile, [case])
    variants = [
        replace(v, timing=replace(v.timing, seconds=seconds[v.name])) if v.name in seconds else v
        for v in profile.variants
    ]
    return gpuwhy.diagnose(replace(profile, variants=variants)).result


@pytest.mark.parametrize(
    ("case", "winner", "ineligible"),
    [
        ("distance", "naive", "no-store"),  # Its result is wrong.
        ("distance", "tiled", "guarded-store"),  # The same.
        ("argmin", "tree", "tiny"),  # It has a size of its own.
        ("reduction", "modulo", "cub"),  # It is a library's.
    ],
)
def test_the_best_variant_is_the_fastest_of_those_that_count(case, winner, ineligible):
    (entry,) = retimed(case, {winner: 2e-6, ineligible: 1e-6}).cases
    assert entry.best == f"{case}/{winner}"


def test_a_kernel_that_no_rule_explains_is_not_given_a_cause(monkeypatch):
    monkeypatch.setitem(rules.RULES, "small-grid", Rule("small-grid", "kernel"))
    diagnosis = gpuwhy.diagnose(explained(H100).profile).to_dict()
    (kernel,) = (k for k in diagnosis["kernels"] if k["variant"] == "dot/few-blocks")
    assert not rules_of(diagnosis["findings"], variant="dot/few-blocks")
    assert kernel["bound"] == "latency"
    assert "no rule explains" in kernel["verdict"]
    assert kernel["hot_lines"][0]["share"] > 0.5


def test_names_labels_and_source_text_play_no_part():
    original = explained(H100)
    profile = gpuwhy.load_profile(H100)
    chance = random.Random(1)
    scrambled = defaultdict(lambda: f"x{chance.getrandbits(48):x}")
    for case in profile.cases:
        case.name, case.question = scrambled[case.name], ""
    for variant in profile.variants:
        old = variant.id
        variant.case, variant.name = scrambled[variant.case], scrambled[variant.name]
        variant.idea, variant.file = "", None
        variant.peer, variant.fails_check = chance.random() < 0.5, chance.random() < 0.5
        variant.flaws = [
            replace(flaw, rule=chance.choice(list(rules.RULES))) for flaw in variant.flaws
        ]
        scrambled[old] = variant.id
    for kernel in profile.kernels:
        kernel.name, kernel.variant = scrambled[kernel.name], scrambled[kernel.variant]
    for code in profile.codes:
        code.locations = [Location(scrambled[at.file], at.line) for at in code.locations]
    profile.sources = {}

    def essence(diagnosis):
        entries = diagnosis.result.findings + diagnosis.result.notes
        return [(f.rule, f.kernel_id, f.line, f.speedup, f.summary) for f in entries]

    assert essence(gpuwhy.diagnose(profile)) == essence(original)


def test_without_source_the_bounds_remain():
    diagnosis = gpuwhy.diagnose(without_source(explained(H100).profile)).to_dict()
    assert next(v for v in diagnosis["variants"] if v["id"] == "reduction/cub")["bound"] == "dram"
    assert "dead-code" in rules_of(diagnosis["not_checked"])


def test_slow_doubles_make_a_double_literal_matter():
    """Synthetic: the H100's counts, with the FP64 rate and the time of a desktop card."""
    profile = gpuwhy.load_profile(H100)
    profile.ceilings.fp64_flops = profile.ceilings.fp32_flops / 64
    (kernel,) = (k for k in profile.kernels if k.variant == "stencil/double-literal")
    kernel.counters["pipe_fp64"] += kernel.counters["pipe_xu"]  # There, conversions use that pipe.
    seconds = 64 * kernel.counters["pipe_fp64"] / profile.ceilings.fp64_flops
    kernel.typical_seconds = kernel.shape_seconds = kernel.total_seconds = seconds
    found = gpuwhy.diagnose(profile).to_dict()["findings"]
    assert rules_of(found, variant="stencil/double-literal") == ["fp64-arithmetic"]


def test_a_variants_useful_bandwidth_follows_from_its_time():
    """Whether the kernels are fast enough is for benchmarks/speed.py, which measures them anew."""
    rows = {v.id: v for v in retimed("transpose", {"naive": 0.5, "tuned": 0.125}).variants}
    read_and_written = 2 * 4 * rows["transpose/naive"].size ** 2
    assert rows["transpose/naive"].seconds == 0.5
    assert rows["transpose/naive"].bytes_per_second == 2 * read_and_written
    assert rows["transpose/tuned"].bytes_per_second == 8 * read_and_written


def test_occupancy_agrees_with_the_driver():
    profile = explained(H100).profile
    probed = [kernel for kernel in profile.kernels if kernel.counts]
    assert len(probed) >= len(profile.variants)
    assert [occupancy(k.launch, profile.card).blocks_per_sm for k in probed] == [
        k.blocks_per_sm for k in probed
    ]


def test_every_kernel_rule_has_pairs_from_two_problems(tmp_path):
    cases = defaultdict(set)
    for variant in list_variants(tmp_path):
        for flaw in variant.flaws:
            cases[flaw.rule].add(variant.case_name)
    assert set(cases) <= set(rules.RULES)
    for answer in pitfalls.answers():
        cases[answer.rule].add(answer.name)
    slowdowns = [
        r for r in rules.RULES.values() if r.subject == "kernel" and not r.invalidates_time
    ]
    assert [rule.id for rule in slowdowns if len(cases[rule.id]) < 2] == []


@pytest.mark.parametrize("card", CARDS)
def test_the_score(card):
    scored = score(explained(PROFILES / f"{card}.json.gz"))
    assert len(scored.pairs) >= 50
    assert scored.right_share >= 0.95
    assert scored.false_alarms == []
    assert scored.median_error <= 1.2
    assert scored.share_within_2x >= 0.9


def test_the_score_counts_misses_and_false_alarms():
    profile = gpuwhy.load_profile(H100)
    variants = {variant.id: variant for variant in profile.variants}
    variants["transpose/naive"].flaws[0].rule = "divergence"
    variants["transpose/tiled"].flaws = []
    scored = score(gpuwhy.diagnose(profile))
    assert not next(pair for pair in scored.pairs if pair.variant == "transpose/naive").right
    assert [(alarm.variant, alarm.rule) for alarm in scored.false_alarms] == [
        ("transpose/tiled", "bank-conflicts")
    ]
