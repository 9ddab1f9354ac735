"""Turns the rows of an SQLite export into a timeline."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from gpuwhy.inputs.nsys.database import Database
from gpuwhy.inputs.nsys.ranges import add_range
from gpuwhy.inputs.pytorch.activity import MAX_NAME, Activity, Numbering
from gpuwhy.inputs.reader import EVENTS_BETWEEN_PROGRESS
from gpuwhy.inputs.timeline import is_recorded_call
from gpuwhy.trace.events import OF_PROCESS, PAGEABLE, Kind
from gpuwhy.trace.nesting import MAX_TIME

KERNELS, COPIES, FILLS, CALLS, GRAPHS = (
    f"CUPTI_ACTIVITY_KIND_{kind}"
    for kind in ("KERNEL", "MEMCPY", "MEMSET", "RUNTIME", "GRAPH_TRACE")
)
_MPI_TABLES = ("MPI_P2P_EVENTS", "MPI_COLLECTIVES_EVENTS", "MPI_START_WAIT_EVENTS")
TABLES = (KERNELS, COPIES, FILLS, CALLS, GRAPHS, *_MPI_TABLES, "NVTX_EVENTS", "StringIds")

#: By CUPTI's kinds of copy. From 11 on, they are migrations of managed memory.
_DIRECTIONS = {
    1: Kind.COPY_TO_DEVICE,
    3: Kind.COPY_TO_DEVICE,
    2: Kind.COPY_TO_HOST,
    4: Kind.COPY_TO_HOST,
}
_FIRST_MIGRATION, _PAGEABLE_MEMORY = 11, 0
#: Pushed ranges and started ones, of NVTX and of its text form.
_RANGE_TYPES = (59, 60, 70, 71)
_VERSION = re.compile(r"_v\d{4,}$")
_OVERHEAD = re.compile("(?i)instrumentation|resource|buffer request|profiling init|TLS alloc")
_WORK = "start end globalPid deviceId streamId correlationId"
_LAUNCH = "gridX gridY gridZ blockX blockY blockZ registersPerThread"
_SHARED = "staticSharedMemory dynamicSharedMemory"


def pid_of(global_id: int) -> int:
    return global_id >> 24 & 0xFFFFFF


class Events(Activity):
    def __init__(
        self,
        database: Database,
        devices: dict[tuple[int, int], int],
        on_rows: Callable[[int], None],
    ) -> None:
        """`devices` gives the card's index for a process id and an ordinal, where those differ.
        `on_rows` is called now and then with the number of rows read."""
        super().__init__()
        self._database, self._devices = database, devices
        self._on_rows, self._rows_read = on_rows, 0
        self.strings = {id: str(text) for id, text in database.rows("StringIds", "id", "value")}
        self._processes: Numbering[int] = Numbering(-1)
        self._origin: int | None = None
        self._thread_numbers: dict[int, int] = {}
        self._has_processes = "globalpid" in database.columns(KERNELS)
        #: The ids of the processes that ran kernels.
        self.pids: set[int] = set()
        self.malformed = 0
        self.has_migrations = self.has_whole_graphs = False
        for add in (self._kernels, self._copies, self._calls, self._ranges):
            add()

    def _rows(
        self, table: str, integers: str, others: str = "", where: str = "1"
    ) -> Iterator[tuple[Any, ...]]:
        """Those whose first two columns can be a start and an end, with these counted afresh."""
        for start, end, *rest in self._database.rows(table, integers, others, where):
            self._rows_read += 1
            if self._rows_read % EVENTS_BETWEEN_PROGRESS == 0:
                self._on_rows(self._rows_read)
            if self._origin is None:
                self._origin = start - MAX_TIME // 2
            if 0 <= start - self._origin <= end - self._origin < MAX_TIME:
                yield start - self._origin, end - self._origin, *rest
            elif table != "NVTX_EVENTS":  # A mark has no end.
                self.malformed += 1

    def _of_process(self, global_id: int, number: int) -> int:
        process = self._processes[global_id >> 24] - 1 if self._has_processes else 0
        return process << 32 | number & OF_PROCESS

    def _thread(self, global_id: int) -> int:
        if global_id not in self._thread_numbers:
            self._thread_numbers[global_id] = self._of_process(global_id, self.thread(global_id))
        return self._thread_numbers[global_id]

    def _work(self, kind: Kind, row: tuple[Any, ...], **more: int) -> None:
        start, end, process, device, stream, correlation = row[:6]
        device = self._devices.get((pid_of(process), device), device)
        correlation = self._of_process(process, correlation)
        try:
            self.recording.add_work(kind, start, end, correlation, device, stream, **more)
        except ValueError:
            self.malformed += 1

    def _kernels(self) -> None:
        for row in self._rows(KERNELS, f"{_WORK} {_LAUNCH} {_SHARED} demangledName shortName"):
            registers, static, dynamic, long_name, short_name = row[12:]
            name = self.strings.get(long_name) or self.strings.get(short_name, "unknown")
            self.pids.add(pid_of(row[2]))
            try:
                shape = self.recording.shape(name, row[6:9], row[9:12], registers, static + dynamic)
            except ValueError:
                self.malformed += 1
            else:
                self._work(Kind.KERNEL, row, shape=shape)
        for row in self._rows(GRAPHS, _WORK):
            self.has_whole_graphs = True
            shape = self.recording.shape("CUDA graph", (0, 0, 0), (0, 0, 0), 0, 0)
            self._work(Kind.KERNEL, row, shape=shape)

    def _copies(self) -> None:
        has_kinds = "srckind" in self._database.columns(COPIES)
        for row in self._rows(COPIES, f"{_WORK} bytes copyKind srcKind dstKind"):
            size, way, *memory = row[6:]
            if way >= _FIRST_MIGRATION:
                self.has_migrations = True
            else:
                flags = PAGEABLE * (has_kinds and _PAGEABLE_MEMORY in memory)
                self._work(_DIRECTIONS.get(way, Kind.COPY_ON_DEVICE), row, size=size, flags=flags)
        for row in self._rows(FILLS, f"{_WORK} bytes"):
            self._work(Kind.COPY_ON_DEVICE, row, size=row[6])

    def _calls(self) -> None:
        used = {name for (name,) in self._database.rows(CALLS, "nameId")}
        names = {name: _VERSION.sub("", self.strings.get(name, "")[:MAX_NAME]) for name in used}
        wanted = ", ".join(str(id) for id, name in names.items() if id and is_recorded_call(name))
        columns, where = "start end globalTid correlationId nameId", f"nameId IN ({wanted})"
        for start, end, id, correlation, name in self._rows(
            CALLS, columns, where=where if wanted else "0"
        ):
            thread = self._thread(id)
            correlation = thread & ~OF_PROCESS | correlation & OF_PROCESS
            self.recording.add_call(names[name], start, end, correlation, thread)
        threads = self._thread_numbers
        for table in ("PROFILER_OVERHEAD", "CUPTI_ACTIVITY_KIND_OVERHEAD"):
            for start, end, id, name in self._rows(table, "start end globalTid nameId"):
                if id in threads and _OVERHEAD.search(self.strings.get(name, "")):
                    self.recording.add_overhead(start, end, threads[id])

    def _ranges(self) -> None:
        rows = self._rows("NVTX_EVENTS", "start end eventType globalTid textId", "text binaryData")
        for start, end, type, thread, id, text, payload in rows:
            if type in _RANGE_TYPES and (name := text or self.strings.get(id)):
                add_range(self, str(name), start, end, self._thread(thread), payload)
        for table in _MPI_TABLES:
            for start, end, thread, id, size in self._rows(
                table, "start end globalTid textId size"
            ):
                name = self.strings.get(id, "")[:MAX_NAME]
                self.recording.add_range(name, start, end, self._thread(thread), (size, 0))
