from pytest import approx

from gpuwhy.model.occupancy import filled
from gpuwhy.rules.tail_wave import detect
from rules.made_up import elementwise, kernel, work


def causes(blocks, *body, balance=None, **counters):
    """Equal blocks of 1,024 threads on 100 multiprocessors."""
    counters["active_cycles_mean"] = 1e6 * (balance or filled(blocks / 100))
    sass = elementwise(work(40_000), *body)
    return list(detect(kernel(sass, grid=blocks, block=1024, counters=counters)))


def test_fires_with_the_launch_that_fills_the_card():
    [cause] = causes(104)
    assert (
        cause.summary
        == "104 blocks on 100 multiprocessors leave a last round that uses only 4 of them"
    )
    assert cause.fix.text == "launch 832 blocks of 128 threads"
    assert cause.after.balance == approx(832 / 900)


def test_fires_on_tiles_with_no_promise_that_another_block_size_will_do():
    [cause] = causes(104, "BAR.SYNC 0x0")
    assert cause.fix.text.endswith("among exactly 100")
    assert not causes(140, "BAR.SYNC 0x0")


def test_nearly_fires_on_a_last_round_that_is_mostly_full():
    assert causes(158)
    assert not causes(162)


def test_stays_quiet_when_the_blocks_are_not_equal():
    assert not causes(104, balance=0.9)
    assert not causes(104, balance=0.2)


def test_stays_quiet_on_too_few_blocks_and_at_the_limit_of_dram():
    assert not causes(50, balance=0.5)
    assert not causes(104, dram_read_bytes=9e8)
