import pytest

from gpuwhy.profile.format import Parameter
from gpuwhy.rules.dead_code import detect, detect_in_binary, detect_in_totals
from rules.made_up import (
    BLOCKS,
    COPY,
    INDEX,
    STORE,
    blamed,
    compiled,
    evidence,
    kernel,
    listing,
    totals,
    uncounted,
)

EMPTY = """
    LDC R1, c[0x0][0x28]
    EXIT
    trap:
    BRA trap
    NOP
"""
SUMMARY = "the kernel writes nothing, so the compiler deleted its work"


def running(instructions, blocks=BLOCKS):
    return totals({"instructions": instructions * 8 * blocks}, grid=blocks)


@pytest.mark.parametrize("facts", [uncounted, kernel])
def test_fires_on_an_empty_kernel_that_is_given_memory(facts):
    [cause] = detect(facts(EMPTY))
    assert cause.summary == f"{SUMMARY}: this time means nothing"
    assert evidence(cause) == ["its machine code is 2 instructions, and none is a store"]
    assert blamed(cause) == {"LDC": 1}
    assert cause.after is None


@pytest.mark.parametrize(
    "sass",
    [
        pytest.param(COPY, id="a store"),
        pytest.param(listing(INDEX, f"@P0 {STORE}  # runs=0", "EXIT"), id="a store that never ran"),
        pytest.param(
            listing("CS2R R2, SR_CLOCKLO", "ISETP.GE.AND P0, PT, R2, 0x64, PT", EMPTY), id="a clock"
        ),
    ],
)
def test_stays_quiet_on_code_with(sass):
    assert not list(detect(kernel(sass)))
    assert not list(detect_in_binary(compiled(sass)))


def test_stays_quiet_on_a_warm_up_that_is_given_no_memory():
    assert not list(detect(uncounted(EMPTY, parameters=[Parameter(0, value=7)])))


def test_nearly_fires_on_one_block_whose_parameters_are_unknown():
    assert not list(detect(uncounted(EMPTY, parameters=None, grid=1)))
    [cause] = detect(uncounted(EMPTY, parameters=None, grid=2))
    assert cause.summary.startswith(SUMMARY)


def test_fires_in_totals_on_two_instructions_a_warp():
    [cause] = detect_in_totals(running(2))
    assert evidence(cause) == ["a warp runs 2 instructions, too few for a store"]


def test_stays_quiet_in_totals_when_nothing_was_counted():
    assert not list(detect_in_totals(running(0)))


def test_nearly_fires_in_totals_on_over_three_instructions_or_one_block():
    assert not list(detect_in_totals(running(3.1, blocks=2)))
    assert not list(detect_in_totals(running(3, blocks=1)))
    [cause] = detect_in_totals(running(3, blocks=2))
    assert "3 instructions" in evidence(cause)[0]


def test_fires_in_a_binary_without_speaking_of_a_time():
    [cause] = detect_in_binary(compiled(EMPTY))
    assert cause.summary == SUMMARY


def test_nearly_fires_in_a_binary_when_no_parameter_could_be_a_pointer():
    assert not list(detect_in_binary(compiled(EMPTY, parameter_sizes=(4, 7))))
    [cause] = detect_in_binary(compiled(EMPTY, parameter_sizes=(4, 8)))
    assert blamed(cause) == {"LDC": 1}
