"""When `compare --fail-slower` fails."""

from random import Random

import pytest
from msgspec.structs import replace
from support import H100, PROFILES, explained
from synthetic_runs import compared, export, kernel, noisy_run, only_variants, program

from gpuwhy.cli.compare import parse_limit
from gpuwhy.errors import GpuwhyError
from gpuwhy.profile.cases import Check
from gpuwhy.profile.format import Missing

MAIN = kernel("solve", [300] * 50)
FILL = kernel("fill", [50])
BOTH = "transpose/tiled", "transpose/padded"


def gate(old, new):
    return compared(old, new).gate


def example(name):
    return explained(PROFILES / f"examples/{name}.json.gz").profile


def bench(*ids, **changes):
    """The last variant is altered."""
    profile = only_variants(explained(H100).profile, *ids)
    variants = [replace(v, **changes) if v.id == ids[-1] else v for v in profile.variants]
    return replace(profile, variants=variants)


@pytest.mark.parametrize("spread", [True, False])
@pytest.mark.parametrize(("slowdown", "status"), [(1, "passed"), (1.1, "failed")])
def test_synthetic_repeats_never_fail_and_a_tenth_slower_always_does(slowdown, status, spread):
    random = Random(7)
    for _ in range(100):
        decided = gate(noisy_run(random, 1, spread), noisy_run(random, slowdown, spread))
        assert decided.status == status, decided


@pytest.mark.parametrize(("factor", "status"), [(1.04, "passed"), (1.1, "failed")])
def test_a_single_launch_and_a_variant_are_enough(factor, status):
    assert gate(export(kernel("k", [50])), export(kernel("k", [50 * factor]))).status == status
    old = bench("transpose/padded")
    timing = old.variants[0].timing
    new = bench("transpose/padded", timing=replace(timing, seconds=factor * timing.seconds))
    assert gate(old, new).status == status


def test_more_launches_are_a_slowdown():
    assert gate(program(MAIN), program(kernel("solve", [300] * 55))).status == "failed"


def test_one_kernel_fails_although_another_hides_it_in_the_total():
    old = program(MAIN, kernel("other", [300] * 50))
    new = program(kernel("solve", [330] * 50), kernel("other", [200] * 50))
    assert [reason[:19] for reason in gate(old, new).reasons] == ["solve: 10.0% slower"]


@pytest.mark.parametrize("kind", [program, export])
def test_many_small_kernels_fail_together(kind):
    old, new = (kind(*(kernel(f"k{n}", [time] * 5) for n in range(50))) for time in (100, 110))
    assert [reason[:18] for reason in gate(old, new).reasons] == ["the kernels: 10.0%"]


@pytest.mark.parametrize(
    ("old", "new", "caveat"),
    [
        ((MAIN, FILL), (MAIN, kernel("fill", [100])), "holds only 0.7%"),
        ((MAIN,), (kernel("solve", [300] * 49 + [5000]),), "within the noise"),
        ((kernel("tiny", [1.25] * 99),), (kernel("tiny", [1.37] * 99),), "within the noise"),
        ((kernel("tiny", [1.25] * 99),), (kernel("tiny", [1.26] * 99),), "could hide"),
        ((MAIN, kernel("add", [200] * 50)), (kernel("solve", [350] * 50),), "rearranged"),
    ],
)
def test_what_is_let_through_is_named(old, new, caveat):
    decided = gate(program(*old), program(*new))
    assert decided.status == "passed"
    assert caveat in decided.caveats[0]


def test_a_stall_is_let_through_in_a_kernel_of_several_shapes_too():
    def shapes(times):
        largest = kernel("solve", times)
        return replace(largest, launches=100, total_seconds=largest.total_seconds + 1e-3)

    old = program(shapes([300] * 50))
    assert gate(old, program(shapes([300] * 49 + [5000]))).status == "passed"
    assert gate(old, program(shapes([330] * 50))).status == "failed"


def test_kernels_may_take_longer_once_they_overlap():
    new = program(kernel("solve", [400] * 50), overlap=2)
    assert gate(program(MAIN), new).status == "passed"
    assert gate(new, program(MAIN)).status == "failed"


def test_host_time_fails_only_with_a_count_to_bear_it_out():
    old = program(MAIN, copies=1, copy_to_device=0.001)
    busy_host = gate(old, program(MAIN, copies=1, copy_to_device=0.1))
    assert busy_host.status == "passed"
    assert "host time alone" in busy_host.caveats[0]
    assert gate(old, program(MAIN, copies=100, copy_to_device=0.1)).status == "failed"


def test_a_quieter_host_excuses_no_kernel():
    old = program(MAIN, host_recurring=0.5)
    assert gate(old, program(kernel("solve", [330] * 50))).status == "failed"


@pytest.mark.parametrize(
    "name",
    ["bank_conflicts", "many_launches", "pageable_stream", "raw_kernel_stride", "round_trip"],
)
def test_a_recorded_fix_passes_and_undoing_it_fails(name):
    flawed, fixed = example(name), example(f"{name}.fixed")
    assert gate(flawed, fixed).status == "passed"
    assert gate(fixed, flawed).status == "failed"


def test_a_refused_launch_is_no_win():
    flawed, fixed = example("unchecked_launch"), example("unchecked_launch.fixed")
    assert gate(fixed, flawed).reasons == ["a launch failed in the new run"]
    assert gate(flawed, fixed).status == "undecided"


