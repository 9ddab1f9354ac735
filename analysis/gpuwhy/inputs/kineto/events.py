"""Streams a trace's events into columns, as a trace can be far larger than the memory."""

import re
import zlib
from collections.abc import Callable
from typing import Any

import msgspec

from gpuwhy.inputs.pytorch import arguments
from gpuwhy.inputs.pytorch.activity import BACKWARD, MAX_NAME, Activity, range_name
from gpuwhy.inputs.pytorch.frames import users_frame
from gpuwhy.library_names import collective_name
from gpuwhy.profile.communication import IN_PIECES, Message
from gpuwhy.trace.events import OF_PROCESS, PAGEABLE, Kind
from gpuwhy.trace.messages import is_librarys_range
from gpuwhy.trace.nesting import MAX_TIME

_Event = dict[str, Any]
_COPY = re.compile(r"Memcpy (\w)to(\w)")
_MODULE = "nn.Module: "
_OVERHEADS = ("Activity Buffer Request", "Instrumentation", "Resource")


def _message(args: _Event) -> Message | None:
    """Since PyTorch 2.3, NCCL's kernels say what they exchange."""
    if not (name := collective_name(str(args.get("Collective name", "")))):
        return None
    counts = [int(args.get(f"{side} msg nelems") or 0) for side in ("In", "Out")]
    count = min(counts) if name in IN_PIECES else max(counts)
    size = count * arguments.SCALAR_BYTES.get(str(args.get("dtype")), 0)
    ranks, group = int(args.get("Group size") or 0), args.get("Process Group Name")
    return Message(
        name,
        size if 0 < size < 2**48 else None,
        ranks if 0 < ranks < 2**32 else None,
        None if group is None else zlib.crc32(str(group).encode()),
    )


def _dim(given: object) -> tuple[int, int, int]:
    x, y, z = given if isinstance(given, list) else (0, 0, 0)
    return int(x), int(y), int(z)


class TraceEvents(Activity):
    def __init__(self) -> None:
        super().__init__()
        #: Whether a frame's line is the first of its function, and not that of the call.
        self.has_first_lines = self.has_shapes = False
        self._origin: float | None = None
        # In traces of 2021 the categories are capitalised, and some have other names.
        self._handlers: dict[str, Callable[[_Event, _Event, int, int], None]] = {
            "kernel": self._kernel,
            **dict.fromkeys(("gpu_memcpy", "gpu_memset", "memcpy", "memset"), self._copy),
            **dict.fromkeys(("cuda_runtime", "cuda_driver", "runtime"), self._call),
            **dict.fromkeys(("cpu_op", "operator"), self._operator),
            "user_annotation": self._annotation,
            "python_function": self._function,
            "overhead": self._overhead,
        }

    def add(self, event: _Event) -> None:
        """Raises one of Python's errors of a wrong key, type or value if the event is malformed."""
        handle = self._handlers.get(str(event.get("cat")).lower())
        if handle is None or event.get("ph") != "X":
            return
        microseconds = float(event["ts"])
        if self._origin is None:
            self._origin = microseconds
        start = round(1000 * (microseconds - self._origin)) + MAX_TIME // 2
        end = start + round(1000 * float(event["dur"]))
        if not 0 <= start <= end < MAX_TIME:
            raise ValueError("its time cannot be right")
        handle(event, event.get("args") or {}, start, end)

    def _thread(self, event: _Event) -> int:
        return self.thread((str(event.get("pid")), str(event.get("tid"))))

    def _kernel(self, event: _Event, args: _Event, start: int, end: int) -> None:
        shape = self.recording.shape(
            str(event["name"]),
            _dim(args.get("grid")),
            _dim(args.get("block")),
            int(args.get("registers per thread", 0)),
            int(args.get("shared memory", 0)),
        )
        message = _message(args) if "Collective name" in args else None
        number = self.recording.trace.messages.add(message) if message else 0
        self._work(Kind.KERNEL, args, start, end, shape=shape, message=number)

    def _copy(self, event: _Event, args: _Event, start: int, end: int) -> None:
        name, kind = str(event["name"]), Kind.COPY_ON_DEVICE
        if (way := _COPY.match(name)) and "H" in way.groups():
            kind = Kind.COPY_TO_DEVICE if way[1] == "H" else Kind.COPY_TO_HOST
        flags = PAGEABLE * ("Pageable" in name)
        self._work(kind, args, start, end, size=int(args.get("bytes", 0)), flags=flags)

    def _work(self, kind: Kind, args: _Event, start: int, end: int, **more: int) -> None:
        correlation, stream = (
            int(args.get("correlation", 0)) & OF_PROCESS,
            int(args.get("stream", 0)),
        )
        device = int(args.get("device") or args.get("inDevice") or 0)
        self.recording.add_work(kind, start, end, correlation, device, stream, **more)

    def _call(self, event: _Event, args: _Event, start: int, end: int) -> None:
        name, correlation = str(event["name"])[:MAX_NAME], int(args.get("correlation", 0))
        self.recording.add_call(name, start, end, correlation & OF_PROCESS, self._thread(event))

    def _operator(self, event: _Event, args: _Event, start: int, end: int) -> None:
        name, thread = str(event["name"])[:MAX_NAME], self._thread(event)
        sequence_number = int(args.get("Sequence number", -1))
        if name.startswith(BACKWARD) or (args.get("Fwd thread id") and "::" not in name):
            self.host.backward_nodes.add(thread, start, end, sequence_number)
        elif "#" in name or is_librarys_range(name):  # In older traces, annotations are operators.
            self._annotation(event, args, start, end)
        else:
            columns = [args.get(key) for key in arguments.KEYS]
            self.has_shapes = self.has_shapes or bool(columns[0])
            inputs = msgspec.json.encode(columns)
            self.add_operator(thread, start, end, name, inputs, sequence_number)
            # Older traces give each operator its stack, the innermost frame first.
            frames = map(users_frame, str(args.get("Call stack", "")).split(";"))
            if frame := next(filter(None, frames), None):
                self.host.functions.add(thread, start, end, self.functions[frame])

    def _annotation(self, event: _Event, args: _Event, start: int, end: int) -> None:
        name = range_name(str(event["name"]))
        size = arguments.first_tensors_bytes(args) if is_librarys_range(name) else 0
        self.recording.add_range(name, start, end, self._thread(event), (size, 0))

    def _function(self, event: _Event, _: _Event, start: int, end: int) -> None:
        name = str(event["name"])
        if name.startswith(_MODULE):  # The class is followed by the number of the instance.
            module = self.modules[name[len(_MODULE) : MAX_NAME].rpartition("_")[0]]
            self.host.modules.add(self._thread(event), start, end, module)
        elif frame := users_frame(name):
            self.has_first_lines = True
            self.host.functions.add(self._thread(event), start, end, self.functions[frame])

    def _overhead(self, event: _Event, _: _Event, start: int, end: int) -> None:
        if event["name"] in _OVERHEADS:
            self.recording.add_overhead(start, end)
