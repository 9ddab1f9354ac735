"""What a profile of the bench holds of its cases and variants."""

from collections.abc import Iterable
from typing import Annotated

from msgspec import Meta, field

from gpuwhy.profile.types import Amount, Count, MemoryUses, Positive, Record

MAX_SWEEP_SIZES = 100
#: How a variant's `failure` begins when it is not one of CUDA's.
HOST_FAILURE = "its host code"


class Flaw(Record):
    """Declared by a variant's author, for scoring only."""

    rule: str
    fix: str


class Check(Record):
    sizes: list[Count]
    #: The first wrong element. Absent when all were right.
    mismatch: str | None = None


class Timing(Record):
    """The card's time for a variant's whole solution, with a cold L2."""

    seconds: Positive
    #: The robust standard deviation of the samples.
    spread: Amount
    samples: Count
    stable: bool
    warm_seconds: Positive
    #: The least work that solves the problem.
    least_bytes: Amount
    least_flops: Amount
    #: Why the card slowed its clock. Absent where the driver would not say.
    throttled: list[str] | None = None
    #: Whether another process took the card in the midst of most samples.
    shared_card: bool = False


class EndToEnd(Record):
    """The times of one run with its copies: from inputs on the host to outputs on the host."""

    to_device: Positive
    #: From launch to result.
    run: Positive
    to_host: Positive

    @property
    def copies(self) -> float:
        return self.to_device + self.to_host

    @property
    def seconds(self) -> float:
        return self.copies + self.run


class SweepSample(Record):
    """The CPU comparison's times at one size. They are medians with warm caches, and all but the
    kernel's are by the host's clock."""

    size: Annotated[int, Meta(ge=1, le=2**63 - 1)]
    least_bytes: Amount
    least_flops: Amount
    #: All the inputs and outputs.
    copied_bytes: Amount
    #: The CPU's baselines, and the threads with which the good one was quickest.
    plain: Positive | None = None
    good: Positive | None = None
    threads: Count | None = None
    #: The card's own time; and from launch to result, with the data on the card.
    kernel: Positive | None = None
    resident: Positive | None = None
    pinned: EndToEnd | None = None
    pageable: EndToEnd | None = None
    #: In a fresh process, once: starting CUDA, allocating, and one run with pageable copies.
    first_call: Positive | None = None


class Variant(Record):
    case: str
    name: str
    size: Count
    idea: str = ""
    file: str | None = None
    flaws: list[Flaw] = []
    peer: bool = False
    fails_check: bool = False
    check: Check | None = None
    timing: Timing | None = None
    #: Why it has no timing: it faulted or was refused, or it cannot run on this machine.
    failure: str | None = None
    unavailable: str | None = None
    #: Its comparison with the CPU, by rising size.
    sweep: Annotated[list[SweepSample], Meta(max_length=MAX_SWEEP_SIZES)] = field(
        default_factory=list, name="laps"
    )
    #: Whether it declares a size other than its case's.
    own_size: bool = False
    #: The launches of one run.
    memory_uses: MemoryUses = []

    @property
    def id(self) -> str:
        return f"{self.case}/{self.name}"

    @property
    def correct(self) -> bool | None:
        return None if self.check is None else self.check.mismatch is None


class Cpu(Record):
    """The host, and its measured limits with all its threads, a second."""

    name: str
    #: Its widest vector instructions.
    vectors: str | None = None
    threads: Count | None = None
    memory_read: Positive | None = None
    #: Useful bytes of a loop that reads two streams and writes one.
    memory_mixed: Positive | None = None
    l1_read: Positive | None = None
    fp32_flops: Positive | None = None
    fp64_flops: Positive | None = None
    #: The share of the time for which the threads had their cores, as these were measured.
    availability: Amount | None = None

    @property
    def memory(self) -> float | None:
        return max(filter(None, (self.memory_read, self.memory_mixed)), default=None)


class Case(Record):
    name: str
    question: str = ""
    unit: str = "elements"


def usual_size(variants: Iterable[Variant]) -> int:
    """The size at which a case's variants are compared: the case's own, if any has it."""
    return max(((not variant.own_size, variant.size) for variant in variants), default=(0, 0))[1]
