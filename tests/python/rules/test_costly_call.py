from dataclasses import replace

from gpuwhy.rules.costly_call import detect
from rules.made_up import MS, WARPS, elementwise, evidence, kernel

CALL = "CALL.ABS.NOINC R2"


def causes(routine="malloc", call=CALL, seconds=100 * MS, inside=1000):
    """`inside` are the instructions of a warp that run outside the kernel's own code."""
    counters = {"instructions": (11 + inside) * WARPS}
    facts = kernel(elementwise(call), seconds=seconds, counters=counters)
    calls = [op for op in facts.code.ran if op.opcode == "CALL"]
    return list(detect(replace(facts, routines={routine: calls} if routine else {})))


def test_fires_on_the_heap_with_only_the_kernels_own_work_left():
    [cause] = causes()
    assert cause.summary == "99% of the time goes to the device's malloc and free"
    assert evidence(cause) == ["the threads make 3,200,000 such calls in a launch"]
    assert cause.after.instructions == 11 * WARPS


def test_fires_on_printf():
    [cause] = causes("printf")
    assert "only one thread" in cause.fix.text


def test_nearly_fires_when_the_calls_take_under_half_of_the_time():
    assert causes(seconds=0.07 * MS, inside=0)
    assert not causes(seconds=0.05 * MS, inside=0)


def test_stays_quiet_when_too_few_threads_call_to_explain_the_time():
    assert not causes("printf", call=f"{CALL}  # runs=0.00001 lanes=1")


def test_stays_quiet_on_a_function_that_is_not_cudas():
    assert not causes(routine=None)
