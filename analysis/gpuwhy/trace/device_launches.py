"""Accounts for kernels that are launched from the device, which CUPTI does not trace.

A parent kernel's record ends when its own threads do, but its stream stays busy until its children
have run. So their end is when the stream's next work starts, if that was already queued, or when
the host's wait returns. They enter the trace as one kernel for each parent's name.
"""

from collections.abc import Collection

import numpy as np

from gpuwhy.names import kernel_name, short_name
from gpuwhy.trace.events import COPIES, FROM_DEVICE, Events, Ints, Kind, Trace
from gpuwhy.trace.shape import unknown_launch

# Work that starts later than this after it could have, in nanoseconds, was held up.
_MAX_LATENCY = 20_000
_NEVER = np.iinfo(np.int64).max // 2


def _next_in_stream(trace: Trace, parents: Events) -> tuple[Ints, Ints]:
    """When the next work in each one's stream started, and when it had been queued."""
    work, calls = trace.of(Kind.KERNEL, *COPIES), trace.of(Kind.LAUNCH, Kind.COPY_CALL)
    # A launch can load code before it queues its kernel, and a copy's call can wait for its copy.
    call_times = np.append(np.where(calls.kind == Kind.LAUNCH, calls.end, calls.start), _NEVER)
    queued = call_times[calls.matching(work.correlation)]
    starts, queue_times = np.full((2, len(parents)), _NEVER)
    for stream in np.unique(parents.stream):
        own, in_stream = parents.stream == stream, work.stream == stream
        following = np.searchsorted(work.start[in_stream], parents.start[own], side="right")
        starts[own] = np.append(work.start[in_stream], _NEVER)[following]
        queue_times[own] = np.append(queued[in_stream], _NEVER)[following]
    return starts, queue_times


def _end_of_wait(trace: Trace, parents: Events) -> Ints:
    """Of the first wait that outlasted each parent. One that returned at once shows nothing."""
    waits = trace[Kind.SYNC]
    ends = np.sort(waits.end[waits.end - waits.start > _MAX_LATENCY])
    found: Ints = np.append(ends, _NEVER)[np.searchsorted(ends, parents.end)]
    return found


def _file_set_up_as_loading(trace: Trace, parents: Events) -> None:
    """A process's first such launch takes milliseconds, to set up the device's runtime."""
    launches = trace[Kind.LAUNCH]
    _, first = np.unique(parents.correlation >> 32, return_index=True)
    calls = launches.matching(parents.correlation[first])
    set_up = launches[calls[calls >= 0]]
    loading = Events.of(Kind.COMPILE, set_up.start, set_up.end)
    trace[Kind.COMPILE] = Events.joined([trace[Kind.COMPILE], loading])


def add_device_launches(trace: Trace, launchers: Collection[str], end: int) -> float:
    """`launchers` are the symbols of the kernels that can launch work. Returns the seconds after
    such kernels in which the host was not waiting, so that nothing shows whether the card was."""
    shapes = [n for n, shape in enumerate(trace.shapes.values) if shape.symbol in launchers]
    if not shapes:
        return 0
    parents = trace[Kind.KERNEL][np.isin(trace[Kind.KERNEL].name, shapes)]
    _file_set_up_as_loading(trace, parents)
    next_start, next_queued = _next_in_stream(trace, parents)
    was_held_up = next_start - np.maximum(next_queued, parents.end) > _MAX_LATENCY
    until = np.where(was_held_up, next_start, _end_of_wait(trace, parents))
    is_known = until <= np.minimum(next_start, end)
    unseen = (next_start - parents.end)[~is_known & (next_start < _NEVER)].clip(min=0)

    has_children = is_known & (until - parents.end > _MAX_LATENCY)
    children = parents[has_children]
    children.start, children.end = children.end, until[has_children]
    children.flags = children.flags | FROM_DEVICE
    for shape in shapes:
        parent = short_name(kernel_name(trace.shapes.values[shape].symbol))
        unknown = trace.shapes.add(unknown_launch(f"children of {parent}"))
        children.name = np.where(children.name == shape, unknown, children.name)
    trace[Kind.KERNEL] = Events.joined([trace[Kind.KERNEL], children])
    return 1e-9 * int(unseen.sum())
