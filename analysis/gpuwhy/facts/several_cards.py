"""The facts of a job that runs on several cards, as the rules about those ask for them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from gpuwhy.facts.job import JobFacts
from gpuwhy.facts.members import Member
from gpuwhy.library_names import collective_of_kernel
from gpuwhy.profile.communication import POINT_TO_POINT, Collective
from gpuwhy.profile.format import Profile

if TYPE_CHECKING:
    from gpuwhy.facts.alignment import Waits

#: Ranks that hold the others up for less than this share of the job count as on time.
MIN_LATENESS = 0.08
#: A rank is late with the latest if it is at least this share as late.
_AS_LATE = 0.5
#: The cards take turns if all their computing together is at most this many times the job.
_MAX_OVERLAP = 1.25


class Ranks:
    """All the members of a job that were given, aligned by their exchanges."""

    def __init__(self, members: Sequence[Member]) -> None:
        self.members = members
        self.waits: dict[Member, Waits] = {}
        if sum(bool(member.collectives) for member in members) > 1:
            from gpuwhy.facts.alignment import aligned  # NumPy is slow to import.

            every = zip(members, aligned(members), strict=True)
            self.waits = {member: own for member, own in every if any(own.transfers)}

    def waiting(self, member: Member) -> float:
        """The share of the job for which it waits for other members, and computes nothing."""
        return member.share(sum(self.waits[member].waiting)) if member in self.waits else 0

    def lateness(self, member: Member) -> float:
        return member.share(self.waits[member].lateness) if member in self.waits else 0

    @cached_property
    def late(self) -> list[Member]:
        """Those that the others wait for again and again, the latest first. There are none if the
        members take turns at being late."""
        ranked = sorted(self.waits, key=lambda member: -self.lateness(member))
        if not ranked or (most := self.lateness(ranked[0])) < MIN_LATENESS:
            return []
        late = [member for member in ranked if self.lateness(member) >= _AS_LATE * most]
        return late if self.waiting(late[0]) < _AS_LATE * most else []

    @cached_property
    def is_pipeline(self) -> bool:
        """Whether the members pass their work on by sends and receives, and compute in turn."""
        exposed = [(c.message.name, c.exposed_seconds) for m in self.waits for c in m.collectives]
        passing = sum(seconds for name, seconds in exposed if name in POINT_TO_POINT)
        return (
            2 * passing > sum(seconds for _, seconds in exposed)
            and sum(member.computing for member in self.waits) <= _MAX_OVERLAP
            and all(self.waiting(member) >= 2 * MIN_LATENESS for member in self.waits)
        )


@dataclass(frozen=True)
class Exchanges:
    """The communication of the card that is explained. Times are in seconds of the job."""

    collectives: Sequence[Collective]
    compute_seconds: float
    #: As in `Waits`. None if no other rank was seen to take part.
    waits: Waits | None
    #: The indices of the kernels that run them.
    kernels: Sequence[int] = ()

    def transfer(self, number: int) -> float | None:
        """The mean time of a call without its wait, if another rank was seen to take part."""
        return (self.waits.transfers[number] or None) if self.waits else None

    def bandwidth(self, number: int) -> float | None:
        """The bus bandwidth: of the transfer, or else of the quickest call."""
        own = self.collectives[number]
        seconds, moved = self.transfer(number) or own.shortest_seconds, own.message.bus_bytes
        return moved / seconds if moved and seconds else None

    def exposed_transfer(self, number: int) -> float:
        waiting = self.waits.waiting[number] if self.waits else 0
        return self.collectives[number].exposed_seconds - waiting


@dataclass(frozen=True)
class Lateness:
    """How the ranks wait for each other."""

    #: The members that the rest wait for, the latest first. Empty if each is late in turn.
    late: Sequence[Member]
    #: The one that is explained, and one that is on time.
    own: Member
    typical: Member
    members: int
    #: The time of the job, and the share of it that the waiting takes.
    seconds: float
    share: float
    #: The share of the exchanges that the latest was the last to join.
    last_share: float


@dataclass(frozen=True)
class Turns:
    """Cards that could compute side by side. Times are in seconds of the job."""

    #: How long each computes, and how long any does.
    compute_seconds: dict[str, float]
    any_seconds: float
    job_seconds: float
    #: The call by which the work passes from one card to the next.
    site: int | None


def explained_members(ranks: Ranks, profile: Profile) -> list[Member]:
    rank = profile.program.rank if profile.program else None
    return [m for m in ranks.members if m.rank == rank and not m.device.of_other_process]


def _lateness(own: Member, ranks: Ranks, job: JobFacts) -> Lateness:
    own = ranks.late[0] if ranks.late and ranks.late[0].rank == own.rank else own
    on_time = [member for member in ranks.waits if member not in ranks.late] or [own]
    typical = sorted(on_time, key=lambda member: member.exposed)[len(on_time) // 2]
    # If each is late in turn, the one that waits least shows what all would gain.
    share = ranks.lateness(ranks.late[0]) if ranks.late else min(map(ranks.waiting, ranks.waits))
    if ranks.late:
        share = min(share, typical.exposed - ranks.late[0].exposed)
    last = ranks.waits[ranks.late[0]].last_share if ranks.late else 0
    seconds = min(own.device.job_seconds, job.seconds)
    return Lateness(ranks.late, own, typical, len(ranks.waits), seconds, share, last)


def _turns(members: Sequence[Member], job: JobFacts, is_one_process: bool) -> Turns:
    seconds = members[0].device.job_seconds
    computing = {member.label: member.computing * seconds for member in members}
    busy = min(sum(computing.values()), seconds)
    site = next((c.site for m in members[:1] for c in m.collectives), None)
    if is_one_process:
        alone = sum(member.device.alone_seconds for member in members)
        shared = max(m.device.compute_seconds - m.device.alone_seconds for m in members)
        copies = job.recurring.calls("copy_on_device")
        busy = alone + shared
        site = max(copies, key=lambda calls: calls.bytes).site if copies else site
    return Turns(computing, busy, seconds, site)


def card_facts(ranks: Ranks, job: JobFacts, profile: Profile) -> Iterator[object]:
    explained = explained_members(ranks, profile)
    talking = [member for member in explained if member.collectives]
    if talking:
        # Of a process's cards, the last to arrive sets the pace.
        own = min(talking, key=lambda member: member.exposed)
        kernels = [
            n for n, kernel in enumerate(profile.kernels) if collective_of_kernel(kernel.name)
        ]
        yield Exchanges(own.collectives, own.device.compute_seconds, ranks.waits.get(own), kernels)
        if ranks.is_pipeline:
            yield _turns([own, *(m for m in ranks.waits if m is not own)], job, False)
            return
        if own in ranks.waits:
            yield _lateness(own, ranks, job)
    if len(explained) > 1:
        yield _turns(explained, job, True)
