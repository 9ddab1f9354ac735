"""Divides a kernel's time among its loops, calls and lines, and says what each is waiting for."""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from gpuwhy import units
from gpuwhy.diagnosis import time_shares
from gpuwhy.diagnosis.call_chains import CallChains, Origin, own_line
from gpuwhy.diagnosis.stalls import Stall
from gpuwhy.diagnosis.time_shares import BUSY
from gpuwhy.facts.analysis import Analysis
from gpuwhy.model.code import KernelCode, Op
from gpuwhy.model.demands import RESOURCE_NAMES, Resource
from gpuwhy.model.time_model import NEAR_ROOF
from gpuwhy.profile.format import Code, Kernel, Profile
from gpuwhy.profile.types import Location

#: A smaller part is left out.
MIN_SHARE = 0.01
#: A call inside a loop is a part of its own if it has this share of the kernel's time.
_MIN_CALL_SHARE = 0.25
#: A loop, call or line is split among the states that have this share of its time.
_MIN_STATE_SHARE = 0.25
_UNIT_NAMES: dict[Resource, str] = {
    "dram": "DRAM",
    "l2": "the L2",
    "l1": "the L1 and shared memory",
    "issue": "the warp schedulers",
    "fp32": "the FP32 lanes",
    "fp64": "the FP64 lanes",
    "integer": "the integer lanes",
    "special": "the special-function units",
    "atomics": "the L2's atomic units",
}

T = TypeVar("T")


@dataclass(frozen=True)
class Part:
    """A share of a kernel's time: where it is spent, and on what."""

    share: float
    #: The line in the kernel. For a called or inlined function it is the line that calls it, and
    #: for a loop it is the costliest line in the loop.
    location: Location | None
    #: The called or inlined function that holds the time.
    function: str | None
    #: The loop's line, where the part is a loop.
    loop: Location | None
    #: The id of the unit that is busy, such as "dram", or of what is waited for, such as "barrier".
    unit: str | None
    #: Words that end a sentence, such as "waiting on global loads".
    state: str
    #: Whether its share was measured, and not estimated by the model.
    measured: bool
    #: The costliest of the user's lines inside the called function.
    inner_location: Location | None = None


class _State(NamedTuple):
    unit: str | None
    words: str
    is_stall: bool = False


class _Region(NamedTuple):
    """A call, a loop, or a line outside both. It is empty where the place is not known."""

    origin: Origin = Origin(None)
    loop: Location | None = None


_UNKNOWN = _State(None, "for a reason that was not measured")


def _state(stall: Stall | None, busy: dict[Resource, float], is_estimate: bool) -> _State:
    """A unit near its limit explains every stall. A less busy one explains only its own."""
    own = stall.units if stall else ()
    named = [u for u, share in busy.items() if share >= (BUSY if u in own else NEAR_ROOF)]
    if not named:
        return _State(stall.id, stall.state, True) if stall else _UNKNOWN
    unit = max(named, key=busy.__getitem__)
    figure = "an estimated " * is_estimate + units.percent(busy[unit])
    return _State(unit, f"with {_UNIT_NAMES.get(unit, RESOURCE_NAMES[unit])} {figure} busy")


def _sums(amounts: list[tuple[T, float]]) -> dict[T, float]:
    """The total of each key, the largest first."""
    sums: dict[T, float] = defaultdict(float)
    for key, amount in amounts:
        sums[key] += amount
    return dict(sorted(sums.items(), key=lambda entry: -entry[1]))


class _Regions:
    """Assigns each instruction to a call, a loop or a line."""

    def __init__(self, code: Code, joined: KernelCode, shares: dict[Op, float]) -> None:
        self._code, self._joined, self._chains = code, joined, CallChains(code, joined)
        self._origins = {op: self._chains.origin(op) for op in shares}
        self._shares = _sums([(self._origins[op], share) for op, share in shares.items()])

    def of(self, op: Op) -> _Region:
        origin, loop = self._origins[op], self._chains.in_body(op).loop
        if loop < 0 or (origin.is_call and self._shares[origin] >= _MIN_CALL_SHARE):
            return _Region(origin)
        # A loop has the line of its backward branch, which unrolled copies of it share.
        branch = self._chains.origin(self._joined.ops[self._joined.loops[loop][1]])
        return _Region(branch) if branch.is_call else _Region(loop=branch.location)

    def lines(self, region: _Region, shares: dict[Op, float]) -> tuple[Location | None, ...]:
        """The region's line in the kernel, and its costliest line inside a called function."""
        if region.loop:
            lines = _sums([(self._origins[op].location, share) for op, share in shares.items()])
            return next(filter(None, lines), region.loop), None
        lines = _sums([(own_line(self._code, op.index), share) for op, share in shares.items()])
        inner = next(iter(lines), None) if region.origin.is_call else None
        return region.origin.location, None if inner == region.origin.location else inner


_Entry = tuple[Op | None, _State, float]


def _by_state(entries: list[_Entry]) -> dict[_State, list[_Entry]]:
    """Groups a region's entries by its main states. Minor states go with the largest."""
    sums = _sums([(state, share) for _, state, share in entries])
    largest, total = next(iter(sums)), sum(sums.values())
    groups: dict[_State, list[_Entry]] = defaultdict(list)
    for op, state, share in entries:
        is_main = sums[state] >= _MIN_STATE_SHARE * total
        groups[state if is_main else largest].append((op, state, share))
    return groups


def _by_op(entries: list[_Entry]) -> dict[Op, float]:
    return _sums([(op, share) for op, _, share in entries if op])


def parts(kernel: Kernel, analysis: Analysis, profile: Profile) -> list[Part]:
    """The parts of the kernel's time, the costliest first. Their shares sum to at most 1, and the
    list is empty where nothing is known."""
    known = time_shares.of(kernel, analysis, profile)
    is_estimate = analysis.emulated is not None
    entries = [
        (op, _state(stall, known.busy, is_estimate), share)
        for (op, stall), share in known.shares.items()
    ]
    regions = None
    if kernel.code is not None and analysis.code:
        regions = _Regions(profile.codes[kernel.code], analysis.code, _by_op(entries))
    by_region: dict[_Region, list[_Entry]] = defaultdict(list)
    for op, state, share in entries:
        by_region[regions.of(op) if regions and op else _Region()].append((op, state, share))

    found = []
    for region, own in by_region.items():
        for state, group in _by_state(own).items():
            total = min(sum(share for *_, share in group), 1)
            is_mixed = sum(share for _, s, share in group if s == state) < 2 / 3 * total
            words = "most often " * (is_mixed and state.is_stall) + state.words
            line, inner = regions.lines(region, _by_op(group)) if regions else (None, None)
            function = region.origin.function
            if total >= MIN_SHARE and (line or function or state.unit):
                found.append(
                    Part(
                        total, line, function, region.loop, state.unit, words, known.measured, inner
                    )
                )
    return sorted(found, key=lambda part: -part.share)
