"""The events of a traced program, from all its processes, as columns."""

from __future__ import annotations

import copy
import enum
from collections.abc import Hashable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Generic, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from gpuwhy.profile.types import Site
from gpuwhy.record import journal, kernels
from gpuwhy.record.program.sites import SiteResolver
from gpuwhy.record.sources import Sources

Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]

# As in harness/profile/event.hpp.
EVENT = np.dtype(
    [(name, "<i8") for name in ("start", "end", "bytes", "content")]
    + [(name, "<u4") for name in ("correlation", "lane", "name", "site")]
    + [("kind", "u1"), ("flags", "u1"), ("device", "<u2"), ("status", "<i4")]
)
_PIECE = 1 << 14
PAGEABLE, MANAGED, IN_GRAPH = 1, 2, 4
#: Never set by the collector: the event stands for a kernel's children.
FROM_DEVICE = 8


class Kind(enum.IntEnum):
    KERNEL = 0
    COPY_TO_DEVICE = 1
    COPY_TO_HOST = 2
    COPY_ON_DEVICE = 3
    CONTEXT = 4
    COMPILE = 5
    ALLOCATE = 6
    FREE = 7
    LAUNCH = 8
    COPY_CALL = 9
    SYNC = 10
    PROFILER = 11
    RANGE_BEGIN = 12
    RANGE_END = 13
    HOST_SAMPLE = 14
    TEARDOWN = 15
    SWITCHED_IN = 16
    SWITCHED_OUT = 17
    #: Worked out from those two.
    OTHER_PROCESS = 18


@dataclass
class Events:
    """Ids are those of the whole trace, and a correlation has its process in its high half."""

    start: Ints
    end: Ints
    bytes: Ints
    content: Ints
    correlation: Ints
    lane: Ints
    name: Ints
    site: Ints
    kind: Ints
    flags: Ints
    status: Ints

    def __len__(self) -> int:
        return len(self.start)

    def __getitem__(self, which: Ints | Mask | slice) -> Events:
        return Events(*(getattr(self, field.name)[which] for field in fields(self)))

    @staticmethod
    def spanning(kind: Kind, start: Ints, end: Ints) -> Events:
        events = Events(*np.zeros((len(fields(Events)), len(start)), np.int64))
        events.start, events.end, events.kind[:] = start, end, kind
        return events

    @staticmethod
    def joined(parts: Sequence[Events]) -> Events:
        """All of them, in order of their start."""
        parts = [part for part in parts if len(part)] or parts[:1]
        starts = np.concatenate([part.start for part in parts])
        in_order = bool(np.all(starts[1:] >= starts[:-1]))
        if in_order and len(parts) == 1:
            return parts[0]
        order = slice(None) if in_order else np.argsort(starts, kind="stable")

        def column(name: str) -> Ints:
            pieces = [getattr(part, name) for part in parts]
            if not any(piece.any() for piece in pieces):
                return np.zeros(len(starts), np.int64)
            joined: Ints = np.concatenate(pieces)[order]
            return joined

        return Events(*(column(field.name) for field in fields(Events)))

    def matching(self, correlations: Ints) -> Ints:
        """For each correlation, the index of an event that has it, or -1."""
        if not len(self):
            return np.full(len(correlations), -1)
        order = np.argsort(self.correlation, kind="stable")
        found = order[
            np.searchsorted(self.correlation[order], correlations).clip(max=len(self) - 1)
        ]
        return np.where(self.correlation[found] == correlations, found, -1)


def _read_columns(path: Path) -> dict[Kind, Events]:
    """In pieces that stay in the cache. A column of zeros is never touched, so costs nothing."""
    whole = path.stat().st_size // EVENT.itemsize if path.exists() else 0
    raw = np.asarray(np.memmap(path, EVENT, "r", shape=whole)) if whole else np.zeros(0, EVENT)
    kinds = np.ascontiguousarray(raw["kind"])

    def of_kind(kind: Kind) -> Events:
        which = np.flatnonzero(kinds == kind)
        columns = {field.name: np.zeros(len(which), np.int64) for field in fields(Events)}
        for first in range(0, len(which), _PIECE):
            rows = raw.take(which[first : first + _PIECE])
            for name, column in columns.items():
                if rows[name].any():
                    column[first : first + _PIECE] = rows[name]
        return Events(**columns)

    with ThreadPoolExecutor() as pool:
        return dict(zip(Kind, pool.map(of_kind, Kind), strict=True))


T = TypeVar("T")


class Table(Generic[T]):
    """Numbers distinct values, from 0, which stands for unknown."""

    def __init__(self, unknown: T) -> None:
        self.values = [unknown]
        self._ids: dict[Hashable, int] = {}

    def add(self, value: T) -> int:
        number = self._ids.setdefault(msgspec.json.encode(value), len(self.values))
        if number == len(self.values):
            self.values.append(value)
        return number

    def renumbering(self, local: Iterable[tuple[int, T]]) -> Ints:
        """From one process's ids to this table's. Its last entry is for ids that were lost."""
        pairs = list(local)
        ids = np.zeros(max((number for number, _ in pairs), default=0) + 2, np.int64)
        for number, value in pairs:
            ids[number] = self.add(value)
        return ids


class Trace:
    def __init__(self, journals: Sequence[journal.Journal], sources: Sources) -> None:
        self.shapes = Table(journal.Launch((0, 0, 0), (0, 0, 0), symbol="unknown"))
        self.names = Table("")
        self.sites = Table(Site())
        #: The sites that lie inside a Python library, as opposed to the user's own code.
        self.in_library: set[int] = set()
        #: For each process, its site ids -> ours.
        self.site_ids: list[Ints] = []
        symbols = {shape.launch.symbol for log in journals for shape in log.all(journal.Shape)}
        symbols |= {bad.launch.symbol for log in journals for bad in log.all(journal.Failure)}
        symbols |= {name.text for log in journals for name in log.all(journal.Name)}
        all_sites = [site for log in journals for site in log.all(journal.Site)]
        resolver = SiteResolver(all_sites, [kernels.kernel_name(s) for s in symbols], sources)
        parts = [self._load(number, log, resolver) for number, log in enumerate(journals)]
        self._by_kind = {kind: Events.joined([part[kind] for part in parts]) for kind in Kind}

    def __getitem__(self, kind: Kind) -> Events:
        return self._by_kind[kind]

    def __setitem__(self, kind: Kind, events: Events) -> None:
        self._by_kind[kind] = events

    def replacing(self, kind: Kind, events: Events) -> Trace:
        other = copy.copy(self)
        other._by_kind = self._by_kind | {kind: events}
        return other

    def of(self, *kinds: Kind) -> Events:
        return Events.joined([self[kind] for kind in kinds])

    def _load(
        self, process: int, log: journal.Journal, resolver: SiteResolver
    ) -> dict[Kind, Events]:
        by_kind = _read_columns(log.path.with_suffix(".events"))
        shapes = self.shapes.renumbering((s.id, s.launch) for s in log.all(journal.Shape))
        names = self.names.renumbering((n.id, n.text) for n in log.all(journal.Name))
        sites = self.sites.renumbering((s.id, resolver.resolve(s)) for s in log.all(journal.Site))
        self.site_ids.append(sites)
        self.in_library |= {int(sites[s.id]) for s in log.all(journal.Site) if s.callee}
        for kind, events in by_kind.items():
            if process:
                events.correlation |= process << 32
                events.lane |= process << 32
            (shapes if kind == Kind.KERNEL else names).take(
                events.name, out=events.name, mode="clip"
            )
            if events.site.any():
                sites.take(events.site, out=events.site, mode="clip")
        return by_kind
