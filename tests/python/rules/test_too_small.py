from pytest import approx

from gpuwhy.rules.too_small import detect, detect_against_cpu
from rules.made_up import MS, US, against_cpu, calls, evidence, launched, program


def tiny(*made, instructions=3000, launches=1, **shape):
    """Kernels of 2 us. A CPU core is taken to run 3,000 instructions in a microsecond."""
    counters = {"lane_instructions_on": instructions} if instructions else {}
    record = launched(2 * US, launches, counters, site=6, **{"grid": 1, "block": 100} | shape)
    return program(*made, launched=[record], kernels=launches * 2 * US, launch=launches * 8 * US)


def test_fires_on_a_hundred_threads_with_little_to_do():
    [cause] = detect(tiny())
    assert cause.summary == "the kernel takes 2.00 us, and at this size it can never beat the CPU"
    assert evidence(cause) == [
        "a launch and the wait for it take 10.0 us on this machine",
        "one CPU core would need under 1.00 us for the work of its 100 threads",
    ]
    assert (cause.saved, cause.out_of) == approx((9 * US, 10 * US))
    assert (cause.site, cause.is_inherent, cause.note_only) == (6, True, False)
    assert "launch-overhead" in cause.supersedes


def test_fires_only_as_a_note_on_a_long_loop_over_resident_data():
    [short], [long] = detect(tiny(launches=99)), detect(tiny(launches=100))
    assert (short.note_only, long.note_only, long.supersedes) == (False, True, ())


def test_fires_on_a_long_loop_if_a_quarter_of_its_launches_bring_their_own_data():
    [fewer] = detect(tiny(calls("copy_to_device", 24), launches=100))
    [quarter] = detect(tiny(calls("copy_to_device", 25), launches=100))
    assert (fewer.note_only, quarter.note_only) == (True, False)


def test_stays_quiet_when_another_kernel_has_real_work():
    assert not list(detect(program(launched=[launched(2 * US, grid=1), launched(1 * MS)])))


def test_stays_quiet_when_a_kernels_threads_are_unknown():
    assert not list(detect(tiny(grid=0)))


def test_nearly_fires_when_the_cpu_needs_longer_than_a_launch_and_its_wait():
    assert not list(detect(tiny(instructions=30_300)))
    [cause] = detect(tiny(instructions=29_700))
    assert cause.saved == approx(0.1 * US)


def test_nearly_fires_in_a_long_loop_when_the_cpu_needs_longer_than_a_graphs_node():
    assert not list(detect(tiny(instructions=6030, launches=100)))
    [cause] = detect(tiny(instructions=5970, launches=100))
    assert "under 1.99 us" in evidence(cause)[1]


def test_nearly_fires_on_instructions_that_are_estimated_from_the_time():
    assert not list(detect(tiny(instructions=None, block=485)))
    [cause] = detect(tiny(instructions=None, block=475))
    assert "under 9.90 us" in evidence(cause)[1]


def test_fires_in_the_bench_when_the_cpu_is_done_before_a_launch():
    [cause] = detect_against_cpu(against_cpu(3 * US, wins_from="20,000 elements"))
    assert cause.summary.startswith("the CPU needs 3.00 us for the whole job")
    assert evidence(cause) == ["launch to result takes 12.0 us, of which the kernel takes 2.00 us"]
    assert cause.fix.text.endswith("the GPU wins from 20,000 elements")


def test_stays_quiet_in_the_bench_when_the_kernel_was_not_timed():
    assert not list(detect_against_cpu(against_cpu(3 * US, kernel=None)))


def test_nearly_fires_in_the_bench_when_a_faster_kernel_could_win():
    assert not list(detect_against_cpu(against_cpu(10.1 * US)))
    [cause] = detect_against_cpu(against_cpu(9.9 * US))
    assert cause.fix.text == "do this on the CPU, or give each launch more work"
