"""Gives every launch and copy an operator, from those that were sampled.

A program makes the same launches in each step. So a launch has the operator of a sampled one that
is like it and has the same launches around it. Where only the sizes differ, it has that operator
without its inputs.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from msgspec.structs import replace

from gpuwhy.profile.operators import Operator
from gpuwhy.profile.types import Site
from gpuwhy.trace.events import COPIES, Events, Ints, Kind, Mask, Table, Trace, each_distinct

#: Each widens the surroundings, which then reach 1, 4, 13 and 40 calls to either side.
_WIDENINGS = (1, 3, 9, 27)
#: A window may open inside an operator, which may go on to make this many calls.
_UNSETTLED = 4
_QUEUEING = (Kind.LAUNCH, Kind.COPY_CALL)


@dataclass(frozen=True)
class Sampled:
    #: It has no site yet.
    operator: Operator
    #: In the backward pass, the site of the forward operator, or 0.
    forward_site: int = 0


def _mixed(*columns: Ints) -> Ints:
    """A hash of each row."""
    hashed = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        hashed += column
        hashed *= 0x2545F4914F6CDD1D
        hashed ^= hashed >> 29
    return hashed


def _surroundings(tokens: Ints) -> Iterator[Ints]:
    """For each call, a hash of it and those around it. The widest comes first."""
    hashes = [tokens]
    for step in _WIDENINGS:
        hashes.append(_mixed(np.roll(hashes[-1], step), hashes[-1], np.roll(hashes[-1], -step)))
    return reversed(hashes)


def _spread(found: Ints, tokens: Ints, samples: Ints, values: Ints) -> None:
    """Fills the zeros in `found` with the values of the sampled calls, whose indices are `samples`.
    In the widest surroundings the last sample counts. In narrower ones, all must agree."""
    if found.all() or not len(samples):
        return
    for narrowing, keys in enumerate(_surroundings(tokens)):
        order = np.argsort(keys[samples], kind="stable")
        known, starts, counts = np.unique(keys[samples][order], True, False, True)
        own = values[order]
        chosen = own[starts + counts - 1]
        if narrowing:
            chosen *= np.minimum.reduceat(own, starts) == np.maximum.reduceat(own, starts)
        open_ = np.flatnonzero(found == 0)
        at = np.searchsorted(known, keys[open_]).clip(max=len(known) - 1)
        found[open_] = chosen[at] * (known[at] == keys[open_])


def _sizes(trace: Trace, calls: Events) -> Ints:
    """The shape of each launch's kernel, and the bytes of each copy."""
    kernels, copies = trace[Kind.KERNEL], trace.of(*COPIES)
    shapes = np.append(kernels.name, 0)[kernels.matching(calls.correlation)]
    return _mixed(shapes, np.append(copies.bytes, 0)[copies.matching(calls.correlation)])


def _is_whole(samples: Ints, sampled: Sequence[Sampled], which: Ints) -> Mask:
    """Whether each sample saw the operators around it, and in the backward pass the forward one."""
    lacks_forward = np.array([own.operator.backward and not own.forward_site for own in sampled])
    reach = np.searchsorted(np.sort(samples), [samples - 2 * _UNSETTLED, samples])
    is_whole: Mask = (reach[1] - reach[0] >= _UNSETTLED) & ~lacks_forward[which]
    return is_whole


def _without_inputs(sampled: list[Sampled]) -> Ints:
    """Adds each one without its inputs to `sampled`, and returns the indices of those."""
    bare, first = Table(sampled[0]), len(sampled)
    ids = [bare.add(Sampled(replace(s.operator, inputs=[]), s.forward_site)) for s in sampled]
    sampled += bare.values
    return np.array([first + id for id in ids])


def _matched(trace: Trace, calls: Events, sampled: list[Sampled]) -> tuple[Ints, Ints]:
    """For each call, an index into `sampled`, and whether its operator made no call before it."""
    events = trace[Kind.OPERATOR]
    samples = calls.matching(events.correlation)
    events, samples = events[samples >= 0], samples[samples >= 0]
    is_whole = _is_whole(samples, sampled, events.content)
    lines = Table(Site())
    line_of = np.array([lines.add(Site(site.location)) for site in trace.sites.values])
    alike = _mixed(calls.name, line_of[calls.site])
    equal = _mixed(alike, _sizes(trace, calls))
    exact = 2 * events.content + events.bytes
    bare = 2 * _without_inputs(sampled)[events.content] + events.bytes
    found = np.zeros(len(calls), np.int64)
    found[samples[is_whole]] = exact[is_whole]
    _spread(found, equal, samples[is_whole], exact[is_whole])
    found[samples] = np.where(found[samples], found[samples], exact)
    _spread(found, equal, samples, exact)
    _spread(found, alike, samples[is_whole], bare[is_whole])
    return np.divmod(found, 2)


def _on_forward_line(trace: Trace, site: int, forward: int) -> int:
    if not forward:
        return site
    own, line = trace.sites.values[site], trace.sites.values[forward]
    moved = trace.sites.add(replace(own, location=line.location, callers=line.callers))
    if site in trace.in_library:
        trace.in_library.add(moved)
    return moved


def _numbered(operators: Ints, is_first: Ints) -> tuple[Ints, Ints]:
    """The number of the operator's call for each launch or copy, and the operator of each number.
    Other operators may queue work between two launches of one call."""
    order = np.argsort(operators, kind="stable")
    own = operators[order]
    opens = ((is_first[order] > 0) | (np.diff(own, prepend=0) > 0)) & (own > 0)
    numbers = np.empty_like(operators)
    numbers[order] = np.cumsum(opens)
    return numbers, np.append(0, own[opens])


def add_operators(trace: Trace, sampled: Sequence[Sampled]) -> None:
    """The content of each OPERATOR event is an index into `sampled`, whose first entry stands for
    none. The work of the backward pass is moved to the line of its forward operator."""
    if not len(trace[Kind.OPERATOR]):
        return
    calls, every = trace.of(*_QUEUEING), list(sampled)
    calls = calls[np.argsort(calls.correlation, kind="stable")]  # One process after another.
    which, is_first = _matched(trace, calls, every)
    forward = np.array([own.forward_site for own in every])[which]
    sites = each_distinct([calls.site, forward], lambda *own: _on_forward_line(trace, *own))

    @cache
    def line_alone(site: int) -> int:
        return trace.sites.add(replace(trace.sites.values[site], library=None, callers=[]))

    def entered(number: int, site: int) -> int:
        own = every[number].operator
        return trace.operators.add(replace(own, site=line_alone(site))) if own.name else 0

    numbers, trace.operator_of_call = _numbered(each_distinct([which, sites], entered), is_first)
    for kind in _QUEUEING:
        at = calls.matching(trace[kind].correlation)
        trace[kind].site, trace[kind].operator = sites[at], numbers[at]
