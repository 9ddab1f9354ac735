"""What a card exchanged with other cards, and how that fitted in with its own work."""

from typing import Annotated

from msgspec import Meta, field

from gpuwhy.profile.excerpt import Nanoseconds
from gpuwhy.profile.types import Amount, Count, Record

MAX_COLLECTIVES, MAX_RUNS, MAX_STEPS = 200, 1024, 200
IN_PIECES = ("all_gather", "reduce_scatter")
POINT_TO_POINT = ("send", "recv", "send_recv", "wait")

Name = Annotated[str, Meta(max_length=200)]
_Times = Annotated[list[Nanoseconds], Meta(max_length=MAX_RUNS)]
_OfSteps = Annotated[list[Amount], Meta(max_length=MAX_STEPS)]


class Message(Record):
    """What one collective, send or receive exchanges."""

    #: As in "all_reduce". NCCL runs all-to-all as "send_recv", unless its caller is known.
    name: Name
    #: For an all-gather or a reduce-scatter, those of one rank's piece.
    bytes: Count | None = None
    #: The number of ranks that take part, and an id that they all share.
    ranks: Count | None = None
    group: Count | None = None

    @property
    def bus_bytes(self) -> float:
        """What each rank's link carries, as nccl-tests counts it for its bus bandwidth."""
        size, ranks = self.bytes or 0, self.ranks
        if ranks and self.name in IN_PIECES:
            return size * (ranks - 1)
        return size * 2 * (ranks - 1) / ranks if ranks and self.name == "all_reduce" else size


class Collective(Record):
    """The exchanges in the job that have the same message and come from one place."""

    message: Message
    calls: Count
    seconds: Amount
    shortest_seconds: Amount
    #: The part of `seconds` in which the card computed nothing. Overlap is counted once.
    exposed_seconds: Amount
    #: An index into the program's sites.
    site: Count | None = None
    #: The framework's operator that made the calls, where that was recorded.
    operator: Name | None = None
    #: "Gloo" or "MPI", for an exchange on the host. Absent for one that is a kernel.
    host_library: Name | None = None


class Runs(Record):
    """The job's last exchanges, as columns in order of their end. Ranks are aligned by these."""

    #: An index into the card's collectives.
    collective: Annotated[list[Count], Meta(max_length=MAX_RUNS)] = []
    #: From the start of the program.
    end: _Times = []
    length: _Times = []
    exposed: _Times = []


class Steps(Record):
    """The last iterations of the main loop, as columns."""

    seconds: _OfSteps = []
    exposed_seconds: _OfSteps = []


class Communication(Record):
    #: In the whole run: the sum of the exchanges' times, and the exposed part.
    seconds: Amount
    exposed_seconds: Amount
    #: The costliest in the job.
    collectives: Annotated[list[Collective], Meta(max_length=MAX_COLLECTIVES)] = []
    runs: Runs = field(default_factory=Runs)
