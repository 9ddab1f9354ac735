"""The lanes of a warp take different paths, and wait for each other.

Why it is slow: a warp has one instruction stream. When its lanes disagree at a branch it runs both
sides in turn, and it stays in a loop until its last lane is done.

Stays quiet: when whole warps branch together; on bounds checks and the last levels of a tree, which
are brief; and on blocks that are too small to fill a warp, which is `low-occupancy`. A loop whose
length is known beforehand, but differs among lanes, is `load-imbalance`.

Can mislead: the gain assumes that the work can be regrouped at little cost.

From totals alone: it fires when three lanes in ten are idle, and cannot tell a branch from loops of
unequal length.
"""

from collections.abc import Iterator

from gpuwhy import units
from gpuwhy.facts.kernel import KernelFacts, TotalFacts
from gpuwhy.facts.lanes import idle_lanes
from gpuwhy.model.emulated import Guess
from gpuwhy.model.totals import ARITHMETIC
from gpuwhy.rules.base import Evidence, Fix, KernelCause, Rule

RULE = Rule("divergence", "kernel", order=100, supersedes=("thin-threads",))

#: Of all the instructions, the share that idle lanes must waste.
MIN_WASTE = 0.25
#: Of the lanes that have a thread, the share that is active. The tail of a tree idles fewer.
MAX_ACTIVE = 0.7
_COUNTERS = ("instructions", "lane_instructions")


@RULE.detector(needs=KernelFacts, blind_to=Guess.PATHS)
def detect(kernel: KernelFacts) -> Iterator[KernelCause]:
    code = kernel.code
    idle, _ = idle_lanes(code)
    if idle.wasted < MIN_WASTE * code.executed:
        return
    lanes = sum(op.lanes for op in code.ran) / code.executed
    yield KernelCause(
        "lanes of a warp take different paths, which wastes"
        f" {units.percent(idle.wasted / code.executed)} of the instructions",
        [Evidence(f"on average {lanes:.1f} of 32 lanes are active")],
        Fix(
            "give the lanes of a warp work of one kind: sort or partition the items by the branch"
            " that they take"
        ),
        after=kernel.model.without(idle.shares),
        blame=idle.culprits,
    )


@RULE.detector(needs=TotalFacts, having=_COUNTERS, described_as="instruction totals")
def detect_in_totals(kernel: TotalFacts) -> Iterator[KernelCause]:
    lanes = kernel.counters["lane_instructions"] / max(kernel.counters["instructions"], 1)
    active = lanes / (32 * kernel.fill)
    if not 0 < active <= MAX_ACTIVE:
        return
    yield KernelCause(
        f"lanes of a warp wait for each other, which wastes {units.percent(1 - active)} of the"
        " instructions",
        [Evidence(f"on average {lanes:.1f} of 32 lanes are active")],
        Fix("give the lanes of a warp work of one kind and length: sort or partition the items"),
        after=kernel.model.scaled(dict.fromkeys(ARITHMETIC, active)),
    )
