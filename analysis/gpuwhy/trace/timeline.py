"""The timeline that a profile stores: each category's share over time, and the first events."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from gpuwhy.names import kernel_name, short_name
from gpuwhy.profile.program import Category, Timeline
from gpuwhy.trace.events import COPIES, Events, Ints, Kind, Table, Trace
from gpuwhy.trace.spans import Spans

SLICES = 400
MAX_SPANS = 20_000

_HOST_KINDS = (
    Kind.CONTEXT, Kind.COMPILE, Kind.ALLOCATE, Kind.FREE, Kind.LAUNCH, Kind.COPY_CALL, Kind.SYNC,
)  # fmt: skip


def _label(trace: Trace, kind: Kind, name: int) -> str:
    if kind == Kind.KERNEL:
        return short_name(kernel_name(trace.shapes.values[name].symbol))
    text = trace.names.values[name]
    if kind == Kind.LAUNCH:
        return "launch " + short_name(kernel_name(text))
    return text or ("load code" if kind == Kind.COMPILE else kind.name.lower().replace("_", " "))


def _operator_label(trace: Trace, number: int) -> str:
    own = trace.operators.values[number]
    line = trace.sites.values[own.site or 0].location
    shapes = " ".join(str(tensor.shape) for tensor in own.inputs[:3] if tensor.shape)
    parts = (own.name, shapes, own.module, "backward" * own.backward)
    return " ".join(filter(None, (*parts, f"{line.file}:{line.line}" if line else "")))


def _operator_spans(trace: Trace, events: Events) -> Iterator[tuple[int, int, int, int]]:
    """The stream, the operator, the start and the end of each piece of the GPU's work."""
    work, calls = events[events.kind <= Kind.COPY_ON_DEVICE], events[events.operator > 0]
    numbers = np.append(calls.operator, 0)[calls.matching(work.correlation)]
    columns = (work.stream, trace.operator_of_call[numbers], work.start, work.end)
    return (row for row in zip(*(column.tolist() for column in columns), strict=True) if row[1])


def timeline(
    trace: Trace,
    parts: dict[Category, Spans],
    ranges: dict[str, tuple[Ints, Ints]],
    start: int,
    end: int,
) -> Timeline:
    edges = np.linspace(start, end, SLICES + 1).astype(np.int64)
    widths = np.diff(edges).clip(min=1)
    shares = {
        c: (np.diff(part.until(edges)) / widths).round(3).tolist()
        for c, part in parts.items()
        if part.length
    }

    kinds = (Kind.KERNEL, *COPIES, *_HOST_KINDS)
    events = Events.joined([trace[kind][:MAX_SPANS] for kind in kinds])[:MAX_SPANS]
    tracks, names = Table(""), Table("")
    lanes: dict[tuple[bool, int], int] = {}
    labels: dict[tuple[int, int], int] = {}
    spans = []

    def add(track: int, name: int, begin: int, until: int) -> None:
        spans.append((track, name, max(begin - start, 0) / 1e9, max(until - begin, 0) / 1e9))

    streams_and_threads = np.where(events.kind <= Kind.COPY_ON_DEVICE, events.stream, events.thread)
    columns = (events.kind, events.name, streams_and_threads, events.start, events.end)
    for kind, name, lane, begin, until in zip(
        *(column.tolist() for column in columns), strict=True
    ):
        on_card = kind <= Kind.COPY_ON_DEVICE
        if (on_card, lane) not in lanes:  # Numbered afresh, as thread ids tell of the machine.
            number = 1 + sum(known == on_card for known, _ in lanes)
            lanes[on_card, lane] = tracks.add(
                f"{'GPU stream' if on_card else 'host thread'} {number}"
            )
        if (kind, name) not in labels:
            labels[kind, name] = names.add(_label(trace, Kind(kind), name))
        add(lanes[on_card, lane], labels[kind, name], begin, until)
    total = sum(len(trace[kind]) for kind in kinds) + sum(len(s) for s, _ in ranges.values())
    label_of = cache(lambda number: names.add(_operator_label(trace, number)))
    for stream, operator, begin, until in _operator_spans(trace, events):
        track = tracks.add(f"operators on {tracks.values[lanes[True, stream]]}")
        add(track, label_of(operator), begin, until)
        total += 1
    for text, (starts, ends) in ranges.items():
        track, label = tracks.add(f"NVTX: {text}"), names.add(text)
        for begin, until in list(zip(starts, ends, strict=True))[: MAX_SPANS // len(ranges)]:
            add(track, label, int(begin), int(until))
    return Timeline(
        (end - start) / 1e9, shares, spans, tracks.values, names.values, total - len(spans)
    )
