from pytest import approx
from simulated import DEFAULT_STREAM, SimulatedProgram

import gpuwhy
from gpuwhy.facts.streams import stream_waits
from gpuwhy.rules.default_stream import detect


def run(fill_in=DEFAULT_STREAM, blocks=16, fills_every=1):
    """The diagnosis and the time of a loop in which eight streams each run a kernel."""
    program = SimulatedProgram()

    def step(_):
        for stream in range(10, 18):
            if (stream - 10) % fills_every == 0:
                program.fill(29, fill_in or stream)
            program.launch("route", 1, 32, stream, blocks=blocks)

    seconds = program.timed(step, 40)
    return gpuwhy.diagnose(program.profile()), seconds


def causes(**options):
    diagnosis, _ = run(**options)
    waits = stream_waits(diagnosis.job, diagnosis.profile)
    return list(detect(waits)) if waits else []


def test_fires_on_a_fill_between_the_launches_with_the_gain_that_moving_it_gives():
    (slow, before), (fixed, after) = run(), run(fill_in=None)
    [finding] = slow.result.findings
    assert (finding.rule, finding.line) == ("default-stream", 29)
    assert finding.job_speedup == approx(before / after, rel=0.05)
    assert "other_stream" not in [entry.unit for entry in slow.result.unexplained]
    assert fixed.result.findings == []


def test_the_gain_is_held_to_the_room_on_the_card():
    assert run(blocks=66)[0].result.findings[0].job_speedup == approx(2, rel=0.03)


def test_nearly_fires_when_each_kernel_almost_fills_the_card():
    assert causes(blocks=100)
    assert not causes(blocks=104)


def test_stays_quiet_when_the_streams_run_together_between_its_turns():
    assert not causes(fills_every=8)
