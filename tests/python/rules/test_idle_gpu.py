from pytest import approx
from synthetic_kineto import H100, SyntheticKineto
from synthetic_ranks import SimulatedJob

import gpuwhy
from gpuwhy.facts.several_cards import Turns
from gpuwhy.rules.idle_gpu import detect


def two_cards(path, in_turn):
    trace = SyntheticKineto(devices=(H100, H100 | {"id": 1}))
    for _ in range(20):
        for device in (0, 1):
            trace.gpu_done *= in_turn
            trace.work("layer", 5000, trace.call("cudaLaunchKernel"), device=device, grid=[8, 1, 1])
        trace.call("cudaDeviceSynchronize", trace.gpu_done - trace.now + 4)
    return gpuwhy.diagnose(gpuwhy.load_profile(trace.save(path / "trace")))


def test_fires_on_one_process_whose_cards_take_turns(tmp_path):
    result = two_cards(tmp_path, in_turn=True).result
    [finding] = result.findings
    assert (finding.rule, finding.job_speedup) == ("idle-gpu", approx(2, rel=0.03))
    assert [(d.index, d.busy_seconds) for d in result.devices] == [
        (0, approx(0.1)),
        (1, approx(0.1)),
    ]


def test_fires_on_ranks_that_pass_one_batch_along(tmp_path):
    [finding, *_] = SimulatedJob(2, transfer=100).pipeline().diagnose(tmp_path).result.findings
    assert (finding.rule, finding.job_speedup) == ("idle-gpu", approx(2, rel=0.05))


def test_stays_quiet_on_cards_that_run_side_by_side(tmp_path):
    diagnosis = two_cards(tmp_path, in_turn=False)
    assert not diagnosis.result.findings
    assert diagnosis.job.replay.concurrency[0] == 1  # Each kernel has its own card to itself.


def test_stays_quiet_where_the_host_is_the_limit():
    assert not list(detect(Turns({"a": 0.25, "b": 0.25}, 0.5, 1, None)))


def test_nearly_fires_where_the_second_card_has_little_to_do():
    assert not list(detect(Turns({"a": 0.86, "b": 0.14}, 1, 1, None)))
    assert list(detect(Turns({"a": 0.84, "b": 0.16}, 1, 1, None)))
