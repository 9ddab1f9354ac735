"""Finds the job of a profile that has none stored, from the first events that its timeline holds.

Those events have no call sites and no correlation ids. They are joined to each other by their
order, and to the profile's groups of calls by their names and times. Such a timeline labels each
kernel with its scoped name. Where it ends inside the loop, the loop is taken to go on as it began,
for as many launches as the profile counts.
"""

import math
from collections import defaultdict, deque
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from gpuwhy.names import scoped_name
from gpuwhy.profile.format import Kernel
from gpuwhy.profile.program import (
    SUMMED_FIELDS,
    Calls,
    Job,
    KernelUse,
    Program,
    TimeBreakdown,
    Timeline,
)
from gpuwhy.trace.autotuning import autotuning_calls
from gpuwhy.trace.calls import KINDS
from gpuwhy.trace.events import COPIES, Events, Ints, Kind, Trace
from gpuwhy.trace.excerpts import ExcerptSource
from gpuwhy.trace.job import summary
from gpuwhy.trace.loops import FoundLoop, find_loops
from gpuwhy.trace.sequence import CallSequence
from gpuwhy.trace.shape import Launch
from gpuwhy.trace.spans import Spans
from gpuwhy.trace.timeline import MAX_SPANS

_KIND_OF = {name: kind for kind, (name, _) in KINDS.items()}
_CATEGORY_OF = dict(KINDS.values())
_COPY_LABELS = {kind.name.lower().replace("_", " "): kind for kind in COPIES}
_MAX_SECONDS = 1e8
_MAX_NAMESAKES = 64
_MAX_MEAN_RATIO = 2


@dataclass
class _Span:
    label: str
    lane: int
    start: int
    end: int


def _spans(timeline: Timeline, track_prefix: str) -> list[_Span]:
    return sorted(
        (
            _Span(timeline.names[name], track, round(1e9 * start), round(1e9 * (start + seconds)))
            for track, name, start, seconds in timeline.spans
            if timeline.tracks[track].startswith(track_prefix) and start + seconds < _MAX_SECONDS
        ),
        key=lambda span: span.start,
    )


def _label(calls: Calls) -> str:
    return f"launch {scoped_name(calls.name)}" if calls.kind == "launch" else calls.name


def _groups_of(spans: list[_Span], groups: list[Calls]) -> list[int]:
    """For each call, the group of its name that is furthest behind an even pace, or -1."""
    by_label: dict[str, list[int]] = defaultdict(list)
    for number, calls in enumerate(groups):
        by_label[_label(calls)].append(number)
    taken, found = [0] * len(groups), []
    for span in spans:
        at = 1e-9 * span.start
        options = [
            number
            for number in by_label.get(span.label, [])[:_MAX_NAMESAKES]
            if groups[number].first_at - 1e-7 <= at <= groups[number].last_at + 1e-7
        ]
        found.append(min(options, key=lambda n: taken[n] / groups[n].count, default=-1))
        if options:
            taken[found[-1]] += 1
    return found


def _part(calls: Calls, count: int, gpu_seconds: float) -> Calls:
    """So many of the calls, other than the first."""
    count = min(count, calls.count)
    sums = {name: getattr(calls, name) * count / calls.count for name in SUMMED_FIELDS}
    # Only the later calls have leads, or can repeat what was copied before.
    for name in ("lead_seconds", "lead_idle_seconds", "repeated_bytes"):
        sums[name] = getattr(calls, name) * min(count / max(calls.count - 1, 1), 1)
    if count < calls.count:  # The first may have taken far longer.
        sums["exposed_seconds"] = min(
            sums["exposed_seconds"], gpu_seconds + _MAX_MEAN_RATIO * count * calls.median_seconds
        )
    sums |= {"gpu_seconds": gpu_seconds, "first_lead_idle_seconds": 0}
    return replace(calls, count=count, **sums)


