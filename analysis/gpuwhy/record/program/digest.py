"""Reduces the trace of a run to a profile."""

import ctypes
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from gpuwhy import units
from gpuwhy.errors import GpuwhyError
from gpuwhy.names import short_name
from gpuwhy.profile.format import Ceilings, Missing, Profile
from gpuwhy.profile.program import Calls, Program
from gpuwhy.record import journal, kernels
from gpuwhy.record.common import empty_profile
from gpuwhy.record.program import ledger, rivals, shared_card
from gpuwhy.record.program.calls import CallTable
from gpuwhy.record.program.compilation import add_sampled_compilation
from gpuwhy.record.program.device_launches import add_device_launches
from gpuwhy.record.program.events import FROM_DEVICE, IN_GRAPH, MANAGED, Ints, Kind, Trace
from gpuwhy.record.program.failures import failures
from gpuwhy.record.program.launches import (
    Sample,
    Traced,
    launches_by_symbol,
    samples,
    traced_kernels,
)
from gpuwhy.record.program.process import Outcome
from gpuwhy.record.program.spans import Spans
from gpuwhy.record.program.timeline import timeline
from gpuwhy.record.sources import Sources


@dataclass
class Digest:
    """A profile that has its trace, and what the later runs need to know."""

    profile: Profile
    program: Program
    sources: Sources
    traced: list[Traced]
    launches: dict[str, int]
    samples: list[Sample]


def _reuse_freed_memory() -> None:
    """glibc returns each large array to the system, and faulting its pages in again would take
    longer than the arithmetic on a trace of millions of events."""
    trim_threshold, mmap_threshold, arena_max = -1, -3, -8
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(trim_threshold, 2**30)
        mallopt(mmap_threshold, 2**25)
        mallopt(arena_max, 1)


def _window(
    ranges: dict[str, tuple[Ints, Ints]], name: str | None, whole: Spans
) -> tuple[Spans, list[Missing]]:
    if name is None:
        return whole, []
    if name in ranges:
        return Spans.covering(*ranges[name]) & whole, []
    reason = f"no NVTX range is named {name!r}, so the whole program is shown"
    return whole, [Missing("range", reason, ledger.known_ranges(ranges))]


def _without_tracing(calls: Calls, share: float) -> Calls:
    if calls.kind == "launch":
        calls.name = kernels.kernel_name(calls.name)
        calls.exposed_seconds *= 1 - share
        calls.median_seconds *= 1 - share
    return calls


def _unrecorded(trace: Trace, program: Program, complete: bool) -> list[Missing]:
    # Launches into a graph that is being captured leave no record either.
    captured = np.any(trace[Kind.COMPILE].flags & IN_GRAPH)
    recorded = np.count_nonzero(trace[Kind.KERNEL].flags & FROM_DEVICE == 0)
    unrecorded = recorded + program.lost_records < len(trace[Kind.LAUNCH])
    if complete and unrecorded and not captured and not program.failures:
        reason = "another profiler in the process took the records of some kernels"
        return [Missing("trace", reason, "Run it without torch.profiler or a similar tool.")]
    if program.lost_records and not program.failures:
        return [
            Missing("trace", f"CUPTI lost {program.lost_records:,} records, so totals read low")
        ]
    return []


def _untraced_children(traced: list[Traced]) -> list[Missing]:
    parents = [entry.kernel for entry in traced if entry.launches_work]
    if not parents:
        return []
    name = short_name(max(parents, key=lambda kernel: kernel.launches).name)
    reason = (
        f"CUPTI does not trace those that {name} launches. The time for which they held up their"
        " stream is counted as the GPU's, but they were not looked into"
    )
    return [
        Missing(
            "kernels launched from the device",
            reason,
            "To have one explained, launch it from the host.",
        )
    ]


