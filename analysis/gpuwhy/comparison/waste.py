"""Describes the waste behind a count that changed.

Each function is told whether the time fell, and returns None unless its waste moved the same way.
"""

import math
from collections.abc import Callable

from gpuwhy import units
from gpuwhy.profile.format import Kernel

Waste = Callable[[Kernel, Kernel, bool], str | None]

_NEAR_IDEAL = 1.1
_MIN_WASTE = 1.2


def moved(label: str, old: float, new: float) -> str:
    if new <= old / 1000:
        return f"{label} fell to {'almost ' * bool(new)}nothing"
    if old <= new / 1000:
        return f"{label} rose from {'almost ' * bool(old)}nothing"
    return f"{label} {'fell' if new < old else 'rose'} {units.times(max(old / new, new / old))}"


def _against_ideal(label: str, name: str, old: Kernel, new: Kernel, fell: bool) -> str | None:
    def excess(kernel: Kernel) -> float:
        actual, ideal = (
            sum(kernel.counts.get(c, [])) or kernel.counters.get(c, 0)
            for c in (name, f"{name}_ideal")
        )
        return actual / ideal if ideal else 0

    before, after = excess(old), excess(new)
    if not before or not after or (before / after if fell else after / before) < _MIN_WASTE:
        return None
    start, end = (
        "the ideal" if ratio < _NEAR_IDEAL else f"{units.times(ratio)} the ideal"
        for ratio in (before, after)
    )
    return f"{label} {'fell' if fell else 'rose'} from {start} to {end}"


def traffic(old: Kernel, new: Kernel, fell: bool) -> str | None:
    names = [f"{space}_{way}_sectors" for space in ("local", "global") for way in ("load", "store")]
    if all(name in kernel.counters for name in names for kernel in (old, new)):
        before, after = ([kernel.counters[name] for name in names] for kernel in (old, new))
        spills = sum(before[:2]), sum(after[:2])
        local, in_all = spills[0] - spills[1], sum(before) - sum(after)
        if in_all and (in_all > 0) == fell and local / in_all > 0.5:
            return moved("local-memory traffic", *spills)
    return _against_ideal("global sectors", "sectors", old, new, fell)


def conflicts(old: Kernel, new: Kernel, fell: bool) -> str | None:
    return _against_ideal("shared-memory passes", "wavefronts", old, new, fell)


def doubles(old: Kernel, new: Kernel, fell: bool) -> str | None:
    """Conversions between float and double run on the special-function pipe."""
    before, after = old.counters.get("pipe_fp64"), new.counters.get("pipe_fp64")
    if before is None or after is None or before == after or (after if fell else before):
        return None
    return f"{moved('FP64 instructions', before, after)} (and special-function ones with them)"


def lanes(old: Kernel, new: Kernel, fell: bool) -> str | None:
    """Applies when active lanes, and not the work, explain most of the change in instructions."""
    warps = old.counters.get("instructions"), new.counters.get("instructions")
    lanes = old.counters.get("lane_instructions_on"), new.counters.get("lane_instructions_on")
    if not (warps[0] and warps[1] and lanes[0] and lanes[1]):
        return None
    if warps[0] == warps[1] or (warps[1] < warps[0]) != fell:
        return None
    before, after = lanes[0] / warps[0], lanes[1] / warps[1]
    if math.log(after / before) / math.log(warps[0] / warps[1]) < 0.5:
        return None
    return f"the lanes in use {'rose' if fell else 'fell'} from {before:.0f} to {after:.0f} of 32"
