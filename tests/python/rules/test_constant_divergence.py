from pytest import approx

from gpuwhy.rules.constant_divergence import detect
from rules.made_up import WARPS, blamed, elementwise, kernel


def causes(index="R4", passes=32, **shape):
    """Ten look-ups, by the loaded value unless another register is the index."""
    sass = elementwise(f"LDC R8, c[0x3][{index}]  # runs=10")
    return list(detect(kernel(sass, counters={"pipe_adu": (4 + 10 * passes) * WARPS}, **shape)))


def test_fires_on_a_table_that_each_lane_indexes_by_its_data():
    [cause] = causes()
    assert cause.summary.startswith("a warp's load from constant memory takes about 32 passes")
    assert blamed(cause) == {"LDC": 10 * WARPS}
    assert (cause.after.adu, cause.after.shared_wavefronts) == approx((4 * WARPS, 35 * WARPS))


def test_fires_on_an_index_from_the_thread_which_shared_memory_serves_in_one_pass():
    [cause] = causes("R0")
    assert cause.after.shared_wavefronts == 10 * WARPS


def test_nearly_fires_when_the_lanes_mostly_agree():
    assert causes(passes=2)
    assert not causes(passes=1.9)


def test_stays_quiet_on_an_index_that_is_the_same_in_a_warp():
    by_row = elementwise("S2R R9, SR_TID.Y", "LDC R8, c[0x3][R9]  # runs=10")
    counters = {"pipe_adu": 100 * WARPS}
    assert not list(detect(kernel(by_row, counters=counters, block=(32, 8, 1))))
    assert list(detect(kernel(by_row, counters=counters, block=(4, 64, 1))))
