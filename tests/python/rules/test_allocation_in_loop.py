from pytest import approx

from gpuwhy.profile.types import Site
from gpuwhy.rules.allocation_in_loop import detect
from rules.made_up import MS, calls, evidence, program


def loop(allocations=10, frees=10, first_free_at=0.1):
    """Its last launch is at one second."""
    return program(
        calls("allocate", allocations, 3 * MS, bytes=allocations * 4e6, site=7),
        calls("free", frees, 1 * MS, first_at=first_free_at),
        calls("launch", 10, last_at=1),
        sites=[Site()] * 8,
        allocation=(3 * allocations + frees) * MS,
        kernels=10 * MS,
    )


def test_fires_on_a_buffer_for_each_iteration():
    [cause] = detect(loop())
    assert cause.summary == "allocating and freeing in a loop takes 40.0 ms"
    assert evidence(cause) == ["10 allocations, typically of 4.00 MB, and 10 frees"]
    assert (cause.saved, cause.out_of) == approx((36 * MS, 50 * MS))
    assert cause.site == 7


def test_stays_quiet_on_a_pool_that_only_grows():
    assert not list(detect(loop(frees=0)))


def test_nearly_fires_on_too_few_calls_to_be_a_loop():
    assert not list(detect(loop(allocations=4)))
    assert not list(detect(loop(frees=4)))
    [cause] = detect(loop(allocations=5, frees=5))
    assert cause.saved == approx(16 * MS)


def test_nearly_fires_when_the_frees_begin_after_the_last_launch():
    assert not list(detect(loop(first_free_at=1.001)))
    [cause] = detect(loop(first_free_at=0.999))
    assert cause.saved == approx(36 * MS)
