"""The time breakdown: splits the wall time among categories, counting each moment once."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import numpy as np

from gpuwhy.profile.program import CATEGORIES, Category, Range, TimeBreakdown
from gpuwhy.trace.calls import KINDS, CallTable
from gpuwhy.trace.events import COPIES, Ints, Kind, Trace
from gpuwhy.trace.spans import Spans, covered_by

MAX_RANGES = 200


def _claims(trace: Trace, calls: CallTable, window: Spans) -> dict[Category, Spans]:
    """The intervals of each category, before overlaps between categories are removed."""
    claims: dict[Category, Spans] = {
        "other_processes": covered_by(trace[Kind.OTHER_PROCESS]),
        "kernels": covered_by(trace[Kind.KERNEL]),
        "communication": covered_by(trace[Kind.HOST_EXCHANGE]),
        "profiler": covered_by(trace[Kind.PROFILER]),
        "compile": covered_by(trace[Kind.COMPILE]),
        "context": covered_by(trace[Kind.CONTEXT]),
        "allocation": covered_by(trace[Kind.ALLOCATE], trace[Kind.FREE]),
        "launch": covered_by(trace[Kind.LAUNCH]),
        "waiting": covered_by(trace[Kind.SYNC]),
        "host_recurring": Spans.covering(
            calls.lead_start[calls.recurs], calls.events.start[calls.recurs]
        ),
    }
    for kind in COPIES:
        # The call counts too: the driver stages pageable memory on the host.
        claims[KINDS[kind][1]] = covered_by(trace[kind], calls.events[calls.events.kind == kind])
    work = (Kind.KERNEL, *COPIES, Kind.LAUNCH, Kind.COPY_CALL, Kind.SYNC, Kind.CONTEXT)
    last_work = max((int(trace[kind].end.max()) for kind in work if len(trace[kind])), default=0)
    claims["host_once"] = Spans.between(0, last_work) - covered_by(trace[Kind.TEARDOWN])
    claims["shutdown"] = window
    return claims


def partition(trace: Trace, calls: CallTable, window: Spans) -> dict[Category, Spans]:
    claims = _claims(trace, calls, window)

    def own(category: Category) -> Spans:
        part = claims[category] & window
        # Nearest first: a loop's host work and its launches leave next to nothing between them.
        for higher in reversed(CATEGORIES[: CATEGORIES.index(category)]):
            part = part - claims[higher]
        return part

    with ThreadPoolExecutor() as pool:
        return dict(zip(CATEGORIES, pool.map(own, CATEGORIES), strict=True))


def seconds_by_category(
    parts: dict[Category, Spans], during: Spans, overhead_share: float
) -> TimeBreakdown:
    seconds = {
        c: 1e-9 * int(part.within(during.start, during.end).sum()) for c, part in parts.items()
    }
    ours = overhead_share * seconds["launch"]
    seconds["launch"] -= ours
    seconds["profiler"] += ours
    return {c: s for c, s in seconds.items() if s or c not in ("other_processes", "communication")}


def _late(trace: Trace, queued_in: Spans, window: Spans) -> TimeBreakdown:
    """The seconds of GPU work that was queued during `queued_in`, but ran outside `window`."""
    calls = trace.of(Kind.LAUNCH, Kind.COPY_CALL)
    calls = calls[queued_in.contain(calls.start)]
    late: TimeBreakdown = {}
    for kind in (Kind.KERNEL, *COPIES):
        own = covered_by(trace[kind][calls.matching(trace[kind].correlation) >= 0])
        if length := (own - window).length:
            late["kernels" if kind == Kind.KERNEL else KINDS[kind][1]] = 1e-9 * length
        window = window | own
    return late


def of_range(
    trace: Trace,
    parts: dict[Category, Spans],
    name: str,
    starts: Ints,
    ends: Ints,
    overhead_share: float,
    in_detail: bool,
) -> Range:
    every, first = Spans.covering(starts, ends), Spans.covering(starts[:1], ends[:1])
    summary = Range(name, len(starts), seconds_by_category(parts, every, overhead_share))
    if in_detail:
        summary.late, late = _late(trace, every, every), _late(trace, first, every)
        lines = seconds_by_category(parts, first, overhead_share)
        summary.first = {c: seconds + late.get(c, 0) for c, seconds in lines.items()}
    return summary


def known_ranges(names: Iterable[str]) -> str:
    return f"Its ranges are: {', '.join(map(repr, islice(names, 10))) or 'none'}."


def nvtx_ranges(trace: Trace, end: int) -> dict[str, tuple[Ints, Ints]]:
    """The starts and ends of the NVTX ranges of each name, the longest in total first. A range that
    was left open lasts until `end`."""
    begins, ends = trace[Kind.RANGE_BEGIN], trace[Kind.RANGE_END]
    until = np.append(ends.start, end)[ends.matching(begins.correlation)]
    totals = np.bincount(begins.name, weights=until - begins.start)
    order = np.argsort(begins.name, kind="stable")
    bounds = np.searchsorted(begins.name[order], np.arange(len(totals) + 1))
    members = {name: order[bounds[name] : bounds[name + 1]] for name in np.argsort(-totals) if name}
    return {
        trace.names.values[n]: (begins.start[m], until[m]) for n, m in members.items() if len(m)
    }
