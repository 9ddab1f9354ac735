"""The bench against the CPU: the real baselines, recorded sweeps, and SYNTHETIC samples."""

import re

import pytest
from msgspec.structs import replace
from rich.console import Console
from support import H100, explained, rules_of

import gpuwhy
from gpuwhy.cli import bench
from gpuwhy.cli.report import only_cases
from gpuwhy.cpu.bench.wording import without_baseline_times
from gpuwhy.profile import io
from gpuwhy.profile.cases import Cpu, EndToEnd, SweepSample
from gpuwhy.record import catalogue, journal, native
from gpuwhy.report import html, terminal

SYNTHETIC_CPU = Cpu("a synthetic <CPU>", "AVX2", 16, 1e11, 1e11, 2e12, 1e12, 5e11)
SIZES = [*(100 * 4**i for i in range(11)), 2**28]


def synthetic_sample(size, cpu_pace=1.2e-10, **changes):
    """The kernel takes 2 us and 4 ps an element, a launch 8 us, and a pageable copy 1.2 ns."""
    kernel = 2e-6 + 4e-12 * size
    run = kernel + 8e-6
    pageable = EndToEnd(5e-6 + 8e-10 * size, run, 5e-6 + 4e-10 * size)
    sample = SweepSample(
        size, 12 * size, size, 12 * size, 8 * cpu_pace * size, cpu_pace * size, 16, kernel, run,
        EndToEnd(5e-6 + 1.6e-10 * size, run, 5e-6 + 8e-11 * size), pageable,
        0.3 + pageable.seconds if size in (100, 2**28) else None,
    )  # fmt: skip
    return replace(sample, **changes)


def synthetic_comparison(samples, variant="diagonal-solve/vectorized"):
    """A recorded case, with synthetic samples for one variant in place of its own."""
    profile = only_cases(explained(H100).profile, [variant.partition("/")[0]])
    variants = [replace(v, sweep=samples if v.id == variant else []) for v in profile.variants]
    return gpuwhy.diagnose(replace(profile, variants=variants, cpu=SYNTHETIC_CPU))


def case_of(sizes=SIZES, **changes):
    return synthetic_comparison([synthetic_sample(size, **changes) for size in sizes]).result.cases[
        0
    ]


@pytest.mark.parametrize(
    ("sizes", "cases"),
    [
        ("67", []),
        # Large enough to be written past the caches of most CPUs.
        ("7000003", ["diagonal-solve"]),
        ("2603", ["stencil", "transpose"]),
    ],
)
def test_every_baseline_agrees_with_its_reference(tmp_path, sizes, cases):
    variants = catalogue.select(catalogue.list_variants(tmp_path), cases)
    log = journal.Journal(tmp_path / "cpu.jsonl")
    arguments = ["--sizes", sizes, catalogue.benchmark_filter([variant.id for variant in variants])]
    threads = {"OMP_NUM_THREADS": "3", "OMP_WAIT_POLICY": "passive"}
    status = native.run_bench("cpu", log, arguments, environment=threads)
    assert (status, log.all(journal.WrongResult)) == (0, [])
    timed = {
        sample.scope.partition("/")[0]
        for sample in log.all(journal.SweepSample)
        if sample.plain and sample.good
    }
    assert timed == {variant.case_name for variant in variants}


def test_the_recorded_comparisons_say_why_argmin_and_the_diagonal_solve_lose():
    result = explained(H100).to_dict()
    assert rules_of(result["findings"], variant="argmin/tiny") == ["too-small"]
    assert rules_of(result["findings"], case="diagonal-solve", variant=None) == ["transfer-bound"]
    for case in result["cases"]:
        statuses = {even["status"] for even in case["break_even"].values()}
        assert statuses <= {"at", "never"}, case["name"]


def test_a_profile_with_no_cpu_comparison_has_no_break_even():
    (case,) = synthetic_comparison([]).result.cases
    assert (case.break_even.resident.status, case.comparisons) == ("unknown", [])


