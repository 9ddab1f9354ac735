"""A launch was refused, or a kernel faulted.

Why it misleads: CUDA reports both only if the program checks for errors. A refused launch takes no
time, and after a fault no later work runs, so the program looks fast and its results are wrong.

A fault is reported by a later CUDA call. To name the kernel, gpuwhy runs the program again with
blocking launches; with `--no-counters` it lists the kernels that may have faulted.
"""

from collections.abc import Iterator

from gpuwhy import units
from gpuwhy.facts.failures import FailedLaunch, HostFailure
from gpuwhy.names import short_name
from gpuwhy.profile.format import Card
from gpuwhy.profile.types import Launch
from gpuwhy.rules.base import Cause, Evidence, Fix, Rule

RULE = Rule("launch-failed", "run", order=10, invalidates_time=True)

MAX_THREADS_PER_BLOCK = 1024
MAX_BLOCK_Z = 64
MAX_GRID_Y_Z = 65535
SHARED_WITHOUT_OPT_IN = 48 * 1024

_CHECK = "and check cudaGetLastError() after each launch"


def _fix_for_refusal(launch: Launch | None, card: Card | None) -> str:
    if launch is None:
        return "build the kernel for this card's architecture"
    if launch.threads_per_block > MAX_THREADS_PER_BLOCK:
        return f"use at most {MAX_THREADS_PER_BLOCK} threads a block"
    if launch.block[2] > MAX_BLOCK_Z:
        return f"keep the block's z at or under {MAX_BLOCK_Z}"
    if not launch.blocks or not launch.threads_per_block:
        return "round the grid up, so that it is never empty"
    if max(launch.grid[1:]) > MAX_GRID_Y_Z:
        return f"keep the grid's y and z at or under {MAX_GRID_Y_Z:,}"
    if card and launch.dynamic_shared > card.shared_per_sm - card.shared_reserved_per_block:
        return "ask for less shared memory"
    if launch.dynamic_shared > SHARED_WITHOUT_OPT_IN:
        return "raise the kernel's limit on dynamic shared memory with cudaFuncSetAttribute"
    smaller = "use smaller blocks, which need fewer registers"
    if launch.dynamic_shared:  # A refused launch does not record its static shared memory.
        return (
            f"{smaller}; or, if its static and dynamic shared memory together exceed 48 KiB, raise"
            " the limit with cudaFuncSetAttribute"
        )
    return smaller


@RULE.detector(needs=HostFailure)
def detect_on_host(failed: HostFailure) -> Iterator[Cause]:
    yield Cause(
        "it failed on the host, so it has no time",
        [Evidence(failed.message)],
        Fix("fix the variant's host code, or the problem's constructor or reference"),
    )


@RULE.detector(needs=FailedLaunch)
def detect(failed: FailedLaunch) -> Iterator[Cause]:
    failure, card = failed.failure, failed.card
    evidence = [Evidence(f"CUDA said: {failure.status}")]
    if failure.fault:
        if failure.suspects:
            suspects = ", ".join(map(short_name, failure.suspects))
            evidence.append(Evidence(f"it was noticed here, and is one of: {suspects}"))
        yield Cause(
            "a kernel faulted, and nothing after it ran on the GPU",
            evidence,
            Fix("run the program under compute-sanitizer, which names the access and its line"),
        )
        return
    if launch := failure.launch:
        shape = (
            f"grid {launch.grid}, block {launch.block}, {units.size(launch.dynamic_shared)} of"
            " dynamic shared memory"
        )
        evidence.append(Evidence(shape))
    how_often = "a launch was" if failure.count == 1 else f"{failure.count:,} launches were"
    yield Cause(
        f"{how_often} refused, so that work never ran",
        evidence,
        Fix(f"{_fix_for_refusal(launch, card)}, {_CHECK}"),
    )
