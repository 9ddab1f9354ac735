"""Replays the excerpts of a job with a fix applied, to predict what its own timer would show."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from gpuwhy.facts.dependences import Dependences
from gpuwhy.profile.excerpt import Excerpt
from gpuwhy.profile.program import Calls

#: Tracing is never taken for more than this share of a call.
MAX_TRACING_SHARE = 0.6
#: The same for the launch of a graph, which is quick untraced however many nodes it has.
MAX_TRACING_SHARE_OF_GRAPH = 0.9
#: Tracing's cost is measured in a tight loop. Between a framework's launches so much else runs that
#: the tracer and the framework evict each other from the CPU's caches, which costs this much more.
#: It was fitted to PyTorch's optimiser loop on the H100's host.
FRAMEWORK_TRACING = 1.5


def _product(first: Mapping[int, float], second: Mapping[int, float]) -> dict[int, float]:
    return {key: first.get(key, 1) * second.get(key, 1) for key in {*first, *second}}


@dataclass(frozen=True)
class Edit:
    """What a fix changes. Each mapping gives the share of a time that remains. Its keys are indices
    of the job's groups of calls, except in `kernels`."""

    #: The time in the calls, the host's work before them, and the copies that they queue.
    calls: Mapping[int, float] = field(default_factory=dict)
    leads: Mapping[int, float] = field(default_factory=dict)
    copies: Mapping[int, float] = field(default_factory=dict)
    #: By index into the profile's kernels.
    kernels: Mapping[int, float] = field(default_factory=dict)
    #: The calls that no longer wait for the GPU.
    no_wait: frozenset[int] = frozenset()
    #: For the launches that go into a graph: the seconds that then pass between two kernels.
    gaps: Mapping[int, float] = field(default_factory=dict)
    #: Whether work no longer waits for that of other streams.
    frees_streams: bool = False

    def then(self, other: Edit) -> Edit:
        """Both edits together."""
        return Edit(
            _product(self.calls, other.calls),
            _product(self.leads, other.leads),
            _product(self.copies, other.copies),
            _product(self.kernels, other.kernels),
            self.no_wait | other.no_wait,
            {**self.gaps, **other.gaps},
            self.frees_streams or other.frees_streams,
        )


class Replay:
    def __init__(
        self,
        excerpts: Sequence[Excerpt],
        groups: Sequence[Calls],
        tracing_seconds: float,
        of_frameworks: Collection[int] = (),
    ) -> None:
        """`tracing_seconds` is what tracing adds to a call for each kernel or copy it queues.
        `of_frameworks` are the indices of the groups that a Python framework makes."""
        self._of_frameworks = of_frameworks
        self.excerpts, self._tracing = excerpts, 1e9 * tracing_seconds
        self.dependences = Dependences()
        for excerpt in excerpts:
            self.dependences.add(excerpt, groups)

    @property
    def size(self) -> int:
        return len(self.dependences.calls) + len(self.dependences.work)

    def seconds(self, edit: Edit, with_cupti: bool = False, with_collector: bool = False) -> float:
        """The time from the first call until all the work has ended. It can include what CUPTI is
        assumed to add to each call, and the collector's own time, which was measured."""
        calls, work = self.dependences.calls, self.dependences.work
        order = self.dependences.finishing_order
        call_ends, work_ends = [0.0] * (len(calls) + 1), [0.0] * len(work)
        stream_ends: dict[int, float] = {}
        awaited, awaited_end = 0, 0.0
        for index, (group, after, lead, overhead, length, waits_for, wake, own) in enumerate(calls):
            kept, copy_kept = edit.calls.get(group, 1), edit.copies.get(group, 1)
            host: float = lead if with_collector else lead - overhead
            if own and not with_cupti and group in self._of_frameworks:
                host -= min(FRAMEWORK_TRACING * self._tracing, MAX_TRACING_SHARE / 2 * host)
            start = call_ends[after] + host * edit.leads.get(group, 1)
            share = MAX_TRACING_SHARE_OF_GRAPH if len(own) > 1 else MAX_TRACING_SHARE
            tracing = 0 if with_cupti else min(self._tracing * len(own), share * length)
            for item in own:
                kernel, stream, running, latency, gap, blocker, blocker_gap = work[item]
                least_gap = min(gap, 1e9 * edit.gaps[group]) if group in edit.gaps else gap
                begin = start + max(latency - tracing, 0) * kept
                if stream in stream_ends:
                    begin = max(begin, stream_ends[stream] + least_gap * copy_kept)
                if blocker >= 0 and not edit.frees_streams:
                    begin = max(begin, work_ends[blocker] + blocker_gap * copy_kept)
                running_kept = edit.kernels.get(kernel, 1) if kernel >= 0 else copy_kept
                work_ends[item] = stream_ends[stream] = begin + running * running_kept
            end = start + (length - tracing) * kept
            if waits_for and group not in edit.no_wait:
                while awaited < waits_for:
                    awaited_end = max(awaited_end, work_ends[order[awaited]])
                    awaited += 1
                end = max(end, awaited_end + wake * kept)
            call_ends[index] = end
        return 1e-9 * max(max(call_ends), max(work_ends, default=0))

    @cached_property
    def traced_seconds(self) -> float:
        return self.seconds(Edit(), with_cupti=True, with_collector=True)

    @cached_property
    def assumed_tracing_seconds(self) -> float:
        return self.seconds(Edit(), with_cupti=True) - self.plain_seconds

    @cached_property
    def plain_seconds(self) -> float:
        """The time without tracing, and with no fix."""
        return self.seconds(Edit())

    @cached_property
    def kernel_seconds(self) -> dict[int, float]:
        totals: dict[int, float] = {}
        for work in self.dependences.work:
            totals[work.kernel] = totals.get(work.kernel, 0) + 1e-9 * work.length
        return totals

    @cached_property
    def call_counts(self) -> dict[int, int]:
        counts: dict[int, int] = {}
        for call in self.dependences.calls:
            counts[call.group] = counts.get(call.group, 0) + 1
        return counts

    @cached_property
    def concurrency(self) -> dict[int, float]:
        """For each kernel, the mean number of kernels that were running while it was."""
        together: dict[int, float] = {}
        for work in (excerpt.work for excerpt in self.excerpts):
            runs = [
                run for run in zip(work.kernel, work.start, work.end, strict=True) if run[0] >= 0
            ]
            changes = sorted([(run[1], 1) for run in runs] + [(run[2], -1) for run in runs])
            area_until, area, running, last = {}, 0, 0, 0
            for time, change in changes:
                area += running * (time - last)
                area_until[time], running, last = area, running + change, time
            for kernel, start, end in runs:
                together[kernel] = together.get(kernel, 0) + area_until[end] - area_until[start]
        return {k: max(1e-9 * t / (self.kernel_seconds[k] or 1), 1) for k, t in together.items()}
