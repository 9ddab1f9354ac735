"""Finds kernels in several streams that take turns, though the card has room for them together."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from gpuwhy.facts.job import JobFacts
from gpuwhy.facts.replay import Edit
from gpuwhy.profile.excerpt import Excerpt
from gpuwhy.profile.format import Profile
from gpuwhy.profile.program import Calls

#: The waits count if the job would be this much faster without them.
MIN_SPEEDUP = 1.3
# Work can start this many nanoseconds before the work that it follows has quite ended.
_EARLY = 2000


@dataclass(frozen=True)
class StreamWaits:
    #: The calls whose work most often lies between that of two other streams.
    calls: Calls
    #: The streams that run kernels.
    streams: int
    #: How many kernels could run at once, and what that would save of the job and of its kernels.
    concurrency: float
    seconds: float
    kernel_seconds: float
    #: Whether the stream of those calls behaves as the legacy default stream does.
    is_default: bool


def _orders_all(stream: int, excerpts: Sequence[Excerpt]) -> bool:
    """Whether its work follows all that was queued before it, and is followed by all the rest."""
    for work in (excerpt.work for excerpt in excerpts):
        own_end = any_end = 0
        for own, start, end in zip(work.stream, work.start, work.end, strict=True):
            if start + _EARLY < (any_end if own == stream else own_end):
                return False
            own_end, any_end = end if own == stream else own_end, max(any_end, end)
    return True


def stream_waits(job: JobFacts, profile: Profile) -> StreamWaits | None:
    replay = job.replay
    dependences, times = replay.dependences, replay.kernel_seconds
    streams = {work.stream for work in dependences.work if work.kernel >= 0}
    if len(streams) < 2 or profile.card is None:
        return None
    # There are rules of their own for cards that take turns, and for communication.
    own = [device for device in profile.devices if not device.of_other_process]
    if len(own) > 1 or any(device.communication for device in own):
        return None
    group_of = {item: call.group for call in dependences.calls for item in call.work}
    involved = [
        item
        for number, work in enumerate(dependences.work)
        if work.blocker >= 0
        for item in (number, work.blocker)
    ]
    if not involved:
        return None
    ((central, _),) = Counter(dependences.work[item].stream for item in involved).most_common(1)
    groups = Counter(group_of[i] for i in involved if dependences.work[i].stream == central)
    ((group, _),) = groups.most_common(1)
    # No more can run at once than have SMs to themselves.
    sms = max(profile.card.sms, 1)
    filled = sum(
        seconds * min((profile.kernels[number].launch.blocks or sms) / sms, 1)
        for number, seconds in times.items()
        if number >= 0
    )
    now = job.seconds
    freed = 1 - replay.seconds(Edit(frees_streams=True)) / (replay.plain_seconds or 1)
    after = max(now * (1 - freed), job.scale * filled, now / len(streams))
    if group < 0 or now < MIN_SPEEDUP * after:
        return None
    return StreamWaits(
        job.recurring.calls()[group],
        len(streams),
        now / after,
        now - after,
        max(job.recurring.seconds("kernels") - after, 0),
        # Two streams that wait for each other's events look the same.
        is_default=len(streams - {central}) > 1 and _orders_all(central, replay.excerpts),
    )