class _Rebuilt:
    """The timeline's events as a trace."""

    def __init__(self, program: Program, timeline: Timeline, kernels: list[Kernel]) -> None:
        self.trace, self._groups = Trace(), program.calls
        self.trace.sites.values += program.sites[1:]
        spans = _spans(timeline, "host")
        found = zip(spans, _groups_of(spans, program.calls), strict=True)
        known = [(span, number) for span, number in found if number >= 0]
        self.groups = np.array([number for _, number in known], np.int64)
        self.calls = Events.of(
            Kind.LAUNCH,
            [span.start for span, _ in known],
            [span.end for span, _ in known],
            correlation=np.arange(1, len(known) + 1),
            site=[program.calls[number].site or 0 for _, number in known],
        )
        self.calls.kind = np.array([_KIND_OF[program.calls[n].kind] for _, n in known], np.int64)
        self.trace[Kind.COMPILE] = self.calls[self.calls.kind == Kind.COMPILE]
        # Of the kernels that share a short name, the costliest stands for all.
        by_cost = sorted(enumerate(kernels), key=lambda entry: entry[1].total_seconds)
        numbers = {scoped_name(kernel.name): number for number, kernel in by_cost}
        self._by_name = {kernel.name: number for number, kernel in enumerate(kernels)}
        for kernel in kernels:
            self.trace.shapes.values.append(Launch((1, 1, 1), (1, 1, 1), symbol=kernel.id))
        #: The index of each shape's kernel.
        self.of_shape = np.arange(-1, len(kernels))
        self._launches = sum(kernel.launches for kernel in kernels)
        self._add_work(_spans(timeline, "GPU"), numbers)

    def _kernels_per_graph(self, captured: int) -> float:
        launches = [calls for calls in self._groups if calls.kind == "launch"]
        graphs = sum(calls.count for calls in launches if calls.in_graph)
        direct = sum(calls.count for calls in launches) - graphs - captured
        return max((self._launches - direct) / max(graphs, 1), 1)

    def _add_work(self, spans: list[_Span], numbers: dict[str, int]) -> None:
        waiting: dict[str | Kind, deque[int]] = defaultdict(deque)
        keys = [
            scoped_name(c.name) if c.kind == "launch" else _KIND_OF[c.kind] for c in self._groups
        ]
        graphs: list[int] = []
        for index, number in enumerate(self.groups.tolist()):
            is_graph = self._groups[number].in_graph and self._groups[number].kind == "launch"
            (graphs if is_graph else waiting[keys[number]]).append(index)
        rows: dict[Kind, list[tuple[int, ...]]] = defaultdict(list)
        in_graphs: list[tuple[Kind, _Span]] = []
        captured, graphs_begin = 0, self.calls.start[graphs[0]] if graphs else math.inf
        for span in spans:
            kind = _COPY_LABELS.get(span.label, Kind.KERNEL)
            queue = waiting[span.label if kind == Kind.KERNEL else kind]
            # A call that has not run when the first graph starts went into that graph.
            while queue and self.calls.start[queue[0]] < graphs_begin < span.start:
                captured += self._groups[self.groups[queue.popleft()]].kind == "launch"
            if queue and self.calls.start[queue[0]] <= span.end:
                index = queue.popleft()
                name = self._groups[self.groups[index]].name
                shape = 1 + self._by_name.get(name, numbers.get(span.label, -1))
                rows[kind].append((span.start, span.end, index + 1, span.lane, shape))
            else:
                in_graphs.append((kind, span))
        # The work that no call accounts for is shared evenly among the launches of graphs.
        launch, kernels_seen, per_graph = 0, 0, self._kernels_per_graph(captured)
        for kind, span in in_graphs if graphs else []:
            launch = min(int(kernels_seen / per_graph), len(graphs) - 1)
            kernels_seen += kind == Kind.KERNEL
            shape = 1 + numbers.get(span.label, -1)
            rows[kind].append((span.start, span.end, graphs[launch] + 1, span.lane, shape))
        for kind, found in rows.items():
            start, end, correlation, stream, shape_ids = np.array(found).T
            self.trace[kind] = Events.of(
                kind, start, end, correlation=correlation, stream=stream, name=shape_ids
            )
        # Where the timeline was cut, the last calls have lost their work.
        unserved = [queue[0] for key, queue in waiting.items() if queue and isinstance(key, str)]
        self.served = min(unserved + graphs[launch:], default=len(self.calls))


