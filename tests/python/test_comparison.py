"""What a comparison pairs, what it says, and how it is shown."""

import itertools
import json
import re
from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt
from msgspec.structs import replace
from support import EXPORTS, H100, PROFILES, assert_refused, cli, explained, needs_exports
from synthetic_runs import compared, export, kernel, only_variants, program

import gpuwhy
from gpuwhy import inputs
from gpuwhy.comparison.compare import compare
from gpuwhy.diagnosis.score import without_counters
from gpuwhy.errors import GpuwhyError
from gpuwhy.profile.format import Kernel
from gpuwhy.profile.io import save
from gpuwhy.report.comparison import markdown, page


def flawed_and_fixed(name):
    return [PROFILES / f"{name}{suffix}.json.gz" for suffix in ("", ".fixed")]


def of_fix(name):
    return compare(*map(explained, flawed_and_fixed(name)), ("old", "new"))


def of_variants(old, new):
    return compared(*(only_variants(explained(H100).profile, id) for id in (old, new)))


def paired(old, new):
    changes = compared(export(*old), export(*new)).kernels
    return [(change.old_id, change.new_id, change.guessed) for change in changes]


def test_every_recorded_repeat_of_a_kernel_is_within_the_noise():
    """A fix to an application leaves the kernels that make its data as they were."""
    repeats = [
        change
        for path in PROFILES.glob("applications/*.fixed.json.gz")
        for change in of_fix(f"applications/{path.name.split('.')[0]}").kernels
        if change.name.startswith("generate_kernel")
    ]
    assert len(repeats) >= 10
    assert {change.verdict for change in repeats} == {"same"}


def test_a_fix_is_explained_and_set_against_its_prediction():
    result = of_fix("applications/lattice_boltzmann")
    change = next(k for k in result.kernels if k.name == "stream_collide")
    assert change.speedup_low < change.speedup < change.speedup_high < 1.05 * change.speedup_low
    assert change.reason.startswith("global sectors fell from 8.0x the ideal to the ideal")
    assert change.new_bound == "dram"
    found = next(f for f in result.findings if f.kernel == "stream_collide")
    assert (found.rule, found.old, found.new) == ("uncoalesced-access", "finding", "absent")
    assert found.speedup_low < found.measured_speedup == change.speedup < found.speedup_high


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("transpose/padded", "transpose/tiled", "shared-memory passes rose from the ideal"),
        ("hashes/by-lane", "hashes/by-warp", "the lanes in use rose from 16 to 32"),
        ("small-sort/any-length", "small-sort/fixed-length", "local-memory traffic fell"),
        ("dot/thread-atomics", "dot/block-atomics", "the time that atomics need fell"),
        ("mandelbrot/bands", "mandelbrot/interleaved", "the share of the card in use rose"),
        ("gravity/double-literal", "gravity/rsqrt", "FP64 instructions fell to nothing"),
    ],
)
def test_the_reason_is_what_the_variants_differ_in(old, new, reason):
    assert of_variants(old, new).variants[0].reason.startswith(reason)


def test_another_card_is_warned_of_and_given_as_the_reason():
    cards = (explained(PROFILES / f"{card}.json.gz").profile for card in ("h100", "h200"))
    result = compared(*(only_variants(p, "reduction/cub", "hashes/by-warp") for p in cards))
    assert "the cards differ" in result.warnings[0]
    arithmetic, streaming = result.variants
    assert (arithmetic.verdict, arithmetic.reason) == ("same", None)
    assert re.match(r"the new card is 1\.4\dx better in DRAM bandwidth", streaming.reason)


def test_with_no_counters_or_code_no_reason_is_given_and_no_finding_is_said_to_be_gone():
    old, new = (explained(path).profile for path in flawed_and_fixed("examples/bank_conflicts"))
    timed_only = replace(new, codes=[], kernels=[replace(k, code=None) for k in new.kernels])
    result = compared(old, timed_only)
    assert [(k.verdict, k.reason) for k in result.kernels] == [("same", None), ("faster", None)]
    assert [(f.rule, f.new) for f in result.findings] == [("bank-conflicts", "unchecked")]
    assert result.kernels[0].spread_assumed


