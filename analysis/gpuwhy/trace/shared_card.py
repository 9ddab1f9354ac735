"""Finds the time in which the program had work waiting, and another process had the card.

Processes take turns on a card, and the driver records when each of our contexts gets it and loses
it. A kernel that loses the card midway seems to last until it has had it back.
"""

import numpy as np

from gpuwhy.trace.events import COPIES, Events, Kind, Trace
from gpuwhy.trace.spans import Spans

# Passing the card between two of the program's own contexts takes less than this, in nanoseconds.
_MAX_OWN_SWITCH = 1_000_000
# Less than this share of the kernels' time is not worth a line, as with a desktop on the card.
_MIN_SHARE = 0.02


def _others_turns(trace: Trace) -> Spans:
    switches = trace.of(Kind.SWITCHED_IN, Kind.SWITCHED_OUT)
    left, back = switches[:-1], switches[1:]
    is_gap = (left.kind == Kind.SWITCHED_OUT) & (back.kind == Kind.SWITCHED_IN)
    is_gap &= (left.context == back.context) | (back.start - left.start > _MAX_OWN_SWITCH)
    return Spans.covering(left.start[is_gap], back.start[is_gap])


def add_other_processes(trace: Trace) -> None:
    turns = _others_turns(trace)
    if not turns.length:
        return
    runs, launches, copies = trace[Kind.KERNEL], trace[Kind.LAUNCH], trace.of(*COPIES)
    calls = launches.matching(runs.correlation)
    queued = np.where(calls >= 0, np.append(launches.end, 0)[calls], runs.start)
    waiting = Spans.covering(np.minimum(queued, runs.start), runs.end)
    # Copies have engines of their own, and go on meanwhile.
    lost = (turns & waiting) - Spans.covering(copies.start, copies.end)
    if lost.length >= _MIN_SHARE * Spans.covering(runs.start, runs.end).length:
        trace[Kind.OTHER_PROCESS] = Events.of(Kind.OTHER_PROCESS, lost.start, lost.end)


def with_own_kernel_times(trace: Trace) -> Trace:
    """A copy in which each kernel lasts only as long as it had the card."""
    others, runs = trace[Kind.OTHER_PROCESS], trace[Kind.KERNEL][:]
    if not len(others):
        return trace
    runs.end = runs.end - Spans(others.start, others.end).within(runs.start, runs.end)
    return trace.replacing(Kind.KERNEL, runs)
