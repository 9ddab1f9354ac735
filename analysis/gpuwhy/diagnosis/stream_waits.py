"""Finds kernels in several streams that take turns, though the card has room for them together."""

from collections import Counter
from dataclasses import dataclass

from gpuwhy.diagnosis.clock import Clock
from gpuwhy.facts.job import JobFacts
from gpuwhy.facts.replay import Edit
from gpuwhy.profile.format import Profile
from gpuwhy.profile.program import Calls

#: The waits count if the job would be this much faster without them.
MIN_SPEEDUP = 1.5


@dataclass(frozen=True)
class StreamWaits:
    #: The calls whose work most often lies between that of two other streams.
    calls: Calls
    streams: int
    #: How many kernels could run at once, and what that would save of the job.
    concurrency: float
    seconds: float


def stream_waits(job: JobFacts, clock: Clock, profile: Profile) -> StreamWaits | None:
    dependences, times = job.replay.dependences, job.replay.kernel_seconds
    streams = {work.stream for work in dependences.work if work.kernel >= 0}
    if len(streams) < 2 or profile.card is None:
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
    now = clock.now.seconds
    seconds = min(clock.saving(Edit(frees_streams=True)), now - job.scale * filled)
    speedup = now / max(now - seconds, now / len(streams))
    if group < 0 or speedup < MIN_SPEEDUP:
        return None
    return StreamWaits(job.recurring.calls()[group], len(streams), speedup, now - now / speedup)
