"""The basic types of the profile format. Their limits keep the model's arithmetic finite."""

from typing import Annotated

import msgspec
from msgspec import Meta

MIN_POSITIVE = 1e-12
MAX_MEMORY_USES = 2048

Amount = Annotated[float, Meta(ge=0, le=1e24)]
Positive = Annotated[float, Meta(ge=MIN_POSITIVE, le=1e24)]
Count = Annotated[int, Meta(ge=0, le=2**63 - 1)]
Word = Annotated[int, Meta(ge=0, le=2**32 - 1)]
Dim = tuple[Word, Word, Word]


class Record(msgspec.Struct, omit_defaults=True):
    """The base of the stored types. A field that was not measured is left out of the file."""


class Location(msgspec.Struct, frozen=True):
    """A source line. The path is relative, or just a file name."""

    file: str
    line: Count


class Launch(Record):
    """The shape of a launch. Shared memory is in bytes per block, and local memory per thread."""

    grid: Dim
    block: Dim
    registers: Word = 0
    static_shared: Word = 0
    dynamic_shared: Word = 0
    local_bytes: Word = 0

    @property
    def blocks(self) -> int:
        return self.grid[0] * self.grid[1] * self.grid[2]

    @property
    def threads_per_block(self) -> int:
        return self.block[0] * self.block[1] * self.block[2]

    @property
    def warps_per_block(self) -> int:
        return -(-self.threads_per_block // 32)

    @property
    def threads(self) -> int:
        return self.blocks * self.threads_per_block

    @property
    def warps(self) -> int:
        return self.blocks * self.warps_per_block

    @property
    def shared(self) -> int:
        return self.static_shared + self.dynamic_shared


class Site(Record):
    """Where the host made a call."""

    location: Location | None = None
    function: str | None = None
    #: The Python package that made the call, or "cuda" for compiled code.
    framework: str = "cuda"
    #: The vendor's library through which the call came.
    library: str | None = None
    #: The user's lines that called the function that holds `location`, the innermost first. Where a
    #: call has several such chains, this is the one by which it was made most often.
    callers: list[Location] = []


class MemoryUse(Record):
    """A launch or a copy, and the memory that it was given."""

    #: The id of the kernel. A copy has none.
    kernel: str | None
    seconds: Amount
    #: Offset among the parameters -> a number that stands for the address there. A copy has its
    #: destination at 0 and its source at 8. A pair of integers may have been taken for an address.
    buffers: dict[Word, Word] = {}
    blocks: Count = 0
    #: In a program, an index into the job's groups of calls, as in an excerpt.
    group: Count | None = None


#: Launches and copies that were queued one after another.
MemoryUses = Annotated[list[MemoryUse], Meta(max_length=MAX_MEMORY_USES)]
