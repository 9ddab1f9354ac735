"""A trace: the events of a program, held as columns, and the tables that their ids refer to.

A source of traces makes an empty `Trace`, enters its kernels, names and call sites in the tables,
and stores `Events.of(kind, ...)` for each kind of event that it knows.
"""

from __future__ import annotations

import enum
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Generic, TypeVar

import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray

from gpuwhy._sass import EVENT_FLAGS
from gpuwhy.profile.communication import Message
from gpuwhy.profile.operators import Operator
from gpuwhy.profile.types import Site
from gpuwhy.trace.shape import Launch, unknown_launch

Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]

#: The bits of `Events.flags`. FROM_DEVICE marks an event that stands for all the kernels that one
#: kernel launched from the device.
PAGEABLE, MANAGED, IN_GRAPH = (EVENT_FLAGS[name] for name in ("PAGEABLE", "MANAGED", "IN_GRAPH"))
FROM_DEVICE = 2 * max(EVENT_FLAGS.values())
#: The bits of a correlation id or a thread's id that count within its process.
OF_PROCESS = 2**32 - 1


class Kind(enum.IntEnum):
    # Work on the GPU. These come first, and have a device and a stream.
    KERNEL = 0
    COPY_TO_DEVICE = enum.auto()
    COPY_TO_HOST = enum.auto()
    COPY_ON_DEVICE = enum.auto()
    # CUDA API calls, which have a thread.
    CONTEXT = enum.auto()
    COMPILE = enum.auto()
    ALLOCATE = enum.auto()
    FREE = enum.auto()
    LAUNCH = enum.auto()
    COPY_CALL = enum.auto()
    SYNC = enum.auto()
    #: The profiler's own overhead on a host thread.
    PROFILER = enum.auto()
    #: The two ends of an NVTX range, which share a correlation id.
    RANGE_BEGIN = enum.auto()
    RANGE_END = enum.auto()
    #: A sample of the Python stack, taken at the event's end. `content` is 1 in `torch.compile`.
    HOST_SAMPLE = enum.auto()
    #: The host destroys a context.
    TEARDOWN = enum.auto()
    #: The GPU is given to one of the program's contexts, or taken from it.
    SWITCHED_IN = enum.auto()
    SWITCHED_OUT = enum.auto()
    #: Another process had the GPU. The digest derives these from the context switches.
    OTHER_PROCESS = enum.auto()
    #: A pointer that was given to the call of this correlation id. `content` is the address, and
    #: `bytes` its offset among the parameters.
    POINTER = enum.auto()
    #: The call of this correlation id was sampled for its operator. `content` is an id, and `bytes`
    #: is 1 if the operator made no call before this one.
    OPERATOR = enum.auto()
    #: The host exchanges data with other ranks. The digest derives these.
    HOST_EXCHANGE = enum.auto()


COPIES = (Kind.COPY_TO_DEVICE, Kind.COPY_TO_HOST, Kind.COPY_ON_DEVICE)


def _column(values: ArrayLike, length: int) -> Ints:
    given = np.asarray(values, np.int64)
    return given if given.shape == (length,) else np.broadcast_to(given, length)


def each_distinct(columns: list[Ints], number: Callable[..., int]) -> Ints:
    """Applies `number` once to each distinct row of the columns."""
    key = np.zeros_like(columns[0])
    for column in (column for column in columns if column.any()):
        key = np.unique(key * (column.max() + 1) + column, return_inverse=True)[1]
    first = np.unique(key, return_index=True)[1]
    rows = np.stack([column[first] for column in columns], axis=1)
    return np.array([number(*row) for row in rows.tolist()], np.int64)[key]


def _is_constant(column: Ints) -> bool:
    return column.strides == (0,) and len(column) > 0