def test_a_reason_from_the_code_is_marked_and_names_the_cause_that_counters_do():
    def cause(reason):
        return re.split(" fell| rose", reason)[0]

    profile, derived = explained(H100).profile, 0
    for variant in (variant for variant in profile.variants if variant.flaws):
        old = only_variants(profile, variant.id)
        new = only_variants(profile, f"{variant.case}/{variant.flaws[0].fix}")
        if reason := compared(old, without_counters(new)).variants[0].reason:
            assert reason.endswith("(estimated from the machine code)")
            counted = compared(old, new).variants[0].reason.split(" and ")
            assert cause(reason) in map(cause, counted), variant.id
            derived += 1
    assert derived >= 30


@pytest.mark.parametrize(
    ("name", "rule"), [("merchant_revenue", "load-imbalance"), ("neuron_patch", "divergence")]
)
def test_what_the_data_decides_gives_no_reason_and_is_not_said_to_be_gone(name, rule):
    """The fixed programs were run without counters."""
    result = of_fix(f"applications/{name}")
    assert [k.reason for k in result.kernels if k.verdict == "faster"] == [None]
    assert [(f.rule, f.new) for f in result.findings] == [(rule, "unchecked")]


def test_an_emptied_kernel_mends_no_finding():
    result = of_variants("distance/naive", "distance/no-store")
    assert [(f.rule, f.new, f.measured_speedup) for f in result.findings] == [
        ("dead-code", "finding", None),
        ("repeated-loads", "unchecked", None),
    ]


def test_a_great_gain_that_cannot_be_checked_is_warned_of():
    result = compared(program(kernel("k", [400] * 9)), program(kernel("k", [2] * 9)))
    assert "check its result" in result.warnings[0]


def test_a_program_rule_is_set_against_the_loop():
    result = of_fix("examples/reupload")
    job = next(total for total in result.totals if total.name == "job")
    assert any(remark.startswith("bytes copied went from 12.6 GB") for remark in job.remarks)
    assert [(f.rule, f.new, f.measured_speedup) for f in result.findings] == [
        ("transfer-bound", "absent", result.loop.speedup)
    ]


def test_kernels_of_one_name_are_paired_by_shape_and_then_in_order():
    small, large = kernel("k(int)", [5], blocks=1), kernel("k(int)", [50], blocks=9)
    assert paired([small, large], [large, small]) == [("k2", "k1", False), ("k1", "k2", False)]
    assert paired([small, small], [small, small]) == [("k1", "k1", False), ("k2", "k2", False)]
    assert paired([small], [small, small]) == [("k1", "k1", True), (None, "k2", False)]


def test_a_kernel_is_known_through_other_arguments_and_guessed_through_another_name():
    old = [kernel("void scale<1>(float const*)", [50]), kernel("sum(int)", [50])]
    new = [kernel("sum_tiled(int)", [20]), kernel("void scale<4>(const float *, int)", [20])]
    assert paired(old, new) == [("k2", "k1", True), ("k1", "k2", False)]


def test_against_an_export_single_launches_are_compared():
    result = compared(program(kernel("k", [300] * 50)), export(kernel("k", [301])))
    assert result.per_launch
    assert result.kernels[0].verdict == "same"
    assert any("the new one an export" in warning for warning in result.warnings)


def test_a_kernel_with_no_duration_is_not_taken_to_be_instant():
    timed = kernel("k", [300])
    untimed = Kernel(id="", name="k", launches=1, launch=timed.launch)
    result = compared(export(timed), export(untimed))
    assert (result.kernels[0].verdict, result.kernels[0].new_seconds) == ("incomparable", None)
    assert result.gate.status == "undecided"


def test_variants_of_an_export_are_timed_by_their_kernels():
    bench = only_variants(explained(H100).profile, "reduction/sequential")
    untimed = [replace(variant, timing=None, check=None) for variant in bench.variants]
    longer = [
        replace(
            k,
            total_seconds=2 * k.total_seconds,
            launches=2 * k.launches,
            shape_seconds=2 * k.shape_seconds,
        )
        for k in bench.kernels
    ]
    listed = replace(bench, origin="synthetic", variants=untimed)
    assert compared(bench, listed).variants[0].speedup == pytest.approx(1)
    assert compared(listed, replace(listed, kernels=longer)).gate.status == "failed"


