import pytest
from pytest import approx

from gpuwhy.rules.divergence import detect, detect_in_totals
from rules.made_up import (
    MS,
    UNTIL_IT_CONVERGES,
    WARPS,
    blamed,
    elementwise,
    evidence,
    kernel,
    ragged_loop,
    totals,
    work,
)


def branching(runs, lanes=16):
    """Only these lanes of each warp do the work. Twelve instructions are around it."""
    return kernel(
        elementwise(f"""
            FSETP.GEU.AND P0, PT, R4, RZ, PT
            @P0 BRA done   # on={32 - lanes}
            {work(runs)} lanes={lanes}
            done:
        """)
    )


def with_lanes(lanes, **shape):
    counters = {"instructions": 1e7, "lane_instructions": lanes * 1e7, "issue_percent": 20}
    return totals(counters, **shape)


def test_fires_when_half_of_the_lanes_skip_the_work():
    [cause] = detect(branching(88))
    assert (
        cause.summary
        == "lanes of a warp take different paths, which wastes 44% of the instructions"
    )
    assert evidence(cause) == ["on average 17.9 of 32 lanes are active"]
    assert blamed(cause) == {"BRA": 44 * WARPS}
    assert cause.after.instructions == approx((100 - 0.92 * 44) * WARPS)


def test_stays_quiet_when_whole_warps_branch_together():
    assert not list(detect(branching(88, lanes=32)))


def test_stays_quiet_on_blocks_too_small_to_fill_a_warp():
    assert not list(detect(kernel(elementwise(work(90)), block=8)))
    assert not list(detect_in_totals(with_lanes(8, block=8)))


def test_stays_quiet_on_a_loop_whose_lengths_are_known_beforehand():
    assert not list(detect(kernel(ragged_loop(iterations=20, lanes=8))))


def test_nearly_fires_when_under_a_quarter_of_the_instructions_are_wasted():
    assert not list(detect(branching(11.8)))
    [cause] = detect(branching(12))
    assert "wastes 25%" in cause.summary


def test_fires_on_a_loop_that_ends_when_the_data_says_so():
    [cause] = detect(kernel(ragged_loop(iterations=20, lanes=8, test=UNTIL_IT_CONVERGES)))
    assert blamed(cause) == {"BRA": approx(0.75 * 80 * WARPS)}


def test_fires_in_totals_on_idle_lanes():
    [cause] = detect_in_totals(with_lanes(8))
    assert cause.summary.endswith("wastes 75% of the instructions")
    assert evidence(cause) == ["on average 8.0 of 32 lanes are active"]
    assert cause.after.busy["issue"] == approx(0.25 * 0.2 * MS)


def test_nearly_fires_in_totals_with_over_seven_lanes_in_ten_active():
    assert not list(detect_in_totals(with_lanes(22.5)))
    [cause] = detect_in_totals(with_lanes(22.3))
    assert "wastes 30%" in cause.summary


def test_branches_that_only_choose_a_value_are_not_told_to_sort():
    choosing = elementwise("""
        FSETP.GEU.AND P0, PT, R4, RZ, PT
        @P0 BRA done        # on=16
        MOV R4, 0x3f800000  # runs=88 lanes=16
        done:
    """)
    [short], [long] = detect(kernel(choosing)), detect(branching(88))
    assert ("look-up table" in short.fix.text, "sort" in long.fix.text) == (True, True)


def test_a_branch_on_the_threads_index_is_not_told_to_sort_the_data():
    by_index = elementwise(f"""
        S2R R20, SR_TID.X
        ISETP.GE.AND P0, PT, R20, 0x8, PT
        @P0 BRA done   # on=24
        {work(88)} lanes=8
        done:
    """)
    [cause] = detect(kernel(by_index))
    assert cause.fix.text.startswith("the branches go by the threads' indices")


@pytest.mark.parametrize(("index", "is_note"), [("R4", True), ("R20", False)])
def test_lanes_that_follow_links_are_not_told_to_sort(index, is_note):
    """Each step loads from the place that the last step loaded, or else from the next place."""
    counts = "# runs=40 lanes=6"
    search = f"""
        MOV R20, RZ
        again:
        IMAD.WIDE R8, {index}, 0x4, R2      {counts}
        LDG.E R4, desc[UR4][R8.64]          {counts}
        IADD3 R20, R20, 0x1, RZ             {counts}
        ISETP.NE.AND P0, PT, R4, RZ, PT     {counts}
        @P0 BRA again                       {counts} on=5.2
    """
    [cause] = detect(kernel(elementwise(search)))
    assert cause.note_only == is_note
    assert (cause.after is None) == is_note


def test_lanes_that_iterate_until_they_converge_are_not_told_to_sort():
    [cause] = detect(kernel(ragged_loop(40, 8, UNTIL_IT_CONVERGES)))
    assert cause.fix.text.startswith("each lane iterates until its own values pass a test")
