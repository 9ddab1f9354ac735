"""A failure is always reported, so the limits here decide only which fix is given."""

import pytest

from gpuwhy.facts.failures import FailedLaunch, HostFailure
from gpuwhy.profile.program import Failure
from gpuwhy.rules.launch_failed import detect, detect_on_host
from rules.made_up import CARD, evidence, launch


def refused(count=1, **shape):
    return FailedLaunch(Failure("invalid argument", False, count, launch=launch(**shape)), CARD)


def fix_for(**shape):
    [cause] = detect(refused(**shape))
    return cause.fix.text


def test_fires_on_refused_launches():
    [cause] = detect(refused(count=1000, grid=0))
    assert cause.summary == "1,000 launches were refused, so that work never ran"
    assert evidence(cause) == [
        "CUDA said: invalid argument",
        "grid (0, 1, 1), block (256, 1, 1), 0 bytes of dynamic shared memory",
    ]
    assert cause.fix.text.startswith("round the grid up")


def test_fires_on_a_launch_with_no_code_for_the_card():
    [cause] = detect(FailedLaunch(Failure("no kernel image", fault=False), None))
    assert cause.summary.startswith("a launch was refused")
    assert cause.fix.text.startswith("build the kernel for this card's architecture")


def test_fires_on_a_fault_and_lists_its_suspects():
    fault = Failure("illegal address", fault=True, suspects=["scale(float*)", "shift(float*)"])
    [cause] = detect(FailedLaunch(fault, CARD))
    assert cause.summary.startswith("a kernel faulted")
    assert evidence(cause)[1] == "it was noticed here, and is one of: scale, shift"
    assert "compute-sanitizer" in cause.fix.text


def test_fires_on_a_failure_in_host_code():
    [cause] = detect_on_host(HostFailure("std::bad_alloc"))
    assert cause.summary == "it failed on the host, so it has no time"
    assert evidence(cause) == ["std::bad_alloc"]


def test_stays_quiet_on_suspects_when_the_kernel_that_faulted_is_known():
    [cause] = detect(FailedLaunch(Failure("illegal address", fault=True, kernel="scale"), CARD))
    assert evidence(cause) == ["CUDA said: illegal address"]


@pytest.mark.parametrize(
    ("allowed", "beyond", "fix"),
    [
        ({"block": 1024}, {"block": 1025}, "at most 1024 threads"),
        ({"block": (1, 1, 64)}, {"block": (1, 1, 65)}, "z at or under 64"),
        ({"dynamic_shared": 0}, {"dynamic_shared": 32_768}, "static and dynamic shared memory"),
        ({"grid": (1, 65_535, 1)}, {"grid": (1, 65_536, 1)}, "y and z at or under 65,535"),
        ({"dynamic_shared": 49_152}, {"dynamic_shared": 49_153}, "raise the kernel's limit"),
        ({"dynamic_shared": 232_448}, {"dynamic_shared": 232_449}, "ask for less shared memory"),
    ],
)
def test_nearly_fires_on_a_limit_that_the_launch_just_meets(allowed, beyond, fix):
    assert fix not in fix_for(**allowed)
    assert fix in fix_for(**beyond)