def test_copies_that_make_the_gpu_lose_are_the_cases_finding_and_come_last():
    result = synthetic_comparison([synthetic_sample(size) for size in SIZES]).result
    recorded = synthetic_comparison([]).result.findings
    assert recorded
    assert result.findings[:-1] == recorded
    assert (result.findings[-1].rule, result.findings[-1].variant) == ("transfer-bound", None)
    sizes, (compared,) = result.cases[0].break_even, result.cases[0].comparisons
    assert sizes.resident.size == pytest.approx(10e-6 / (1.2e-10 - 4e-12), rel=0.05)
    assert {sizes.with_copies.status, sizes.with_pinned_copies.status, sizes.first_call.status} == {
        "never"
    }
    assert compared.passes_to_repay == 11  # 1200 / (120 - 4) is 10.3.
    assert "keep the data on the card for 11 passes, or stay on the CPU" in compared.verdict


def test_pinning_is_advised_where_it_would_win():
    case = case_of(cpu_pace=5e-10)
    assert "pin the host's memory" in case.comparisons[0].verdict
    assert case.break_even.with_pinned_copies.size == pytest.approx(20e-6 / 2.56e-10, rel=0.1)


def test_pinning_is_not_advised_for_a_tie():
    assert "stay on the CPU" in case_of(cpu_pace=2.5e-10).comparisons[0].verdict


def test_sizes_at_which_either_may_win_are_named():
    """The speed-up is 1.5x at 20 us / (1.5 * 400 - 244) ps, and at 1.5 * 20 us / (400 - 366) ps."""
    slow = case_of(cpu_pace=4e-10).break_even
    low, high = re.search(r"from (\S+) to (\S+) they are", slow.with_pinned_copies.reason).groups()
    assert int(low.replace(",", "")) == pytest.approx(20e-6 / 356e-12, rel=0.15)
    assert int(high.replace(",", "")) == pytest.approx(30e-6 / 34e-12, rel=0.3)
    assert "either may win" not in slow.resident.reason


def test_a_kernel_that_is_slow_for_the_least_data_is_not_blamed_on_its_launch():
    samples = [synthetic_sample(size) for size in SIZES]
    assert (
        "a launch and the wait"
        in synthetic_comparison(samples).result.cases[0].break_even.resident.reason
    )
    samples = [replace(sample, kernel=sample.resident - 1e-6) for sample in samples]
    assert (
        "the least data" in synthetic_comparison(samples).result.cases[0].break_even.resident.reason
    )


def test_a_gpu_that_wins_with_its_copies_has_no_finding():
    result = synthetic_comparison([synthetic_sample(size, 5e-9) for size in SIZES]).result
    assert "transfer-bound" not in [finding.rule for finding in result.findings]
    assert "the GPU wins by 4.2x" in result.cases[0].comparisons[0].verdict


def test_the_verdict_counts_the_calls_that_repay_start_up():
    """A first call takes 577 ms more than a later one, and each call gains 79 ms on the CPU."""
    assert "fewer than 8 calls" in case_of(cpu_pace=1.5e-9, first_call=0.9).comparisons[0].verdict


def test_a_plain_loop_that_was_skipped_is_quoted_at_its_own_size():
    samples = [synthetic_sample(1000), synthetic_sample(2**28, plain=None)]
    (compared,) = synthetic_comparison(samples).result.cases[0].comparisons
    assert compared.verdict.endswith("not run at this size, but takes 0.96 us at 1,000 elements.")
    assert without_baseline_times(compared).endswith("or stay on the CPU.")


def test_a_break_even_beyond_the_sweep_is_marked_as_estimated():
    even = case_of(SIZES[:8], cpu_pace=5e-9).break_even.first_call
    assert (even.status, even.measured) == ("at", False)
    assert even.size == pytest.approx(0.3 / (5e-9 - 1.204e-9), rel=0.1)


def test_a_cpu_that_wins_only_from_its_caches_does_not_win_for_ever():
    samples = [
        synthetic_sample(size, 1e-11, pinned=EndToEnd(size * 2e-11, 1e-6, 1e-9))
        for size in SIZES[:7]
    ]
    assert (
        synthetic_comparison(samples).result.cases[0].break_even.with_pinned_copies.status == "at"
    )


@pytest.mark.parametrize("sizes", [[100, 400], [10**7, 10**8], [10**4]])
def test_sizes_that_cannot_tell_give_unknown(sizes):
    even = case_of(sizes).break_even.resident
    assert (even.status, even.size) == ("unknown", None)
    assert even.reason