@dataclass
class Events:
    """Events as columns of equal length. A value that is unknown, or does not apply, is 0.

    A column that was given as one number, or not at all, is a read-only view of that number. It
    takes no memory and is never copied, so replace a column rather than write into it.
    """

    #: Nanoseconds, on one clock for the whole trace.
    start: Ints
    end: Ints
    kind: Ints
    #: Joins an API call to the GPU work that it queued. It rises with the calls of one process,
    #: and has the number of that process in its high 32 bits.
    correlation: Ints
    #: For a kernel an id in `Trace.shapes`, and for any other event an id in `Trace.names`.
    name: Ints
    #: An id in `Trace.sites`.
    site: Ints
    #: For an API call, the number of the operator's call that it was made in.
    operator: Ints
    #: The ordinal of the GPU that did the work.
    device: Ints
    #: Contexts, streams and host threads each have ids that are unique in the whole trace.
    context: Ints
    stream: Ints
    thread: Ints
    bytes: Ints
    #: A fingerprint of the bytes that a call copied. For a kernel or an exchange on the host, an
    #: id in `Trace.messages`. At the start of a range, this and `bytes` are its payload.
    content: Ints
    flags: Ints
    #: The error code that a call returned.
    status: Ints

    @staticmethod
    def of(kind: Kind, start: ArrayLike, end: ArrayLike, **columns: ArrayLike) -> Events:
        """Events of one kind. Each further column is a sequence, or one number for all of them."""
        length = np.size(start)
        given = dict.fromkeys(COLUMNS, 0) | columns | {"kind": kind, "start": start, "end": end}
        return Events(**{name: _column(values, length) for name, values in given.items()})

    def __len__(self) -> int:
        return len(self.start)

    def __getitem__(self, which: Ints | Mask | slice) -> Events:
        start = self.start[which]
        others = (getattr(self, name) for name in COLUMNS[1:])
        return Events(
            start, *(_column(c[0], len(start)) if _is_constant(c) else c[which] for c in others)
        )

    @staticmethod
    def joined(parts: Sequence[Events]) -> Events:
        """The events of all the parts, in order of their start."""
        parts = [part for part in parts if len(part)] or parts[:1]
        starts = np.concatenate([part.start for part in parts])
        in_order = bool(np.all(starts[1:] >= starts[:-1]))
        if in_order and len(parts) == 1:
            return parts[0]
        order = slice(None) if in_order else np.argsort(starts, kind="stable")

        def column(name: str) -> Ints:
            pieces = [getattr(part, name) for part in parts]
            if all(_is_constant(piece) and piece[0] == pieces[0][0] for piece in pieces):
                return _column(pieces[0][0], len(starts))
            joined: Ints = np.concatenate(pieces)[order]
            return joined

        return Events(starts[order], *map(column, COLUMNS[1:]))

    def matching(self, correlations: Ints) -> Ints:
        """For each correlation id, the index of an event that has it, or -1."""
        if not len(self):
            return np.full(len(correlations), -1)
        order = np.argsort(self.correlation, kind="stable")
        found = order[
            np.searchsorted(self.correlation[order], correlations).clip(max=len(self) - 1)
        ]
        return np.where(self.correlation[found] == correlations, found, -1)


COLUMNS = tuple(column.name for column in fields(Events))
T = TypeVar("T")


class Table(Generic[T]):
    """Gives each distinct value an id. The id 0 stands for an unknown value."""

    def __init__(self, unknown: T) -> None:
        self.values = [unknown]
        self._ids: dict[Hashable, int] = {}

    def add(self, value: T) -> int:
        number = self._ids.setdefault(msgspec.json.encode(value), len(self.values))
        if number == len(self.values):
            self.values.append(value)
        return number


@dataclass(frozen=True)
class CallError:
    """A launch that CUDA refused, or the first call of a process to report a kernel's fault."""

    status: str
    fault: bool
    time: int
    #: Its symbol is empty if the call was not a launch.
    launch: Launch
    site: int = 0
    process: int = 0


@dataclass
class Trace:
    """`trace[kind]` holds the events of one kind, in order of their start."""

    shapes: Table[Launch] = field(default_factory=lambda: Table(unknown_launch("unknown")))
    #: Of API calls and NVTX ranges. A launch call is named by its kernel's symbol.
    names: Table[str] = field(default_factory=lambda: Table(""))
    sites: Table[Site] = field(default_factory=lambda: Table(Site()))
    #: The framework's operators, such as `aten::mm`, on whose behalf the work was done.
    operators: Table[Operator] = field(default_factory=lambda: Table(Operator("")))
    messages: Table[Message] = field(default_factory=lambda: Table(Message("")))
    #: For each call of an operator, its id in `operators`.
    operator_of_call: Ints = field(default_factory=lambda: np.zeros(1, np.int64))
    #: The ids of the sites at which the stack went on from the user's line into a Python library.
    in_library: set[int] = field(default_factory=set)
    errors: list[CallError] = field(default_factory=list)
    _by_kind: dict[Kind, Events] = field(
        default_factory=lambda: {kind: Events.of(kind, [], []) for kind in Kind}
    )

    def __getitem__(self, kind: Kind) -> Events:
        return self._by_kind[kind]

    def __setitem__(self, kind: Kind, events: Events) -> None:
        self._by_kind[kind] = Events.joined([events])

    def replacing(self, kind: Kind, events: Events) -> Trace:
        """A copy with other events of one kind, which must be in order. It shares the tables."""
        return replace(self, _by_kind=self._by_kind | {kind: events})

    @property
    def has_several_cards(self) -> bool:
        devices = self[Kind.KERNEL].device
        return bool(len(devices) and devices.min() != devices.max())

    def of_process(self, number: int) -> Trace:
        """A copy with the events of one process. It shares the tables."""
        own = {
            kind: events[(events.correlation | events.thread | events.context) >> 32 == number]
            for kind, events in self._by_kind.items()
        }
        return replace(self, _by_kind=own)

    def of(self, *kinds: Kind) -> Events:
        return Events.joined([self[kind] for kind in kinds])
