"""Gives JAX's launches their operators, from the NVTX ranges that XLA puts around them."""

import re

import numpy as np

from gpuwhy.profile.operators import Operator
from gpuwhy.trace.events import Events, Ints, Kind, Trace, each_distinct

#: As in "Thunk:#name=jit(mul)/mul,hlo_op=wrapped_multiply#" and "XlaModule:#hlo_module=jit_step#".
_THUNK = re.compile(r"Thunk:#(?:.*,)?hlo_op=([\w-]{1,100})")
_MODULE = re.compile(r"XlaModule:#(?:.*,)?hlo_module=([\w-]{1,100})")


def _around(trace: Trace, calls: Events, marked: list[str]) -> tuple[Ints, Ints]:
    """For each call, the number and the name of the marked range that holds it, or else 0. Only the
    last to begin on its thread is looked at."""
    begins, ends = trace[Kind.RANGE_BEGIN], trace[Kind.RANGE_END]
    begins = begins[np.array(list(map(bool, marked)))[begins.name]]
    until = np.append(ends.start, 0)[ends.matching(begins.correlation)]
    numbers = np.zeros(len(calls), np.int64)
    for thread in np.unique(begins.thread):
        own, which = np.flatnonzero(begins.thread == thread), calls.thread == thread
        last = np.searchsorted(begins.start[own], calls.start[which], side="right") - 1
        numbers[which] = (own[last] + 1) * ((last >= 0) & (calls.end[which] <= until[own[last]]))
    return numbers, np.append(0, begins.name)[numbers]


def add_xla_operators(trace: Trace) -> None:
    """An operator is an instruction of XLA's, and its module the jitted function. A trace that has
    PyTorch's operators keeps those."""
    thunks, modules = (
        [match[1] if (match := mark.match(name)) else "" for name in trace.names.values]
        for mark in (_THUNK, _MODULE)
    )
    if len(trace.operators.values) > 1 or not any(thunks):
        return

    def entered(thunk: int, module: int, site: int) -> int:
        own = Operator(thunks[thunk], module=modules[module] or None, site=site)
        return trace.operators.add(own) if own.name else 0

    trace.operator_of_call = np.zeros(len(trace[Kind.RANGE_BEGIN]) + 1, np.int64)
    for calls in filter(len, (trace[Kind.COPY_CALL], trace[Kind.LAUNCH])):
        calls.operator, thunk = _around(trace, calls, thunks)
        columns = [thunk, _around(trace, calls, modules)[1], calls.site]
        trace.operator_of_call[calls.operator] = each_distinct(columns, entered)