def test_one_lucky_size_is_no_break_even():
    samples = [synthetic_sample(size, 1e-6 if size == 400 else 1.2e-10) for size in SIZES]
    assert synthetic_comparison(samples).result.cases[0].break_even.resident.size > 50_000


@pytest.mark.parametrize(("cpu_pace", "rules"), [(7e-8, ["too-small"]), (9e-8, [])])
def test_too_small_means_that_the_launch_alone_loses(cpu_pace, rules):
    result = synthetic_comparison([synthetic_sample(100, cpu_pace)], "argmin/tiny").result
    assert [f.rule for f in result.findings if f.variant == "argmin/tiny"] == rules


def test_the_verdict_says_what_it_rests_on():
    plain = case_of(good=None)
    assert plain.break_even.resident.cpu_baseline == "plain"
    assert "plain loop alone" in plain.comparisons[0].verdict
    assert "a good one might take 32.2 ms" in plain.comparisons[0].verdict
    alone = case_of(good=None, plain=None)
    assert (alone.comparisons, alone.break_even.resident.reason) == (
        [],
        "the case has no CPU baseline",
    )


@pytest.mark.parametrize(("availability", "warned"), [(0.5, True), (0.95, False)])
def test_a_busy_host_is_warned_of(availability, warned):
    profile = synthetic_comparison([synthetic_sample(100)]).profile
    profile.cpu = replace(SYNTHETIC_CPU, availability=availability)
    assert any("host busy" in said for said in gpuwhy.diagnose(profile).result.warnings) == warned


@pytest.mark.parametrize(("flops", "warned"), [(2e10, True), (1e12, False)])
def test_a_cpu_side_that_was_compiled_badly_is_warned_of(flops, warned):
    profile = synthetic_comparison([synthetic_sample(100)]).profile
    profile.cpu = replace(SYNTHETIC_CPU, fp32_flops=flops)
    assert any("poor code" in said for said in gpuwhy.diagnose(profile).result.warnings) == warned


def test_a_wrong_variant_is_not_compared():
    result = synthetic_comparison(
        [synthetic_sample(size) for size in SIZES], "distance/no-store"
    ).result
    assert (result.cases[0].comparisons, result.cases[0].break_even.resident.status) == (
        [],
        "unknown",
    )


@pytest.mark.parametrize(
    ("absent", "pictures"),
    [((), 4), (("kernel", "pinned", "first_call", "good"), 4), (("good", "plain"), 3)],
)
def test_the_report_and_the_terminal_show_what_there_is(absent, pictures):
    diagnosis = synthetic_comparison(
        [synthetic_sample(size, **dict.fromkeys(absent)) for size in SIZES]
    )
    page, console = html.render(diagnosis), Console(width=1000, record=True)
    terminal.print_verdict(diagnosis, console)
    assert page.count("<svg") == pictures
    assert "a synthetic &lt;CPU&gt;" in page
    assert "<CPU>" not in page
    assert diagnosis.result.cases[0].break_even.resident.reason in console.export_text()


def test_samples_out_of_order_are_refused(tmp_path):
    profile = synthetic_comparison([synthetic_sample(100)]).profile
    next(variant for variant in profile.variants if variant.sweep).sweep *= 2
    io.save(profile, tmp_path / "synthetic.json")
    with pytest.raises(gpuwhy.GpuwhyError, match="not in order"):
        gpuwhy.load_profile(tmp_path / "synthetic.json")


def test_sizes_are_read_as_people_type_them():
    typed = ["1e3,2^11, 10M", "1,000,000 1,048,576", "100,4Ki"]
    assert bench.parse_sizes(typed) == [100, 1000, 2048, 4096, 10**6, 2**20, 10**7]


@pytest.mark.parametrize("text", ["128,256,512", "1e3,1,048,576", "", "5,,6", "0", "many"])
def test_doubtful_sizes_are_refused(text):
    with pytest.raises(gpuwhy.GpuwhyError):
        bench.parse_sizes([text])


@pytest.mark.parametrize(
    ("words", "asked", "compares"),
    [([], None, False), ([], True, True), (["dot"], None, True), (["a.cu"], False, False)],
)
def test_the_cpu_comparison_is_run_when_a_case_is_named(words, asked, compares):
    assert bench.options(words, None, True, False, asked, []).compare_with_cpu == compares