@needs_exports
def test_real_repeats_under_nsight_compute_are_within_the_noise():
    names = "basic-details.csv", "full-raw.csv", "metrics-with-program-output.csv"
    runs = [inputs.read(EXPORTS / "h100" / name) for name in names]
    for old, new in itertools.permutations(runs, 2):
        result = compared(old, new)
        assert sum(change.verdict == "same" for change in result.kernels) >= 16
        assert result.gate.status == "passed"
        assert not any("the cards differ" in warning for warning in result.warnings)


@needs_exports
def test_an_export_is_explained_from_its_totals():
    profile = inputs.read(EXPORTS / "h100/full-raw.csv")

    def between(*names):
        sides = ([k for k in profile.kernels if name in k.name] for name in names)
        return compared(*(replace(profile, kernels=kernels) for kernels in sides))

    fixed = between("tree_sum<1>", "tree_sum<2>")
    assert fixed.kernels[0].reason.startswith("shared-memory passes fell from 3.3x the ideal")
    assert (fixed.findings[0].rule, fixed.findings[0].new) == ("bank-conflicts", "absent")
    too_short = between("product_staged<1, 1>", "product_staged<0, 1>")
    assert {found.new for found in too_short.findings} == {"unchecked"}
    assert between("distance<double, 1>", "distance<double, 0>").gate.status == "failed"


def test_files_with_nothing_in_common_are_refused():
    old, new = (export(*(kernel(name, [9]) for name in names)) for names in ("ab", "cd"))
    with pytest.raises(GpuwhyError, match=r"old\.json has a, b, and new\.json has c, d"):
        compared(old, new)


class Tags(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.names, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.names.append(tag)

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize(
    "name",
    [
        "<img src=x>",
        "a|b *c* _d_",
        "`a`` [b]: c",
        "# @team https://a.b #1",
        "1. a\n- b",
        "&lt; ~~a~~",
    ],
)
def test_a_name_stays_text(name):
    def shown(name):
        old, new = (program(kernel(name, [time] * 9), name=name) for time in (100, 200))
        diagnoses = gpuwhy.diagnose(old), gpuwhy.diagnose(new)
        result = compare(*diagnoses, (name, name), 0.05)
        rendered = MarkdownIt().enable(["table", "strikethrough"]).render(markdown.render(result))
        return rendered, page.render(result, *diagnoses)

    for html, plain in zip(shown(name), shown("plain"), strict=True):
        tags, expected = ([t for t in Tags(h).names if t != "code"] for h in (html, plain))
        assert tags == expected
        assert name.split("\n")[0] in Tags(html).text
    assert not re.search("[@#]|://", re.sub("<code>.*?</code>", "", shown(name)[0]))


@pytest.mark.parametrize("order", [1, -1])
def test_the_page_has_an_arrow_whichever_way_a_kernel_moved(order):
    diagnoses = [*map(explained, flawed_and_fixed("applications/lattice_boltzmann"))][::order]
    html = page.render(compare(*diagnoses, ("old", "new")), *diagnoses)
    assert "old stream_collide" in html
    assert "new stream_collide" in html
    assert "fill: var(--faint); stroke: var(--faint)" in html  # The arrow's head.


def test_the_command_writes_each_form_and_fails_the_gate(tmp_path):
    flawed, fixed = flawed_and_fixed("applications/adapter_search")
    flags = "--fail-slower", "5%", "--json", "c.json", "--markdown", "c.md"
    done = cli("compare", fixed, flawed, *flags, cwd=tmp_path)
    assert done.returncode == 1, done.stderr
    result = json.loads((tmp_path / "c.json").read_text())
    assert (result["schema_version"], result["old"]["file"]) == (1, fixed.name)
    assert result["gate"]["status"] == "failed"
    for said in (" ".join(done.stdout.split()), (tmp_path / "c.md").read_text()):
        for part in ("17.0x slower", "passes rose from the ideal", "bank-conflicts", "gate failed"):
            assert part in said


def test_the_command_exits_with_2_only_if_a_gate_cannot_be_decided(tmp_path):
    whole = program(kernel("k", [100]))
    save(whole, tmp_path / "new.json")
    save(replace(whole, complete=False), tmp_path / "old.json")
    done = cli("compare", "old.json", "new.json", "--json", "-", cwd=tmp_path)
    assert (done.returncode, json.loads(done.stdout)["gate"]) == (0, None)
    gated = cli("compare", "old.json", "new.json", "--fail-slower=5%", cwd=tmp_path)
    assert_refused(gated, "the old run was cut short")
