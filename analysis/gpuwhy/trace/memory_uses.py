"""Picks a stretch of the job in which the pointers of every launch and copy were logged."""

from collections.abc import Sequence

import numpy as np

from gpuwhy.profile.format import Kernel
from gpuwhy.profile.types import MAX_MEMORY_USES, MemoryUse
from gpuwhy.trace.events import Ints, Kind, Mask
from gpuwhy.trace.sequence import CallSequence

# A fill, or a kernel with no parameters, has no pointers. More of those in a row end a stretch.
_MAX_WITHOUT_POINTERS = 8


def _longest_stretch(logged: Ints) -> slice:
    """Of these indices of work. Among equals it takes the last, which is furthest from warm-up."""
    stretches = np.split(logged, np.flatnonzero(np.diff(logged) > _MAX_WITHOUT_POINTERS + 1) + 1)
    longest = max(reversed(stretches), key=len)
    return slice(max(longest[0], longest[-1] + 1 - MAX_MEMORY_USES), longest[-1] + 1)


def memory_uses(
    sequence: CallSequence, in_job: Mask, groups: Ints, of_shape: Ints, kernels: Sequence[Kernel]
) -> list[MemoryUse]:
    """`in_job` and `groups` have a value for each call, and `of_shape` the index of each shape's
    kernel, or -1."""
    trace, work, pointers = sequence.trace, sequence.work, sequence.trace[Kind.POINTER]
    calls = np.unique(np.searchsorted(sequence.calls.start, pointers.start))
    calls = calls[calls < len(sequence)]
    calls = calls[in_job[calls]]
    logged = np.searchsorted(work.call, calls)
    logged = logged[np.append(work.call, -1)[logged] == calls]
    if len(logged) < 2:
        return []
    own = _longest_stretch(logged)
    correlations = sequence.calls.correlation[work.call[own]]
    pointers = pointers[np.isin(pointers.correlation, correlations)]
    numbers: dict[tuple[int, int], int] = {}
    buffers: dict[int, dict[int, int]] = {}
    columns = (pointers.correlation, pointers.bytes, pointers.content)
    for correlation, offset, address in zip(*(column.tolist() for column in columns), strict=True):
        number = numbers.setdefault((correlation >> 32, address), len(numbers))
        buffers.setdefault(correlation, {})[offset] = number
    rows = (correlations, groups[work.call[own]], work.shape[own], work.end[own] - work.start[own])
    return [
        MemoryUse(
            kernels[of_shape[shape]].id if shape >= 0 and of_shape[shape] >= 0 else None,
            1e-9 * length,
            buffers.get(correlation, {}),
            trace.shapes.values[shape].blocks if shape >= 0 else 0,
            group if group >= 0 else None,
        )
        for correlation, group, shape, length in zip(*(row.tolist() for row in rows), strict=True)
    ]