class _TimelineJob:
    def __init__(self, program: Program, timeline: Timeline, kernels: list[Kernel]) -> None:
        self._program, self._timeline, self._kernels = program, timeline, kernels
        self._rebuilt = rebuilt = _Rebuilt(program, timeline, kernels)
        self._is_cut = timeline.spans_left_out > 0 and len(timeline.spans) >= MAX_SPANS
        calls = rebuilt.calls[: rebuilt.served] if self._is_cut else rebuilt.calls
        self._groups = rebuilt.groups[: len(calls)]
        self._sequence = CallSequence(rebuilt.trace, calls)

    def _ranges(self) -> dict[str, tuple[Ints, Ints]]:
        by_name: dict[str, list[_Span]] = defaultdict(list)
        for span in _spans(self._timeline, "NVTX"):
            by_name[span.label].append(span)
        return {
            name: (np.array([s.start for s in own]), np.array([s.end for s in own]))
            for name, own in by_name.items()
        }

    def _counts(self, loops: list[FoundLoop]) -> Ints:
        """For each of the program's groups, its calls in the loops."""
        groups, size = self._program.calls, len(self._program.calls)
        inside = np.concatenate([self._groups[loop.calls] for loop in loops])
        counts = np.bincount(inside, minlength=size)
        last = max(loop.calls.stop for loop in loops)
        if self._is_cut and len(self._groups) - last <= np.diff(loops[0].bounds).max():
            before = np.bincount(self._groups[:last], minlength=size)
            rest = (np.array([calls.count for calls in groups]) - before).clip(min=0)
            counts += rest * (counts > 1)
        return counts

    def job(self) -> Job:
        sequence, everything = self._sequence, Spans.between(0, int(1e9 * _MAX_SECONDS))
        loops = find_loops(sequence, self._ranges(), everything, autotuning_calls(sequence))
        if not loops:
            return Job()
        groups, counts = self._program.calls, self._counts(loops)
        seen = np.concatenate([np.arange(len(sequence))[loop.calls] for loop in loops])
        longer = int(counts.sum()) / len(seen)
        job = Job([summary(loop, sequence, everything, 0) for loop in loops])
        for loop in job.loops:
            loop.iterations = round(loop.iterations * longer)
            loop.total_seconds *= longer
            loop.busy_seconds *= longer
        job.traced_seconds = sum(loop.total_seconds for loop in job.loops)
        kept = np.flatnonzero(counts)
        times = np.bincount(self._groups[seen], sequence.gpu_time[seen], len(groups)) * longer
        job.calls = [_part(groups[n], int(counts[n]), 1e-9 * float(times[n])) for n in kept]
        numbers = np.full(len(groups), -1)
        numbers[kept] = np.arange(len(kept))
        source = ExcerptSource(sequence, numbers[self._groups], self._rebuilt.of_shape, everything)
        job.excerpts, _ = source.excerpts([(loop.bounds, int(loop.times[0])) for loop in loops])
        work = sequence.work
        own = np.isin(work.call, seen) & (work.shape > 0)
        launches = np.bincount(work.shape[own], minlength=len(self._kernels) + 1)[1:] * longer
        lengths = np.bincount(work.shape[own], (work.end - work.start)[own], len(launches) + 1)[1:]
        job.kernels = [
            KernelUse(
                k.id, max(round(float(count)), 1), min(1e-9 * longer * float(time), k.total_seconds)
            )
            for k, count, time in zip(self._kernels, launches, lengths, strict=True)
            if count
        ]
        running = 1e-9 * longer * Spans.covering(work.start[own], work.end[own]).length
        job.ledger = self._ledger(job, running)
        return job

    def _ledger(self, job: Job, kernel_seconds: float) -> TimeBreakdown:
        ledger: TimeBreakdown = defaultdict(float)
        for calls in job.calls:
            ledger[_CATEGORY_OF[calls.kind]] += calls.exposed_seconds
            ledger["host_recurring"] += calls.lead_idle_seconds
        ledger["kernels"] = kernel_seconds
        whole = self._program.ledger
        lines = {c: min(seconds, whole.get(c, 0)) for c, seconds in ledger.items()}
        rest = job.traced_seconds - sum(lines.values())
        return lines | {"profiler": min(max(rest, 0), whole.get("profiler", 0))}


def job_from_timeline(program: Program, kernels: list[Kernel]) -> Job:
    # The totals of a range cannot be told from a timeline of the whole run.
    if program.timeline is None or program.only_range or not kernels:
        return Job()
    return _TimelineJob(program, program.timeline, kernels).job()