@pytest.mark.parametrize(
    "changes",
    [
        {"check": Check([1], "element 3 is wrong")},
        {"check": Check([1], "element 3 is wrong"), "fails_check": True},
        {"failure": "the kernel faulted", "timing": None, "check": None},
    ],
)
def test_a_result_that_became_wrong_fails(changes):
    ids = "transpose/tiled", "transpose/padded"
    result = compared(bench(*ids), bench(*ids, **changes))
    assert result.gate.status == "failed"
    assert [v.name for v in result.variants if v.speedup is None] == ["transpose/padded"]


def test_an_emptied_kernel_fails():
    def alone(id):
        profile = bench(id)
        kernels = [replace(k, variant=None, name="distance") for k in profile.kernels]
        return replace(program(*kernels), codes=profile.codes)

    result = compared(alone("distance/naive"), alone("distance/no-store"))
    assert result.kernels[0].verdict == "incomparable"
    assert result.gate.reasons[0].startswith("distance: dead-code")


def test_variants_that_are_meant_to_be_wrong_do_not_fail():
    both = bench("distance/naive", "distance/no-store")
    for old in (both, bench("distance/naive")):
        decided = gate(old, both)
        assert (decided.status, decided.caveats) == ("passed", [])


def test_a_run_that_ended_badly_never_passes():
    whole = program(MAIN)
    for bad in (
        replace(whole, complete=False),
        replace(whole, program=replace(whole.program, status=3)),
    ):
        assert gate(whole, bad).status == "failed"
        assert gate(bad, whole).status == "undecided"


@pytest.mark.parametrize(
    "sides",
    [
        lambda: (program(MAIN), program()),
        lambda: (program(MAIN), program(kernel("unrelated", [10]), name="another")),
        lambda: (program(FILL, MAIN), program(FILL, kernel("other", [9000]), name="another")),
        lambda: (export(kernel("a", [10])), export(kernel("a", [10]), MAIN)),
        lambda: (bench("transpose/padded"), bench("transpose/padded", size=64)),
    ],
)
def test_with_too_little_to_compare_it_never_passes(sides):
    assert gate(*sides()).status == "undecided"


@pytest.mark.parametrize(
    "new",
    [
        lambda: bench("transpose/tiled"),
        lambda: bench(*BOTH, timing=None, check=None, unavailable="it needs another card"),
    ],
)
def test_a_variant_that_lost_its_time_leaves_the_gate_undecided(new):
    decided = gate(bench(*BOTH), new())
    assert decided.status == "undecided"
    assert decided.reasons == ["the new run has no time for transpose/padded"]


def test_a_case_that_was_not_run_is_named():
    decided = gate(bench(*BOTH, "reduction/cub"), bench(*BOTH))
    assert (decided.status, decided.caveats) == ("passed", ["not judged: reduction/cub"])


def test_a_listed_variant_is_not_faster_for_lacking_a_kernel():
    old = replace(bench("reduction/cub"), origin="synthetic")
    new = replace(old, kernels=[min(old.kernels, key=lambda each: each.total_seconds)])
    assert gate(old, old).status == "passed"
    assert gate(old, new).status == "undecided"


OTHER = kernel("other", [100] * 50)
SMALL = [kernel(f"k{n}", [200]) for n in range(5)]


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ((MAIN, OTHER), (MAIN,), "no time for other (25.0% of the old"),
        ((MAIN, *SMALL), (MAIN,), "and 2 more (6.3% of the old"),
        (
            (MAIN, OTHER),
            (MAIN, replace(OTHER, typical_seconds=0, total_seconds=0)),
            "no time for other",
        ),
        ((MAIN,), (kernel("solve", [10], blocks=8),), "fewer launches, and another shape"),
        ((MAIN, OTHER), (MAIN, kernel("renamed", [200] * 50)), "slower than other"),
    ],
)
def test_an_export_that_lacks_the_old_work_never_passes(old, new, reason):
    decided = gate(export(*old), export(*new))
    assert decided.status == "undecided"
    assert reason in decided.reasons[0]


@pytest.mark.parametrize(
    ("kind", "old", "new", "caveat"),
    [
        (program, (MAIN, OTHER), (MAIN,), "never launches other (25.0%"),
        (program, (MAIN, OTHER), (kernel("fused", [320] * 50),), "never launches solve, other"),
        (program, (MAIN,), (kernel("renamed", [300] * 50),), "solve is gone"),
        (export, (MAIN, OTHER), (MAIN, kernel("renamed", [100] * 50)), "other is gone"),
        (export, (MAIN, FILL), (MAIN,), "no time for fill (0.3%"),
        (export, (MAIN,), (kernel("solve", [300] * 5),), "fewer launches of solve"),
    ],
)
def test_a_kernel_that_is_gone_never_passes_in_silence(kind, old, new, caveat):
    decided = gate(kind(*old), kind(*new))
    assert decided.status == "passed"
    assert caveat in decided.caveats[-1]


def test_a_fusion_that_is_slower_fails_by_the_total():
    assert gate(program(MAIN, OTHER), program(kernel("fused", [500] * 50))).status == "failed"


def test_a_trace_that_lost_launches_never_passes():
    lossy = replace(program(MAIN), missing=[Missing("trace", "CUPTI lost 9 records")])
    assert gate(program(MAIN), lossy).status == gate(lossy, program(MAIN)).status == "undecided"


def test_the_limit_is_a_percentage():
    assert [parse_limit(text) for text in ("5%", "5", " 0.5 %", "0")] == [0.05, 0.05, 0.005, 0]
    for text in ("0.05", "-5%", "nan", "five", ""):
        with pytest.raises(GpuwhyError, match="such as 5%"):
            parse_limit(text)
