"""From instructions to the user's source lines."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from gpuwhy.diagnosis import stalls
from gpuwhy.diagnosis.call_chains import CallChains
from gpuwhy.diagnosis.result import HotLine, Related
from gpuwhy.diagnosis.time_shares import in_callees, is_sampled
from gpuwhy.model.code import KernelCode, Op
from gpuwhy.profile.format import Code, Kernel
from gpuwhy.profile.types import Location

__all__ = ["RankedLine", "hot_lines", "is_sampled", "ranked_lines"]

MAX_HOT_LINES = 3
_MIN_SHARE = 0.05


@dataclass(frozen=True)
class RankedLine:
    location: Location
    weight: float
    #: The lines of the calls that lead to it, from the innermost to the kernel's own. Where several
    #: calls do, they are those that hold most of its weight.
    callers: tuple[Location, ...]


def ranked_lines(code: Code, joined: KernelCode, weights: Mapping[Op, float]) -> list[RankedLine]:
    """The user's innermost lines for these instructions, the heaviest first."""
    chains = CallChains(code, joined)
    by_line: dict[Location, dict[tuple[Location, ...], float]] = {}
    for op, weight in sorted(weights.items(), key=lambda entry: entry[0].index):  # It breaks ties.
        if lines := chains.lines(op):
            by_line.setdefault(lines[0], defaultdict(float))[lines[1:]] += weight
    ranked = (
        RankedLine(line, sum(ways.values()), max(ways, key=ways.__getitem__))
        for line, ways in by_line.items()
    )
    return sorted(ranked, key=lambda line: -round(line.weight))


def hot_lines(kernel: Kernel, code: Code, joined: KernelCode) -> list[HotLine]:
    weights: dict[Op, float] = defaultdict(float)
    if is_sampled(kernel):
        for sampled in stalls.from_samples(kernel, joined), in_callees(kernel, code, joined):
            for (op, _), samples in sampled.items():
                if op:
                    weights[op] += samples
    else:
        weights = {op: op.executed for op in joined.ran}
    total = max(sum(weights.values()), 1)
    return [
        HotLine(
            line.location.file,
            line.location.line,
            line.weight / total,
            next((Related(at.file, at.line, "caller") for at in reversed(line.callers)), None),
        )
        for line in ranked_lines(code, joined, weights)[:MAX_HOT_LINES]
        if line.weight >= _MIN_SHARE * total
    ]