def _drop_unrecorded_end(trace: Trace) -> list[Missing]:
    """When a run is cut short, its last kernels have no times. The host's wait for them must not
    pass for an idle GPU, so the calls from there on are left out too."""
    launches = trace[Kind.LAUNCH]
    recorded = np.flatnonzero(trace[Kind.KERNEL].matching(launches.correlation) >= 0)
    first = int(recorded[-1]) + 1 if len(recorded) else 0
    if first == len(launches):
        return []
    for kind in (Kind.LAUNCH, Kind.COPY_CALL, Kind.SYNC):
        trace[kind] = trace[kind][trace[kind].start < launches.start[first]]
    name = short_name(kernels.kernel_name(trace.names.values[launches.name[first]]))
    count = units.counted(len(launches) - first, "launch", "launches")
    return [Missing("the end of the trace", f"the last {count}, from {name} on, left no times")]


def digest(
    journals: Sequence[journal.Journal],
    outcome: Outcome,
    name: str,
    only_range: str | None,
    ceilings: Ceilings | None,
    cpu_range: str | None = None,
    launchers: Collection[str] = (),
) -> Digest:
    """`launchers` are the symbols of the kernels that can launch work from the device."""
    _reuse_freed_memory()
    sources = Sources()
    trace = Trace(journals, sources)
    add_sampled_compilation(trace)
    records = [record for log in journals for record in log.records]
    whole = Spans.between(outcome.start, outcome.end)
    if not whole.length:
        raise GpuwhyError("the program ended before anything could be measured")
    ranges = ledger.nvtx_ranges(trace, outcome.end)
    window, missing = _window(ranges, only_range, whole)
    rival, lacking = rivals.from_range(trace, ranges, cpu_range) if cpu_range else (None, [])
    missing += lacking
    kept = {*list(ranges)[: ledger.MAX_RANGES], only_range}
    ranges = {text: times for text, times in ranges.items() if text in kept}
    complete = outcome.ending == "exit" and all(log.all(journal.End) for log in journals)
    failed = failures(trace, journals)
    if not complete and not failed:
        missing = missing + _drop_unrecorded_end(trace)
    unseen_seconds = add_device_launches(trace, launchers, outcome.end)
    shared_card.add_other_processes(trace)
    own_times = shared_card.with_own_kernel_times(trace)
    with ThreadPoolExecutor() as pool:  # NumPy lets go of the GIL.
        finding_kernels = pool.submit(traced_kernels, own_times, window)
        calls = CallTable(trace, window, outcome.start)
        parts = ledger.partition(trace, calls, window)
        drawing = pool.submit(timeline, trace, parts, ranges, outcome.start, outcome.end)
        groups = calls.groups(parts)
    share = ledger.traced_share(ceilings)
    program = Program(
        name=name,
        ledger=ledger.ledger(parts, window, share),
        ending=outcome.ending,
        status=outcome.status,
        only_range=None if window is whole else only_range,
        processes=len(journals),
        managed_memory=bool(np.any(trace[Kind.ALLOCATE].flags & MANAGED)),
        lost_records=sum(lost.records for lost in journal.of_kind(records, journal.Lost)),
        unseen_seconds=unseen_seconds,
        sites=trace.sites.values,
        calls=[_without_tracing(group, share) for group in groups],
        ranges=[
            ledger.of_range(trace, parts, text, *times, share, in_detail=text == only_range)
            for text, times in ranges.items()
        ],
        failures=failed,
        timeline=drawing.result(),
        rival=None if window is whole else rival,
    )
    traced = finding_kernels.result()
    for entry in traced:
        entry.launches_work = entry.launch.symbol in launchers
    missing += _untraced_children(traced)
    devices = journal.of_kind(records, journal.Device)
    profile = empty_profile()
    profile.complete = complete
    profile.card = devices[0].card() if devices else None
    profile.ceilings, profile.program, profile.sources = ceilings, program, sources.lines
    profile.kernels = [entry.kernel for entry in traced]
    profile.missing = (
        journal.missing_in(records) + missing + _unrecorded(trace, program, profile.complete)
    )
    return Digest(
        profile, program, sources, traced, launches_by_symbol(trace), samples(own_times, journals)
    )
