"""A stretch of a trace, kept call by call so that it can be replayed with a fix applied."""

from typing import Annotated

from msgspec import Meta

from gpuwhy.profile.types import Record

#: Nanoseconds from the end of the call before the stretch.
Nanoseconds = Annotated[int, Meta(ge=0, le=10**17)]
#: An index into a list, or -1 for none.
Index = Annotated[int, Meta(ge=-1, le=2**31 - 1)]


class HostCalls(Record):
    """Consecutive API calls, as columns of equal length, in order of their start."""

    #: An index into the job's groups of calls, or into the program's if the job has no loop.
    group: list[Index]
    start: list[Nanoseconds]
    end: list[Nanoseconds]
    #: The time for which gpuwhy itself worked between the previous call and this one.
    overhead: list[Nanoseconds]


class GpuWork(Record):
    """The kernels and copies that those calls queued, as columns, in the order of the calls."""

    #: An index into the excerpt's calls.
    call: list[Index]
    #: An index into the profile's kernels. A copy has none.
    kernel: list[Index]
    #: The streams are numbered from 0, alike in all the excerpts.
    stream: list[Index]
    start: list[Nanoseconds]
    end: list[Nanoseconds]


class Excerpt(Record):
    calls: HostCalls
    work: GpuWork
