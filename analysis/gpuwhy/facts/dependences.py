"""Works out from an excerpt of a trace what each call, kernel and copy had to wait for.

Every dependence has a delay. The one that held an event up gets the delay that was measured, and
the others a usual one. So a replay with nothing changed gives the measured times again.
"""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from gpuwhy.profile.excerpt import Excerpt
from gpuwhy.profile.program import Calls

# In nanoseconds: from a call's start to its work's on an idle GPU, and between queued kernels.
_USUAL_LATENCY, _USUAL_GAP = 10_000, 2000
# The least time between queued kernels, and between queued copies.
_KERNEL_GAP, _COPY_GAP = 1000, 400
# Work that starts this much later than its call and its stream allow was held up by another stream.
_MIN_HOLD_UP = 3000
# When the GPU is this far behind, a launch may be blocked by a full queue, which is not its cost.
_FAR_BEHIND, _MAX_UNBLOCKED_CALL = 500_000, 10_000


class Call(NamedTuple):
    group: int
    #: The call that ended last before this one began, or -1; and the host's work since then.
    after: int
    lead: int
    #: The part of the lead that was gpuwhy's.
    overhead: int
    #: Its length when it need not wait.
    length: int
    #: It waits for so many items of `Dependences.finishing_order`, and then takes `latency`.
    waits_for: int
    latency: int
    #: The indices of the work that it queued.
    work: range


class Work(NamedTuple):
    kernel: int
    stream: int
    length: int
    #: The least time from its call's start, and from the end of the work before it in its stream.
    latency: int
    gap: int
    #: The work in another stream that held it up, or -1; and the time from that work's end.
    blocker: int
    blocker_gap: int


def blocks_host(calls: Calls | None) -> bool:
    """Whether such a call returns only when earlier work on the GPU has ended."""
    if calls is None or calls.kind not in ("sync", "free", "copy_to_device", "copy_to_host"):
        return False
    return "Async" not in calls.name or (calls.pageable and calls.kind != "free")


@dataclass
class Dependences:
    #: In the order in which they ended, which is one in which they can be replayed.
    calls: list[Call] = field(default_factory=list)
    work: list[Work] = field(default_factory=list)
    #: The indices of the work, in the order in which it ended.
    finishing_order: list[int] = field(default_factory=list)

    def _add_work(self, excerpt: Excerpt, order: list[int], ends: list[int]) -> None:
        work, offset = excerpt.work, len(self.work)
        stream_ends: dict[int, int] = {}
        for index, (call, stream, start) in enumerate(
            zip(work.call, work.stream, work.start, strict=True)
        ):
            latency = max(start - excerpt.calls.start[call], 0)
            # A kernel can start before the one ahead of it has quite ended.
            gap = start - stream_ends[stream] if stream in stream_ends else None
            late = min(latency - _USUAL_LATENCY, latency if gap is None else gap - _USUAL_GAP)
            ended = bisect_right(ends, start) - 1
            blocker, blocker_gap = order[ended], start - ends[ended]
            is_blocked = (
                late > _MIN_HOLD_UP
                and ended >= 0
                and blocker < index
                and work.stream[blocker] != stream
                and blocker_gap < late + _USUAL_GAP
            )
            is_call_last = gap is not None and latency - _USUAL_LATENCY < gap - _USUAL_GAP
            if is_blocked or not is_call_last:
                latency = min(latency, _USUAL_LATENCY)
            if gap is None or is_blocked or is_call_last:
                least = _KERNEL_GAP if work.kernel[index] >= 0 else _COPY_GAP
                gap = least if gap is None else min(gap, least)
            length = work.end[index] - start
            held_by = (offset + blocker, blocker_gap) if is_blocked else (-1, 0)
            self.work.append(Work(work.kernel[index], stream, length, latency, gap, *held_by))
            stream_ends[stream] = work.end[index]

    def add(self, excerpt: Excerpt, groups: Sequence[Calls]) -> None:
        """Appends an excerpt, as if the host had gone straight on to it from the last one."""
        calls, work = excerpt.calls, excerpt.work
        first_call, first_work = len(self.calls), len(self.work)
        order = sorted(range(len(work.end)), key=work.end.__getitem__)
        work_ends = [work.end[index] for index in order]
        self._add_work(excerpt, order, work_ends)
        self.finishing_order += [first_work + index for index in order]
        call_order = sorted(range(len(calls.end)), key=calls.end.__getitem__)
        call_ends = [calls.end[index] for index in call_order]
        for position, index in enumerate(call_order):
            start, end, number = calls.start[index], calls.end[index], calls.group[index]
            group = groups[number] if number >= 0 else None
            before = bisect_right(call_ends, start, hi=position) - 1
            lead = start - (call_ends[before] if before >= 0 else 0)
            own = range(bisect_right(work.call, index - 1), bisect_right(work.call, index))
            length, waits_for, latency = end - start, 0, 0
            if blocks_host(group):
                ended = bisect_right(work_ends, end)
                waits_for, latency = first_work + ended, length
                if ended and work_ends[ended - 1] > start:
                    length = latency = end - work_ends[ended - 1]
                elif ended:
                    latency = min(length, end - work_ends[ended - 1])
            elif own and work.start[own[0]] - end > _FAR_BEHIND:
                length = min(length, _MAX_UNBLOCKED_CALL)
            overhead = min(calls.overhead[index], lead)
            queued = range(first_work + own.start, first_work + own.stop)
            after = first_call + before
            self.calls.append(
                Call(number, after, lead, overhead, length, waits_for, latency, queued)
            )
