"""Finds the launches with which a library times its candidate kernels.

An autotuner, such as Triton's, XLA's or cuDNN's, works inside one of the user's calls. It loads a
candidate, runs it together with a few helper kernels, waits for the GPU, and goes on to the next.
"""

from itertools import pairwise

import numpy as np

from gpuwhy.profile.types import Location
from gpuwhy.trace.events import Ints, Kind, Mask
from gpuwhy.trace.sequence import FIRST_KERNEL_SYMBOL, CallSequence

#: A trial runs the candidate, and kernels that flush the cache, delay the stream or check results.
MAX_KERNELS_IN_TRIAL = 8
_MAX_LOADS = 5000
# The last trial has no load after it, so it is recognised by being about as long as the others.
_MAX_LAST_TRIAL_RATIO = 3


def _library_lines(sequence: CallSequence) -> Ints:
    """A number for the user's line of each call into a framework or a library; 0 for others. A
    framework's own threads, on which XLA tunes, have no line and share one number."""
    numbers: dict[Location | None, int] = {}
    of_site = [
        numbers.setdefault(site.location, len(numbers) + 1)
        if site.framework != "cuda" or (site.location and site.library)
        else 0
        for site in sequence.trace.sites.values
    ]
    return np.array(of_site)[sequence.calls.site]


def _trial_length(symbols: Ints) -> int:
    """How many of these calls, up to the last wait, could be a trial."""
    waits = np.flatnonzero(symbols == Kind.SYNC)
    kernels = np.unique(symbols[symbols >= FIRST_KERNEL_SYMBOL])
    return int(waits[-1]) + 1 if len(waits) and 0 < len(kernels) <= MAX_KERNELS_IN_TRIAL else 0


def autotuning_calls(sequence: CallSequence) -> Mask:
    tuning = np.zeros(len(sequence), np.bool_)
    # A kernel that is loaded lazily is loaded inside a call, which is the first to end after it.
    loaded_at = sequence.trace[Kind.COMPILE].end[:_MAX_LOADS]
    if len(loaded_at) < 2 or not (lines := _library_lines(sequence)).any():
        return tuning
    loads = np.unique(np.searchsorted(np.maximum.accumulate(sequence.calls.end), loaded_at))
    loads = loads[loads < len(sequence)]
    line_ends = np.append(np.flatnonzero(np.diff(lines)) + 1, len(lines))
    ends = line_ends[np.searchsorted(line_ends, loads, side="right")]
    for end in np.unique(ends[lines[loads] > 0]):
        own, longest = loads[ends == end], 0
        for start, following in pairwise(own):
            if _trial_length(sequence.symbols[start:following]):
                tuning[start:following], longest = True, max(longest, following - start)
        last = _trial_length(sequence.symbols[own[-1] : end])
        if last <= _MAX_LAST_TRIAL_RATIO * longest:
            tuning[own[-1] : own[-1] + last] = True
    return tuning
