import pytest
from pytest import approx

from gpuwhy.rules.startup_cost import detect
from rules.made_up import MS, calls, launched, program


def starting(context, launches=1, **breakdown):
    """Its kernels take 10 ms in all."""
    kernels = [launched(10 * MS / launches, launches)]
    start = calls("context", 1, context, site=1)
    return program(start, launched=kernels, context=context, kernels=10 * MS, **breakdown)


def restarting(times):
    contexts = calls("context", times, 0.2, site=4)
    return program(contexts, calls("launch", times), context=0.2 * times, kernels=10)


def test_fires_on_a_short_job():
    [cause] = detect(starting(490 * MS))
    assert cause.summary == "starting CUDA takes 490 ms, and the work on the GPU 10.0 ms"
    assert (cause.saved, cause.out_of) == approx((0.49, 0.5))
    assert (cause.site, cause.one_time, cause.gives_way_to_all) == (1, True, True)


def test_fires_on_a_context_for_each_item():
    [cause] = detect(restarting(10))
    assert cause.summary == "a CUDA context is made 10 times"
    assert (cause.saved, cause.out_of) == approx((1.8, 12))
    assert (cause.site, cause.one_time) == (4, False)


@pytest.mark.parametrize(
    ("note", "finding"),
    [
        pytest.param(starting(0.5, launches=5), starting(0.5, launches=4), id="with a loop"),
        pytest.param(starting(0.295), starting(0.305), id="under thirty times the job"),
        pytest.param(
            starting(0.5, host_once=0.5), starting(0.5, host_once=0.48), id="under half of the run"
        ),
    ],
)
def test_fires_only_as_a_note(note, finding):
    assert [cause.note_only for cause in (*detect(note), *detect(finding))] == [True, False]


def test_stays_quiet_on_a_long_job():
    assert not list(detect(restarting(1)))


def test_nearly_fires_when_starting_takes_less_than_the_job():
    assert not list(detect(starting(9.9 * MS)))
    [cause] = detect(starting(10.1 * MS))
    assert cause.saved == approx(10.1 * MS)


def test_nearly_fires_on_too_few_contexts_to_be_a_loop():
    assert not list(detect(restarting(4)))
    [cause] = detect(restarting(5))
    assert cause.saved == approx(0.8)
