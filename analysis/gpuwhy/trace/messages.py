"""Works out what each of a trace's exchanges with other ranks carries."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np

from gpuwhy.library_names import collective_name, collective_of_kernel, is_internal_range
from gpuwhy.names import kernel_name
from gpuwhy.profile.communication import Message
from gpuwhy.trace.events import Events, Ints, Kind, Mask, Trace

#: NCCL's own ranges, as in "ncclAllReduce"; PyTorch's, as in "nccl:all_reduce"; and MPI's calls.
_RANGE = re.compile(r"(nccl(?=[A-Z])|nccl:|gloo:|MPI_)(\w+)")
#: Since version 2.26, NCCL's payloads begin with a hash of the communicator, and not the size.
_MAX_BYTES = 2**48
_MAX_GROUP = 2**63 - 1


def is_librarys_range(name: str) -> bool:
    return _RANGE.match(name) is not None or is_internal_range(name)


def communicating_shapes(trace: Trace) -> Mask:
    """For each of the trace's shapes, whether its kernel exchanges data with other cards."""
    symbols = [shape.symbol for shape in trace.shapes.values]
    known = {symbol: bool(collective_of_kernel(kernel_name(symbol))) for symbol in set(symbols)}
    return np.array([known[symbol] for symbol in symbols])


def _ranges(trace: Trace, library: str) -> tuple[Events, list[Message]]:
    """The starts of that library's ranges that stand for an exchange, and their messages."""
    marks = map(_RANGE.match, trace.names.values)
    names = [collective_name(m[2]) if m and m[1].startswith(library) else None for m in marks]
    begins = trace[Kind.RANGE_BEGIN]
    begins = begins[np.array([name is not None for name in names])[begins.name]]

    def message(name: int, first: int, second: int) -> Message:
        if 0 <= first < _MAX_BYTES:
            return Message(names[name] or "", first or None)
        size = second if 0 < second < _MAX_BYTES else None
        return Message(names[name] or "", size, group=first & _MAX_GROUP)

    columns = (begins.name.tolist(), begins.bytes.tolist(), begins.content.tolist())
    return begins, list(map(message, *columns))


def _joined(messages: list[Message]) -> Message:
    """NCCL runs a group of calls as one kernel. Sends and receives run side by side."""
    sizes: Counter[str] = Counter()
    for message in messages:
        sizes[message.name] += message.bytes or 0
    ((name, size),) = sizes.most_common(1)
    name = "send_recv" if sizes.keys() == {"send", "recv"} else name
    return Message(name, size or None, group=messages[-1].group)


def _of_launches(trace: Trace, launches: Events) -> Ints:
    """The id of each launch's message, from the ranges that its thread began since the last."""
    ranges, messages = _ranges(trace, "nccl")
    pending: dict[int, list[Message]] = {}
    found, next_range = np.zeros(len(launches), np.int64), 0
    threads, until = ranges.thread.tolist(), np.searchsorted(ranges.start, launches.start, "right")
    for number, (thread, end) in enumerate(zip(launches.thread.tolist(), until, strict=True)):
        for at in range(next_range, end):
            pending.setdefault(threads[at], []).append(messages[at])
        next_range = end
        if own := pending.pop(thread, None):
            found[number] = trace.messages.add(_joined(own))
    return found


def _name_kernels(trace: Trace) -> None:
    kernels, launches = trace[Kind.KERNEL], trace[Kind.LAUNCH]
    which = np.flatnonzero(communicating_shapes(trace)[kernels.name])
    if not len(which):
        return
    own = kernels[which]
    launches = launches[own.matching(launches.correlation) >= 0]
    by_range = np.append(_of_launches(trace, launches), 0)[launches.matching(own.correlation)]
    by_name = np.zeros(len(trace.shapes.values), np.int64)
    for shape in np.unique(own.name):
        named = collective_of_kernel(kernel_name(trace.shapes.values[shape].symbol))
        by_name[shape] = trace.messages.add(Message(named or ""))
    content = np.zeros(len(kernels), np.int64)
    content[which] = np.select(
        [own.content > 0, by_range > 0], [own.content, by_range], by_name[own.name]
    )
    trace[Kind.KERNEL] = replace(kernels, content=content)


def _marked(trace: Trace, prefix: str, library: str) -> Events:
    """The exchanges on the host that a library's ranges mark."""
    begins, messages = _ranges(trace, prefix)
    ends = trace[Kind.RANGE_END]
    until = np.append(ends.start, 0)[ends.matching(begins.correlation)].clip(min=begins.start)
    return Events.of(
        Kind.HOST_EXCHANGE,
        begins.start,
        until,
        content=list(map(trace.messages.add, messages)),
        thread=begins.thread,
        name=trace.names.add(library) if messages else 0,
    )


def _between_gloos_calls(trace: Trace) -> Events:
    """One of Gloo's threads waits for the data to be downloaded, exchanges it, and uploads the
    result in the same stream. The line that queued the download is the caller."""
    is_gloos = np.array([site.library == "Gloo" for site in trace.sites.values])
    if not is_gloos.any():
        return trace[Kind.HOST_EXCHANGE]
    calls = Events.joined(
        [own[is_gloos[own.site]] for own in (trace[Kind.SYNC], trace[Kind.COPY_CALL])]
    )
    calls = calls[np.argsort(calls.thread, kind="stable")]
    uploads, downloads = trace[Kind.COPY_TO_DEVICE], trace[Kind.COPY_TO_HOST]
    made = uploads.matching(calls.correlation)[1:]
    at = np.flatnonzero((calls.kind[:-1] == Kind.SYNC) & (made >= 0) & (np.diff(calls.thread) == 0))
    waits, uploads = calls[at], uploads[made[at]]
    start, site, copying = np.array(waits.end), np.zeros(len(at), np.int64), trace[Kind.COPY_CALL]
    for stream in np.unique(uploads.stream):
        own, down = np.flatnonzero(uploads.stream == stream), downloads[downloads.stream == stream]
        last = np.searchsorted(down.start, uploads.start[own]) - 1
        own, down = own[last >= 0], down[last[last >= 0]]
        start[own] = np.minimum(down.start, start[own])
        site[own] = np.append(copying.site, 0)[copying.matching(down.correlation)]
    ids = [trace.messages.add(Message("collective", size)) for size in uploads.bytes.tolist()]
    name = trace.names.add("Gloo")
    return Events.of(
        Kind.HOST_EXCHANGE,
        start,
        uploads.end,
        content=ids,
        site=site,
        thread=waits.thread,
        name=name,
    )


def add_messages(trace: Trace) -> None:
    """Gives each communicating kernel its message, and adds the exchanges on the host."""
    _name_kernels(trace)
    by_gloo = _marked(trace, "gloo", "Gloo") or _between_gloos_calls(trace)
    trace[Kind.HOST_EXCHANGE] = Events.joined([by_gloo, _marked(trace, "MPI", "MPI")])
