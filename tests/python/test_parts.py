"""The division of a kernel's time among its calls, loops and lines, and what each waits for."""

import pytest
from msgspec.structs import replace
from rules import made_up
from support import H100, PROFILES, explained

import gpuwhy
from gpuwhy.diagnosis.parts import parts
from gpuwhy.diagnosis.score import without_counters
from gpuwhy.facts.analysis import analyse
from gpuwhy.profile.format import Code, InlinedCall, Profile
from gpuwhy.profile.types import Location

APPLICATIONS = sorted((PROFILES / "applications").glob("*.json.gz"))


def at(line):
    return Location("made_up.cu", line)


def synthetic_parts(rows, *, counters=None, callee_samples=None, **code_fields):
    """Each row is an instruction, its line, and its samples by stall reason."""
    texts, lines, stalls = zip(*rows, strict=True)
    code = Code(list(texts), list(lines), [at(line) for line in range(100)], **code_fields)
    kernel = replace(
        made_up.launched(counters=counters),
        code=0,
        parameters=[],
        counts={"executed": [1000] * len(rows)},
        samples={r: [own.get(r, 0) for own in stalls] for each in stalls for r in each},
        callee_samples=callee_samples or {},
    )
    profile = Profile("gpuwhy-profile", 1, "", "", True, kernels=[kernel], codes=[code])
    return parts(kernel, analyse(kernel, profile, made_up.CEILINGS), profile)


def costliest(diagnosis, variant=None):
    own = (kernel for kernel in diagnosis.profile.kernels if kernel.variant == variant)
    kernel = max(own, key=lambda kernel: kernel.total_seconds)
    return parts(kernel, diagnosis.analyses[kernel.id], diagnosis.profile)


def test_the_time_of_an_inlined_function_goes_to_the_line_of_the_kernel_that_calls_it():
    first, second = synthetic_parts(
        [
            (made_up.LOAD, 3, {}),
            ("FADD R4, R4, R4", 18, {"long_scoreboard": 880}),
            (made_up.STORE, 20, {"lg_throttle": 120}),
        ],
        inlined_calls=[InlinedCall(18, "seed"), InlinedCall(7, "load", caller=0)],
        inlined_from=[1, None, None],
    )
    assert (first.share, first.function, first.location) == (0.88, "seed", at(18))
    assert (first.inner_location, first.loop, first.measured) == (at(3), None, True)
    assert (first.unit, first.state) == ("global_loads", "waiting on global loads")
    assert (second.share, second.location, second.unit) == (0.12, at(20), "global_stores")


def test_a_loop_is_one_part_for_each_of_its_main_stalls():
    barrier, constant = synthetic_parts(
        [
            ("MOV R0, RZ", 4, {}),
            ("LDC R4, c[0x3][R0]", 6, {}),
            ("FADD R8, R8, R4", 7, {"short_scoreboard": 300, "wait": 100}),
            ("BAR.SYNC.DEFER_BLOCKING 0x0", 8, {}),
            ("@P0 BRA 0x10", 5, {"barrier": 600}),
        ]
    )
    assert (barrier.unit, barrier.location, barrier.loop) == ("barrier", at(8), at(5))
    assert (constant.unit, constant.location, constant.loop) == ("constant", at(6), at(5))
    assert (barrier.share, constant.share) == pytest.approx((0.7, 0.3))


def test_a_subroutine_is_counted_for_its_call():
    (part,) = synthetic_parts(
        [
            ("CALL.REL.NOINC 0x20", 9, {}),
            ("EXIT", 10, {}),
            ("FFMA R4, R4, R4, R4", None, {"wait": 500}),
            ("RET.REL.NODEC R20 0x0", None, {}),
        ],
        callees={0: "divide"},
    )
    assert (part.share, part.function, part.location) == (1, "divide", at(9))


