"""The host's spans in another profiler's timeline, beside its CUDA calls and the GPU's work."""

import re
from collections.abc import Hashable
from typing import Generic, TypeVar

from gpuwhy.inputs.pytorch.frames import Frame
from gpuwhy.inputs.reader import Unusable
from gpuwhy.inputs.timeline import Recording
from gpuwhy.trace.loops import PROFILERS_STEP
from gpuwhy.trace.nesting import MAX_THREADS
from gpuwhy.trace.operator_calls import HostSpans

MAX_NAME = 200
BACKWARD = "autograd::engine::evaluate_function: "
_STEP_NUMBER = re.compile(rf"(?<=^{PROFILERS_STEP})#\d+$")

T = TypeVar("T", bound=Hashable)


class Numbering(Generic[T]):
    def __init__(self, none: T) -> None:
        self._numbers = {none: 0}

    def __getitem__(self, value: T) -> int:
        return self._numbers.setdefault(value, len(self._numbers))

    def values(self) -> list[T]:
        return list(self._numbers)


def range_name(text: str) -> str:
    return _STEP_NUMBER.sub("", text[:MAX_NAME])


class Activity:
    def __init__(self) -> None:
        self.recording, self.host = Recording(), HostSpans()
        #: The values of the host's spans. An operator is its name and its inputs, as JSON.
        self.operators: Numbering[tuple[str, bytes]] = Numbering(("", b"[]"))
        self.functions: Numbering[Frame | None] = Numbering(None)
        self.modules: Numbering[str] = Numbering("")
        self._threads: Numbering[Hashable] = Numbering(None)

    @property
    def has_stacks(self) -> bool:
        return any(frame and frame.path for frame in self.functions.values())

    def thread(self, id: Hashable) -> int:
        number = self._threads[id]
        if number >= MAX_THREADS:
            raise Unusable(f"has more than {MAX_THREADS:,} threads, the limit for a trace")
        return number

    def add_operator(
        self, thread: int, start: int, end: int, name: str, inputs: bytes, sequence_number: int
    ) -> None:
        span = self.host.operators.add(thread, start, end, self.operators[name, inputs])
        if sequence_number >= 0:
            self.host.set_sequence_number(span, sequence_number)
