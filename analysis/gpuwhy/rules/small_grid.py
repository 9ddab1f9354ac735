"""The launch has too few threads to fill the card, and each has much to do.

Why it is slow: multiprocessors without a block stand idle, and those with one have too few warps to
hide latency.

Stays quiet: when each thread has little work, as the problem is then simply small; and when the few
threads already keep a unit near its peak throughput.

Can mislead: the gain assumes that a thread's loop can be split among more threads, which is not so
if each iteration depends on the one before.

From totals alone: it fires when multiprocessors are left without a block, or when the grid is under
half a wave and no unit is half busy.
"""

from collections.abc import Iterator

from gpuwhy import units
from gpuwhy.facts.kernel import KernelFacts, TotalFacts
from gpuwhy.model.time_model import NEAR_ROOF
from gpuwhy.profile.types import Launch
from gpuwhy.rules.base import AT_LAUNCH, Evidence, Fix, KernelCause, Rule, by_executions

RULE = Rule("small-grid", "kernel", order=130, supersedes=("thin-threads", "load-imbalance"))

MAX_WAVES = 0.5
#: Splitting the work must leave each warp at least this many instructions.
MIN_INSTRUCTIONS = 60
_MIN_SECONDS = 3e-6
_COUNTERS = ("waves", "compute_percent", "memory_percent")

_LIBRARY_FIX = {"library": "give each call more work: batch the small problems into one"}


def _summary(launch: Launch, card: str) -> str:
    return (
        f"{units.counted(launch.blocks, 'block')} of"
        f" {units.counted(launch.threads_per_block, 'thread')} cannot fill {card}"
    )


def _fix(launch: Launch, split: float) -> str:
    return (
        f"share the work among about {units.count(launch.blocks * split)} blocks: give each thread"
        " less of its loop"
    )


@RULE.detector(needs=KernelFacts)
def detect(kernel: KernelFacts) -> Iterator[KernelCause]:
    model, launch, sms = kernel.model, kernel.launch, kernel.card.sms
    each = kernel.code.executed / kernel.warps
    room = kernel.card.sms * kernel.card.threads_per_sm / 32 / kernel.warps
    split = min(
        max(1 / model.waves, room if model.occupancy.limiter == "blocks" else 1),
        each / MIN_INSTRUCTIONS,
    )
    too_few = model.waves <= MAX_WAVES or launch.blocks < 0.8 * sms
    if not too_few or split < 1.25 or model.roof[1] >= NEAR_ROOF:
        return
    # With every multiprocessor at work, more warps help only a kernel that waits.
    if model.workload.balance > 0.8 and model.bound != "latency":
        return
    workload = model.workload
    after = workload.scaled(warps=split, blocks=split).changed(
        balance=min(workload.balance * split, 1),
        warps_per_sm=max(workload.warps_per_sm, workload.warps * split / sms),
    )
    yield KernelCause(
        _summary(launch, f"{sms} multiprocessors"),
        [
            Evidence(f"the grid fills {100 * model.waves:.2g}% of the card's room for blocks"),
            Evidence(f"each warp runs {units.count(each)} instructions"),
        ],
        Fix(_fix(launch, split), _LIBRARY_FIX, places=AT_LAUNCH),
        after=after,
        blame=by_executions(kernel.code.ran),
    )


@RULE.detector(needs=TotalFacts, having=_COUNTERS, described_as="occupancy figures")
def detect_in_totals(kernel: TotalFacts) -> Iterator[KernelCause]:
    counters, launch, model = kernel.counters, kernel.launch, kernel.model
    sms = counters.get("sms")
    waves = counters["waves"] or 0.005  # An export rounds it to two decimals.
    idle = sms is not None and launch.blocks < 0.8 * sms and model.busiest < NEAR_ROOF
    if not idle and (waves > MAX_WAVES or model.busiest >= 0.5):
        return
    # In one wave, each warp lives about as long as the kernel.
    split = min(1 / waves, model.seconds / _MIN_SECONDS)
    if "instructions" in counters:
        split = min(split, counters["instructions"] / kernel.warps / MIN_INSTRUCTIONS)
    if split < 1.25:
        return
    yield KernelCause(
        _summary(launch, f"{sms:.0f} multiprocessors" if sms else "the card"),
        [
            Evidence(f"the grid fills {100 * waves:.2g}% of the card's room for blocks"),
            Evidence(f"the busiest unit works {units.percent(model.busiest)} of the time"),
        ],
        Fix(_fix(launch, split), _LIBRARY_FIX),
        after=kernel.model.scaled({"latency": 1 / split}),
    )
