"""The limits on a fix's gain that hold for every rule, on made-up facts."""

import math

from pytest import approx

from gpuwhy.diagnosis.gains import Predictor
from gpuwhy.rules import divergence, repeated_loads, uncoalesced_access
from gpuwhy.rules.base import Fix, KernelCause
from rules.made_up import (
    INDEX,
    LOAD,
    MS,
    STORE,
    WARPS,
    analysed,
    elementwise,
    kernel,
    listing,
    totals,
)


def predictor(facts):
    return Predictor(analysed(facts), facts.model)


def prediction(rule, facts):
    [cause] = rule.detect(facts)
    return predictor(facts).predict(cause)


def of_fix(facts, after):
    return predictor(facts).predict(KernelCause("made up", [], Fix(""), after=after))


def reloading(*more, **counters):
    """Loads that keep the L1 a tenth busy, and are most of the instructions."""
    sass = listing(INDEX, f"{LOAD}  # runs=100", *more, STORE, "EXIT")
    in_caches = {"l2_read_sectors": 4 * WARPS, "l2_read_requests": WARPS, "dram_read_bytes": 0}
    return kernel(sass, counters=in_caches | counters)


def test_a_gain_is_no_more_than_the_samples_of_its_instructions_and_the_waits_for_them():
    def gain(*sampled):
        return prediction(repeated_loads, reloading(*sampled)).gain

    held = gain("FADD R4, R4, R4  # LONG_SCOREBOARD=200", "FMUL R4, R4, R4  # WAIT=800")
    assert held.speedup == approx(1 / 0.8)
    assert 1 < held.low < held.speedup < held.high < 1.4
    too_few = gain("FADD R4, R4, R4  # LONG_SCOREBOARD=20", "FMUL R4, R4, R4  # WAIT=80")
    assert too_few.speedup > 3


def test_waits_at_a_barrier_belong_to_the_loop_that_it_is_in():
    tree = """
        FADD R4, R4, R4       # LONG_SCOREBOARD=200
        again:
        BAR.SYNC 0x0
        FMUL R4, R4, R4       # BARRIER=700 WAIT=100
        @P0 BRA again
    """
    assert prediction(repeated_loads, reloading(tree)).reach == approx(0.2)


def test_waits_for_asynchronous_copies_belong_to_those_copies():
    copy, wait = "LDGSTS.E [R0], desc[UR4][R2.64]", "DEPBAR.LE SB0, 0x0  # LONG_SCOREBOARD=300"
    facts = kernel(listing(INDEX, copy, wait, "EXIT  # WAIT=100"))
    copies = [op for op in facts.code.ran if op.opcode == "LDGSTS"]
    assert facts.model.share_of_time(copies) == 0.75


def test_samples_do_not_limit_the_relief_of_a_busy_unit():
    sampled = "FMUL R4, R4, R4  # WAIT=800"

    def gain(**counters):
        return prediction(repeated_loads, reloading(sampled, **counters)).gain.speedup

    assert gain(l1_wavefronts=3.9e7) < 1.1 < 3 < gain(l1_wavefronts=4.1e7)
    # Beside a unit that is busier, it takes more.
    assert gain(l1_wavefronts=4.1e7, pipe_xu=2.1e7) < 1.1


def test_a_busy_unit_that_the_fix_does_not_relieve_caps_the_gain():
    gain = prediction(repeated_loads, reloading(pipe_fp64_percent=84)).gain
    assert gain.speedup <= gain.high <= 1 / 0.84 + 1e-9
    assert prediction(repeated_loads, reloading()).gain.speedup > 3


def test_fixing_stores_leaves_the_traffic_of_a_copy_engine():
    sass = listing(INDEX, "UTMALDG.2D [UR8], [UR12]", f"{STORE}  # sectors=32", "EXIT")
    copied = {"l2_read_sectors": 1e8, "l2_read_requests": 2.5e7, "dram_read_bytes": 5e8}
    predicted = prediction(uncoalesced_access, kernel(sass, counters=copied))
    assert (predicted.after.l2_read_sectors, predicted.after.l2_read_requests) == (1e8, 2.5e7)
    assert predicted.after.l2_write_sectors == 4 * WARPS
    assert predicted.gain.speedup < 1.2


def test_instructions_outside_the_kernels_code_keep_their_time():
    def reach(instructions):
        facts = kernel(counters={"instructions": instructions * WARPS})
        return of_fix(facts, facts.model.workload.work_scaled(0.01)).reach

    assert (reach(12), reach(40)) == (1, approx(0.25))


def test_a_call_that_leaves_the_kernel_keeps_the_unexplained_time():
    facts = kernel(elementwise("CALL.ABS.NOINC external"))
    predicted = of_fix(facts, facts.model.workload.work_scaled(0.01))
    assert predicted.reach == approx(1 - facts.model.unexplained_seconds / MS)
    assert predicted.gain.speedup < 1.1


def test_a_wait_for_a_flag_is_not_claimed():
    spin = """
        again:
        LDG.E.STRONG.GPU R8, desc[UR4][R2.64]  # runs=1000 lanes=1
        ISETP.EQ.AND P0, PT, R8, RZ, PT        # runs=1000 lanes=1
        @P0 BRA again                          # runs=1000 lanes=1
    """
    assert prediction(divergence, kernel(elementwise(spin))).gain.speedup < 1.01


def test_a_loop_over_an_array_that_reloads_its_bound_is_no_wait():
    loop = """
        again:
        LDG.E R9, desc[UR4][R20.64]       # runs=1000 lanes=1
        IADD3 R20, R20, 0x4, RZ           # runs=1000 lanes=1
        LDG.E R8, desc[UR4][R2.64]        # runs=1000 lanes=1
        ISETP.LT.AND P0, PT, R9, R8, PT   # runs=1000 lanes=1
        @P0 BRA again                     # runs=1000 lanes=1
    """
    assert prediction(divergence, kernel(elementwise(loop))).reach == 1


def test_steps_from_totals_keep_a_finding_that_gains_little_after_the_first():
    facts = totals({"memory_percent": 90, "l1_percent": 90, "dram_percent": 45})
    first, second = (of_fix(facts, facts.model.scaled({"l1": kept})) for kept in (0.1, 0.5))
    steps = predictor(facts).steps([("second", second, True), ("first", first, True)])
    assert [step.rule for step in steps] == ["first", "second"]
    assert steps[0].speedup == first.gain.speedup
    assert steps[1].speedup < 1.1 < second.gain.speedup
    assert predictor(facts).steps([("second", second, False), ("first", first, True)]) == []


def test_steps_together_do_not_beat_a_unit_that_none_relieves():
    facts = totals({"memory_percent": 90, "l1_percent": 90, "dram_percent": 45})
    fix = of_fix(facts, facts.model.scaled({"l1": 0.3, "compute": 0.3, "latency": 0.3}))
    steps = predictor(facts).steps([("rule", fix, True)] * 4)
    assert len(steps) == 4
    assert math.prod(step.speedup for step in steps) <= 1 / 0.45 + 1e-9


def test_a_small_change_to_a_small_part_of_the_time_is_not_credited_with_the_rest():
    facts = kernel(seconds=100 * MS)
    after = facts.model.workload.scaled(dram_read_bytes=0.9, dram_write_bytes=0.9)
    assert 1 < of_fix(facts, after).gain.speedup < 1.25
