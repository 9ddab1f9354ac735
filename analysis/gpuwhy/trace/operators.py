"""Sums the job's GPU work by the operator that queued it."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from gpuwhy.profile.format import Kernel
from gpuwhy.profile.operators import MAX_OPERATORS, Operator
from gpuwhy.trace.events import Ints, Mask
from gpuwhy.trace.sequence import CallSequence


def operators_of_job(
    sequence: CallSequence, in_job: Mask, of_work: Ints, kernels: Sequence[Kernel]
) -> list[Operator]:
    """The costliest, in order of cost. `in_job` marks the job's calls, and `of_work` has, for
    each piece of GPU work, the index of its kernel in `kernels`, or -1."""
    trace, work = sequence.trace, sequence.work
    if len(trace.operators.values) == 1:
        return []
    call = (sequence.calls.operator * in_job)[work.call]
    operator, times = trace.operator_of_call[call], work.end - work.start
    cost = np.bincount(operator, times, len(trace.operators.values))
    counts = np.bincount(
        trace.operator_of_call[np.flatnonzero(np.bincount(call))], minlength=len(cost)
    )
    cost[0] = 0
    costliest = np.argsort(-cost, kind="stable")[: min(np.count_nonzero(cost), MAX_OPERATORS)]
    found = {
        number: replace(trace.operators.values[number], calls=int(counts[number]), kernels={})
        for number in costliest.tolist()
    }
    slots = len(kernels) + 1  # The first is for copies, and for kernels that the profile left out.
    pairs, which = np.unique(operator * slots + of_work + 1, return_inverse=True)
    for pair, time in zip(pairs.tolist(), np.bincount(which, times).tolist(), strict=True):
        if (own := found.get(pair // slots)) and pair % slots:
            own.kernels[kernels[pair % slots - 1].id] = 1e-9 * time
        elif own:
            own.copy_seconds = 1e-9 * time
    return sorted(found.values(), key=lambda own: (-own.seconds, own.backward, own.name))