TWO_CALLS = [
    ("CALL.ABS.NOINC R6", 19, {"wait": 100}),
    ("CALL.ABS.NOINC R8", 21, {}),
    ("EXIT", 22, {"wait": 100}),
]


def test_samples_in_other_functions_go_to_the_calls_that_lead_there():
    called = {"malloc": {"sleeping": 300}, "free": {"sleeping": 100}, "helper": {"sleeping": 400}}
    found = synthetic_parts(TWO_CALLS, callees={0: "malloc", 1: "free"}, callee_samples=called)
    assert [(part.function, part.location, part.unit) for part in found[:2]] == [
        ("malloc", at(19), "sleep"),
        ("free", at(21), "sleep"),
    ]
    assert [part.share for part in found] == pytest.approx([0.7, 0.2, 0.1])


def test_without_samples_of_a_callee_its_share_is_estimated_from_the_uncounted_instructions():
    rows = [TWO_CALLS[0], TWO_CALLS[2]]
    first = synthetic_parts(rows, counters={"instructions": 40_000})[0]
    assert (first.location, first.measured) == (at(19), False)
    assert first.share >= 0.95


@pytest.mark.parametrize(
    ("counters", "expected"),
    [
        ({"dram_percent": 84, "memory_percent": 84}, [(1, "dram", "with DRAM 84% busy")]),
        ({}, [(1, "latency", "waiting, with no unit near its limit")]),
        (
            {"stall_barrier": 3, "stall_long_scoreboard": 1},
            [
                (0.75, "barrier", "waiting at barriers"),
                (0.25, "global_loads", "waiting on global loads"),
            ],
        ),
    ],
)
def test_an_export_with_only_totals_gives_units_and_stalls_with_no_place(counters, expected):
    kernel = made_up.launched(counters={"memory_percent": 20, "compute_percent": 20} | counters)
    profile = Profile("gpuwhy-profile", 1, "", "", True, kernels=[kernel], origin="synthetic")
    found = parts(kernel, analyse(kernel, profile, made_up.CEILINGS), profile)
    assert [(part.share, part.unit, part.state) for part in found] == expected
    assert not any(part.location for part in found)


def test_a_kernel_that_was_only_timed_has_no_parts():
    kernel = made_up.launched()
    profile = Profile("gpuwhy-profile", 1, "", "", True, kernels=[kernel])
    assert parts(kernel, analyse(kernel, profile, made_up.CEILINGS), profile) == []


@pytest.mark.parametrize(
    ("variant", "unit"),
    [("distance/tiled", "fp64"), ("matmul/naive", "l1"), ("reduction/grid-stride", "dram")],
)
def test_a_recorded_kernel_is_put_down_to_its_main_loop_and_its_busy_unit(variant, unit):
    first = costliest(explained(H100), variant)[0]
    assert (first.unit, first.measured, bool(first.loop)) == (unit, True, True)
    assert first.share > 0.9


def test_emulation_finds_the_same_part_as_the_counters_and_says_that_it_is_an_estimate():
    counted = explained(PROFILES / "applications/soft_clusters.json.gz")
    emulated = gpuwhy.diagnose(without_counters(counted.profile))
    measured, estimated = costliest(counted)[0], costliest(emulated)[0]
    assert (estimated.location, estimated.unit) == (measured.location, measured.unit)
    assert "estimated" in estimated.state and "estimated" not in measured.state
    assert not estimated.measured


@pytest.mark.parametrize("path", [H100, *APPLICATIONS], ids=lambda path: path.name)
def test_the_parts_of_every_recorded_kernel_are_in_order_and_sum_to_at_most_one(path):
    diagnosis = explained(path)
    for kernel in diagnosis.profile.kernels:
        found = parts(kernel, diagnosis.analyses[kernel.id], diagnosis.profile)
        shares = [part.share for part in found]
        assert shares == sorted(shares, reverse=True)
        assert sum(shares) <= 1 + 1e-9
        assert found or not kernel.samples
