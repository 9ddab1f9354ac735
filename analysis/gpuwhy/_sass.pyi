from collections.abc import Sequence
from typing import Any

_Dim = tuple[int, int, int]
_Row = tuple[
    int, str, list[str], str, str, int, str, str, float, bool, bool, int | None, int, list[int]
]

#: The collector's event, as `numpy.dtype` takes it.
EVENT_LAYOUT: Any
EVENT_KINDS: dict[str, int]
EVENT_FLAGS: dict[str, int]
#: The name of the events in which the collector saves a cubin.
SAVING_CODE: str
SAVING_LAUNCH: str
#: The bits of what `Function.dependences` returns.
DEPENDENCES: dict[str, int]
#: The bits that say why an emulated instruction's counts are not exact.
UNCERTAINTIES: dict[str, int]
COUNT_NAMES: list[str]

def first_parameter(architecture: int, /) -> int | None: ...
def demangle(symbol: str, /) -> str: ...
def read_cubin(image: bytes, /) -> Cubin: ...

class Resources:
    registers: int
    stack: int
    shared: int
    max_threads: int
    literals: list[int]
    parameters: dict[int, int]
    launches_work: bool
    indexes_constants: bool

class Variable:
    bytes: int
    relocated: bool

class Cubin:
    variables: dict[str, Variable]
    architecture: int
    functions: dict[str, int]
    kernels: dict[str, Resources]
    debug: bool

class Launch:
    def __init__(
        self,
        architecture: int,
        grid: _Dim,
        block: _Dim,
        values: dict[int, int],
        pointers: dict[int, int],
        literals: Sequence[int],
        /,
    ) -> None: ...

class Extent:
    first: int
    last: int
    def __init__(self, first: int, last: int, /) -> None: ...

class Emulation:
    counts: list[list[float]]
    uncertainties: list[int]
    extents: dict[int, Extent]
    longest_block: float
    longest_warp: float
    hottest_atomic: float

class Function:
    def __init__(self, texts: Sequence[str], /) -> None: ...
    def rows(self) -> list[_Row]: ...
    def loops(self) -> list[tuple[int, int]]: ...
    def address_inputs(self, index: int, /) -> list[int]: ...
    def guard_inputs(self, index: int, /) -> list[int]: ...
    def dependences(self, broadcasts: Sequence[int], unused: Sequence[int], /) -> list[int]: ...
    def exposed_waits(
        self, executed: Sequence[float], latency: Sequence[float], /
    ) -> list[float]: ...
    def emulate(self, launch: Launch, /) -> Emulation | None: ...
    def emulate_on(
        self,
        launch: Launch,
        memory: object,
        regions: Sequence[tuple[int, int, int]],
        addresses: Sequence[dict[int, int]],
        /,
    ) -> Emulation | None: ...
    def first_addresses(
        self, launch: Launch, shared_only: bool, max_warps: int, /
    ) -> dict[int, dict[int, list[int]]] | None: ...
