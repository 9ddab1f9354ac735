"""Finds the step that repeats around a kernel, from the order of the launches alone.

A step is marked by an anchor: a launch that occurs once in each. Where loops are nested, the step
is the outermost one that has work of its own, so it is a training step and not one of its layers.
Occasional extra work, such as logging, does not make an outer step.
"""

from collections.abc import Iterator

import numpy as np

from gpuwhy.trace.events import Ints
from gpuwhy.trace.sequence import FIRST_KERNEL_SYMBOL, CallSequence

MIN_ITERATIONS = 3
#: A step with this many iterations is preferred to an outer one with fewer, such as an epoch.
PREFERRED_ITERATIONS = 5
#: An outer loop needs kernels of its own with this share of the launches or of the kernels' time.
MIN_OWN_SHARE = 0.015
#: How many times one kernel may occur in a step and still mark it.
MAX_OCCURRENCES = 128
# An anchor is regular if this share of its gaps is within this ratio of the median gap.
_REGULAR_SHARE, _REGULAR_RATIO = 0.7, 1.25
# A longer period is taken only if it explains this much more of the gaps than a shorter one.
_MIN_IMPROVEMENT = 0.03
_MAX_CANDIDATES = 40
_MAX_GAPS_COMPARED = 4096


def _period(*columns: Ints) -> int:
    """The least number of rows after which the values in these columns repeat."""
    rows = np.stack([column[-_MAX_GAPS_COMPARED:] for column in columns])
    periods = range(1, min(MAX_OCCURRENCES, (rows.shape[1] + 1) // 2) + 1)
    if rows.shape[1] < 2:
        return 1
    matches = np.array([(rows[:, p:] == rows[:, :-p]).all(axis=0).mean() for p in periods])
    best = int(np.argmax(matches >= matches.max() - _MIN_IMPROVEMENT))
    return best + 1 if matches[best] >= _REGULAR_SHARE else 1


def _is_regular(anchors: Ints) -> bool:
    # The first iteration may hold set-up of any length.
    gaps = np.diff(anchors)[int(len(anchors) > MIN_ITERATIONS) :]
    usual = np.median(gaps)
    near = (gaps <= _REGULAR_RATIO * usual) & (usual <= _REGULAR_RATIO * gaps)
    return bool(near.mean() >= _REGULAR_SHARE)


class _Launches:
    """The launches in a stretch of the calls, without those of occasional extra work."""

    def __init__(self, sequence: CallSequence, main: int, start: int, end: int) -> None:
        self._sequence = sequence
        calls = start + np.flatnonzero(sequence.symbols[start:end] >= FIRST_KERNEL_SYMBOL)
        symbols = sequence.symbols[calls]
        first, last = np.flatnonzero(symbols == main)[[0, -1]]
        around = symbols[first : last + 1]
        counts = np.bincount(around, minlength=symbols.max() + 1)
        times = np.bincount(around, sequence.gpu_time[calls[first : last + 1]], len(counts))
        levels, level = np.unique(counts, return_inverse=True)
        shares = [np.cumsum(np.bincount(level, w)) / max(w.sum(), 1) for w in (counts, times)]
        min_count = min(levels[np.argmax(np.maximum(*shares) >= MIN_OWN_SHARE)], counts[main])
        # An anchor occurs once less between the main kernel's first launch and its last.
        is_kept = counts >= max(min_count - 1, MIN_ITERATIONS - 1)
        #: The symbols that could be anchors, the rarest first.
        self.candidates = [int(s) for s in np.argsort(counts, kind="stable") if is_kept[s]]
        kept = is_kept[symbols]
        self.calls, self._symbols = (calls, symbols) if kept.all() else (calls[kept], symbols[kept])
        self._main = np.flatnonzero(self._symbols == main)

    def _surrounds_main(self, anchors: Ints) -> bool:
        before, until = np.searchsorted(self._main, anchors[[0, -1]])
        return bool(2 * (until - before) >= len(self._main))

    def anchors(self, symbol: int) -> Ints:
        """One launch of this symbol in each step, as indices into `calls`; or none."""
        found = np.flatnonzero(self._symbols == symbol)
        after_others = found[np.diff(found, prepend=-2) > 1]
        if len(after_others) >= MIN_ITERATIONS and self._surrounds_main(after_others):
            found = after_others
        if len(found) < MIN_ITERATIONS:
            return found[:0]
        streams = self._sequence.streams(self.calls[found[1:]])
        period = max(_period(np.diff(found)), _period(np.diff(found), streams))
        found = found[(len(found) - 1) % period :: period]
        if len(found) >= MIN_ITERATIONS:
            gap = np.median(np.diff(found))
            found = found[(found > self._main[0] - gap) & (found < self._main[-1] + gap)]
        return found if len(found) >= MIN_ITERATIONS and self._surrounds_main(found) else found[:0]

    def regular_anchors(self) -> Iterator[Ints]:
        """The anchors that mark steps of about equal length, the outermost first."""
        stride = max(len(self.candidates) // _MAX_CANDIDATES, 1)
        for symbol in self.candidates[::stride]:
            if len(anchors := self.anchors(symbol)) and _is_regular(anchors):
                yield anchors


def find_anchors(sequence: CallSequence, main: int, start: int, end: int) -> Ints:
    """The anchors of the loop, among the calls from `start` to `end`, that launches the kernel with
    the symbol `main`. They are indices into the calls. There are none if there is no such loop."""
    launches, fallback = _Launches(sequence, main, start, end), None
    for anchors in launches.regular_anchors():
        if len(anchors) >= PREFERRED_ITERATIONS:
            return launches.calls[anchors]
        fallback = anchors if fallback is None else fallback
    # Where the steps vary too much to be told apart, each launch of the main kernel is one.
    return launches.calls[launches.anchors(main) if fallback is None else fallback]
