"""`compare` on programs with a steady loop."""

import pytest
from simulated import SimulatedProgram
from support import PROFILES, explained

import gpuwhy
from gpuwhy.comparison.compare import compare
from gpuwhy.report.comparison import words
from gpuwhy.trace.events import Kind


def run(steps, *lengths, set_up=30):
    program = SimulatedProgram()
    for _ in range(2):
        program.launch("initialise", set_up / 2)
    program.call(Kind.COMPILE, 50, "cuModuleLoad")

    def step(_):
        for number, length in enumerate(lengths):
            program.launch(f"kernel_{number}", length)

    program.timed(step, steps)
    return gpuwhy.diagnose(program.profile())


def compared(old, new, limit=None):
    return compare(old, new, ("old", "new"), limit)


def test_the_gain_of_a_step_is_not_diluted_by_set_up():
    result = compared(run(10, 12, 1), run(10, 1, 1))
    assert (result.loop.name, result.loop.verdict) == ("step", "faster")
    assert result.loop.old_seconds == pytest.approx(13e-3, rel=0.01)
    assert result.loop.speedup == pytest.approx(6.5, rel=0.01)
    assert [total.name for total in result.totals] == ["kernels", "job", "wall"]
    assert result.totals[0].speedup == pytest.approx(160 / 50, rel=0.01)
    assert words.headline(result).startswith("A step of the loop is 6.5x faster, and the job is")


def test_more_of_the_same_steps_leave_the_step_as_it_was_and_fail_the_gate():
    result = compared(run(10, 12, 1), run(40, 12, 1), limit=0.05)
    assert (result.loop.name, result.loop.verdict) == ("step", "same")
    assert result.gate.status == "failed"


def test_steps_that_were_batched_are_compared_as_whole_loops():
    old, new = (
        explained(PROFILES / f"examples/many_launches{version}.json.gz")
        for version in ("", ".fixed")
    )
    result = compared(old, new)
    assert (result.loop.name, result.loop.verdict) == ("loop", "faster")
    assert result.loop.remarks == ["its steps went from 50,000 to 250"]
    (fixed,) = (found for found in result.findings if found.rule == "launch-overhead")
    assert fixed.measured_speedup == result.loop.speedup
    assert fixed.speedup == pytest.approx(fixed.measured_speedup, rel=0.15)


def test_a_run_without_a_loop_has_only_totals():
    result = compared(run(10, 12), run(1, 20))
    assert result.loop is None
    assert words.headline(result).startswith("The job is")
