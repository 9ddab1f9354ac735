"""Replays the excerpts of a job with a fix applied, to predict what its own timer would show."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from gpuwhy.facts.dependences import Call, Dependences, blocks_host
from gpuwhy.facts.tracing_costs import TracingCosts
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


@dataclass(frozen=True)
class Shortening:
    edit: Edit
    #: The seconds that it saves, and the part of those that is kernels' time.
    saved: float
    kernels_saved: float
    #: The call sites of the shortened work, the one that saves most first.
    sites: list[int | None]


class Replay:
    def __init__(
        self,
        excerpts: Sequence[Excerpt],
        groups: Sequence[Calls],
        tracing: TracingCosts,
        of_frameworks: Collection[int] = (),
        stream_devices: Sequence[int] = (),
    ) -> None:
        """`of_frameworks` are the indices of the groups that a Python framework makes."""
        self._of_frameworks, self._devices = of_frameworks, dict(enumerate(stream_devices))
        self.excerpts, self._costs = excerpts, tracing
        self._uploads = {
            number
            for number, calls in enumerate(groups if tracing.plain_upload else ())
            if calls.kind == "copy_to_device" and calls.is_small and not blocks_host(calls)
        }
        self.dependences = Dependences()
        for excerpt in excerpts:
            self.dependences.add(excerpt, groups)

    @property
    def size(self) -> int:
        return len(self.dependences.calls) + len(self.dependences.work)

    def _added_to(self, call: Call) -> float:
        """The nanoseconds of a call that are CUPTI's."""
        costs, queued = self._costs, len(call.work)
        is_copy = queued == 1 and self.dependences.work[call.work[0]].kernel < 0
        added = 1e9 * (costs.copy if is_copy else costs.launch * queued)
        if costs.plain_upload and call.group in self._uploads:
            # The time that was measured for such a call includes the runtime's work before it.
            plain = 1e9 * costs.plain_upload
            added = max(added, call.length + min(call.lead - call.overhead, plain / 4) - plain)
        share = MAX_TRACING_SHARE_OF_GRAPH if queued > 1 else MAX_TRACING_SHARE
        return min(added, share * call.length)

    @cached_property
    def _added_to_calls(self) -> list[float]:
        return list(map(self._added_to, self.dependences.calls))

    def seconds(self, edit: Edit, with_cupti: bool = False, with_collector: bool = False) -> float:
        """The time from the first call until all the work has ended. It can include what CUPTI is
        assumed to add to each call, and the collector's own time, which was measured."""
        calls, work = self.dependences.calls, self.dependences.work
        order = self.dependences.finishing_order
        call_ends, work_ends = [0.0] * (len(calls) + 1), [0.0] * len(work)
        stream_ends: dict[int, float] = {}
        awaited, awaited_end = 0, 0.0
        own_shares = {} if with_cupti else self._costs.kernels
        for index, (group, after, lead, overhead, length, waits_for, wake, own) in enumerate(calls):
            kept, copy_kept = edit.calls.get(group, 1), edit.copies.get(group, 1)
            host: float = lead if with_collector else lead - overhead
            if own and not with_cupti and group in self._of_frameworks:
                host -= min(
                    FRAMEWORK_TRACING * 1e9 * self._costs.launch, MAX_TRACING_SHARE / 2 * host
                )
            start = call_ends[after] + host * edit.leads.get(group, 1)
            tracing = 0 if with_cupti else self._added_to_calls[index]
            for item in own:
                kernel, stream, running, latency, gap, blocker, blocker_gap = work[item]
                least_gap = min(gap, 1e9 * edit.gaps[group]) if group in edit.gaps else gap
                begin = start + max(latency - tracing, 0) * kept
                if stream in stream_ends:
                    begin = max(begin, stream_ends[stream] + least_gap * copy_kept)
                if blocker >= 0 and not edit.frees_streams:
                    begin = max(begin, work_ends[blocker] + blocker_gap * copy_kept)
                running_kept = edit.kernels.get(kernel, 1) if kernel >= 0 else copy_kept
                running_kept *= own_shares.get(kernel, 1)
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
        """For each kernel, the mean number of kernels that ran on its card while it did."""
        together: dict[int, float] = {}
        by_card: dict[tuple[int, int], list[tuple[int, int, int]]] = defaultdict(list)
        for number, work in enumerate(excerpt.work for excerpt in self.excerpts):
            for kernel, stream, start, end in zip(
                work.kernel, work.stream, work.start, work.end, strict=True
            ):
                if kernel >= 0:
                    by_card[number, self._devices.get(stream, 0)].append((kernel, start, end))
        for runs in by_card.values():
            changes = sorted([(run[1], 1) for run in runs] + [(run[2], -1) for run in runs])
            area_until, area, running, last = {}, 0, 0, 0
            for time, change in changes:
                area += running * (time - last)
                area_until[time], running, last = area, running + change, time
            for kernel, start, end in runs:
                together[kernel] = together.get(kernel, 0) + area_until[end] - area_until[start]
        return {k: max(1e-9 * t / (self.kernel_seconds[k] or 1), 1) for k, t in together.items()}
