"""Picks the stretches of a job that a profile keeps call by call."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from gpuwhy.profile.excerpt import Excerpt, GpuWork, HostCalls
from gpuwhy.trace.events import Ints, Kind
from gpuwhy.trace.sequence import CallSequence
from gpuwhy.trace.spans import Spans

#: The calls, kernels and copies that all the excerpts hold together, roughly.
MAX_EVENTS = 12_000
MAX_EXCERPTS_OF_A_LOOP = 4
_EXCERPTS_OF_A_LONG_STEP = 12


def _stretches(before: Ints, bounds: Ints, events: float) -> Iterator[tuple[int, int]]:
    """Evenly spread stretches of the calls within `bounds`, with about so many events in all. They
    are whole iterations if those are short enough. `before` counts the events before each call."""
    iterations, total = len(bounds) - 1, before[bounds[-1]] - before[bounds[0]]
    if total <= events:
        yield int(bounds[0]), int(bounds[-1])
    elif fitting := int(events * iterations / total):
        count = min(fitting, MAX_EXCERPTS_OF_A_LOOP)
        for number in range(count):
            first = int((number + 0.5) * iterations / count - fitting // count / 2)
            yield int(bounds[first]), int(bounds[first + fitting // count])
    else:
        first, last = before[bounds[iterations // 2 : iterations // 2 + 2]]
        length = min(events, last - first) / _EXCERPTS_OF_A_LONG_STEP
        for start in np.linspace(first, last, _EXCERPTS_OF_A_LONG_STEP, endpoint=False):
            yield int(np.searchsorted(before, start)), int(np.searchsorted(before, start + length))


@dataclass(frozen=True)
class ExcerptSource:
    sequence: CallSequence
    #: The index of each call's group, and of each shape's kernel; -1 for none.
    groups: Ints
    kernels: Ints
    #: The time that counts. The rest, such as one-time costs, is cut out of the excerpts.
    counted: Spans

    def _excerpt(self, first: int, end: int, began: int, streams: dict[int, int]) -> Excerpt:
        calls, work = self.sequence.calls[first:end], self.sequence.work
        own = work.between(first, end)
        own = slice(own.start, min(own.stop, own.start + MAX_EVENTS))  # A graph can be huge.
        origin = self.counted.until(np.array([began]))

        def times(moments: Ints) -> list[int]:
            listed: list[int] = (self.counted.until(moments) - origin).clip(min=0).tolist()
            return listed

        profiler = self.sequence.trace[Kind.PROFILER]
        near = profiler[(profiler.end > began) & (profiler.start < calls.start[-1])]
        ours = Spans.covering(near.start, near.end) & self.counted
        leads = np.minimum(np.append(began, np.maximum.accumulate(calls.end)[:-1]), calls.start)
        return Excerpt(
            HostCalls(
                self.groups[first:end].tolist(),
                times(calls.start),
                times(calls.end),
                ours.within(leads, calls.start).tolist(),
            ),
            GpuWork(
                (work.call[own] - first).tolist(),
                np.append(self.kernels, -1)[work.shape[own]].tolist(),
                [streams.setdefault(stream, len(streams)) for stream in work.stream[own].tolist()],
                times(work.start[own]),
                times(work.end[own]),
            ),
        )

    def excerpts(self, loops: Sequence[tuple[Ints, int]]) -> tuple[list[Excerpt], list[int]]:
        """The excerpts, and the trace's id of each of their streams. Each loop is given as the
        bounds of its iterations, and the time at which it began. The same share of each is kept, so
        that the excerpts together resemble the job."""
        calls, work = self.sequence.calls, self.sequence.work
        before = np.append(0, np.cumsum(1 + np.bincount(work.call, minlength=len(calls))))
        sizes = [int(before[bounds[-1]] - before[bounds[0]]) for bounds, _ in loops]
        streams: dict[int, int] = {}
        found = []
        for (bounds, began), size in zip(loops, sizes, strict=True):
            for first, end in _stretches(before, bounds, MAX_EVENTS * size / max(sum(sizes), 1)):
                if first < end:
                    since = began if first == bounds[0] else int(calls.end[first - 1])
                    since = min(since, int(calls.start[first]))
                    found.append(self._excerpt(first, end, since, streams))
        return found, list(streams)
