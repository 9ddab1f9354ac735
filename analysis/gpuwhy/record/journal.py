"""The JSON records that Python exchanges with the harness, and the journals that hold them.

harness/profile/records.hpp declares and explains them. A test fails if the two sides differ.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal, TypeVar

import msgspec

from gpuwhy.profile import cases
from gpuwhy.profile import format as fmt
from gpuwhy.profile.capture import Attributes, Region, Variable
from gpuwhy.profile.operators import Input
from gpuwhy.record.sources import without_folders
from gpuwhy.trace.shape import Launch

PerInstruction = list[tuple[int, dict[str, int]]]


class Times(msgspec.Struct):
    samples: int
    first: float
    median: float
    total: float
    spread: float


class TimedKernel(msgspec.Struct):
    launch: Launch
    times: Times


class Frame(msgspec.Struct, frozen=True):
    file: str
    position: int


class Target(msgspec.Struct):
    scope: str
    occurrence: int
    launch: Launch
    in_graph: bool
    alike: list[int]
    is_sampled: bool
    seconds: float
    needs_all_counters: bool


class Wanted(msgspec.Struct):
    folder: str
    name: str
    pattern: str
    shape: Launch | None
    in_graph: bool | None
    occurrence: int
    all_memory: bool = False
    max_bytes: int = 0


class Record(msgspec.Struct, tag=True):
    pass


class Device(Record):
    ordinal: int
    name: str
    uuid: str
    properties: dict[str, int]

    @property
    def visible_as(self) -> str:
        """How CUDA_VISIBLE_DEVICES names it. The driver gives a MIG instance's own UUID."""
        return self.uuid.replace("GPU-", "MIG-") if " MIG " in self.name else self.uuid

    def card(self) -> fmt.Card:
        return msgspec.convert({"name": self.name, **self.properties}, fmt.Card)


class Probed(Record):
    scope: str
    launch: Launch
    parameters: list[fmt.Parameter]
    blocks_per_sm: int | None
    counters: dict[str, float]
    counts: PerInstruction
    samples: PerInstruction
    cubin: int | None
    callee_samples: dict[str, dict[str, int]] = {}
    product: str = ""
    pointers: list[tuple[int, int]] = []


class Missing(Record):
    what: str
    reason: str
    remedy: str


class Ceilings(Record):
    values: dict[str, float | None]


class Variant(Record):
    case_name: str
    question: str
    unit: str
    name: str
    idea: str
    file: str
    size: int
    max_size: int
    flaws: list[cases.Flaw]
    peer: bool
    fails_check: bool
    own_size: bool = False

    @property
    def id(self) -> str:
        return f"{self.case_name}/{self.name}"


class Check(Record):
    scope: str
    sizes: list[int]
    mismatch: str | None


class Timing(Record):
    scope: str
    bytes: float
    flops: float
    cold: Times
    warm: float
    stable: bool
    throttled: list[str] | None
    shared_card: bool
    kernels: list[TimedKernel]


class Cpu(Record):
    name: str
    vectors: str
    threads: int
    memory_read: float
    memory_mixed: float
    l1_read: float
    fp32_flops: float
    fp64_flops: float
    availability: float


class SweepSample(Record):
    scope: str
    size: int
    least_bytes: float
    least_flops: float
    copied_bytes: float
    plain: float | None
    good: float | None
    threads: int | None
    kernel: float | None
    resident: float | None
    pinned: dict[str, float] | None
    pageable: dict[str, float] | None
    first_call: float | None


class WrongResult(Record):
    scope: str
    size: int
    by: Literal["variant", "plain", "good"]
    mismatch: str


class Status(Record):
    scope: str
    state: str
    detail: str


class Process(Record):
    pid: int
    launcher: dict[str, str]
    start: int


class Shape(Record):
    id: int
    launch: Launch


class Name(Record):
    id: int
    text: str


class Site(Record):
    id: int
    python: Frame | None
    callee: str
    native: list[Frame]
    callers: list[Frame] = []
    thread: str = ""
    compiling: bool = False


class Operator(Record):
    id: int
    name: str
    outer: str
    inputs: list[Input]
    module: str
    optimizer: str
    backward: bool
    forward_site: int


class Failure(Record):
    call: str
    status: str
    fault: bool
    time: int
    site: int
    launch: Launch


class End(Record):
    time: int
    launches: dict[str, int]


class Lost(Record):
    records: int


class Saving(Record):
    bytes: int
    total: int


class SavedRegion(msgspec.Struct):
    address: int
    bytes: int
    saved: int


class Snapshot(Record):
    scope: str
    position: int
    regions: list[SavedRegion]
    pointers: list[tuple[int, int]]
    constants: list[tuple[int, int]]
    globals: list[tuple[int, int]]


class Captured(Record):
    scope: str
    device: Device
    launch: Launch
    attributes: Attributes
    offsets: list[int]
    variables: list[Variable]
    regions: list[Region]
    checksum: int
    checksum_after: int | None


class Buffer(msgspec.Struct):
    address: int
    bytes: int
    is_variable: bool
    element: str
    element_bytes: int
    is_stored: bool
    is_loaded: bool
    ignored: bool


class Candidate(msgspec.Struct):
    scope: str
    cubin: str
    launch: Launch
    variables: dict[str, int]


class Plan(msgspec.Struct):
    pass_name: str = msgspec.field(name="pass")
    folder: str
    captured: Captured
    buffers: list[Buffer]
    original: Candidate
    candidates: list[Candidate]
    fills_outputs: bool
    cold: bool
    timeout: float


class Element(msgspec.Struct):
    offset: int
    expected: int
    actual: int
    expected_is_fill: bool
    actual_is_fill: bool


class Difference(msgspec.Struct):
    buffer: int
    elements: int
    error: float | None
    first: Element
    worst: Element


class Reference(Record):
    is_faithful: bool | None
    changes_memory: bool
    outputs_are_filled: bool
    has_unfilled_outputs: bool
    noise: list[Difference]


class Compared(Record):
    scope: str
    differences: list[Difference]
    original: Times
    times: Times
    throttled: list[str]
    described: Probed
    described_original: Probed


_DECODER: msgspec.json.Decoder[Record] = msgspec.json.Decoder(
    Device | Probed | Missing | Ceilings | Variant | Check | Timing | Cpu | SweepSample
    | WrongResult | Status | Process | Shape | Name | Site | Operator | Failure | End | Lost
    | Saving | Snapshot | Captured | Reference | Compared
)  # fmt: skip
R = TypeVar("R", bound=Record)


class Journal:
    """Follows a journal as it grows. A line that is still being written waits for the next read."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.records: list[Record] = []
        self._position = 0
        self.read_more()

    def read_more(self) -> list[Record]:
        if not self.path.exists():
            return []
        with self.path.open("rb") as file:
            file.seek(self._position)
            content = file.read()
        whole = content[: content.rfind(b"\n") + 1]
        self._position += len(whole)
        new = _DECODER.decode_lines(whole)
        self.records += new
        return new

    def all(self, kind: type[R]) -> list[R]:
        return of_kind(self.records, kind)


class Journals:
    """The journals of one pass over a program, as its processes make them."""

    def __init__(self, folder: Path, pass_name: str) -> None:
        self._folder, self._pattern = folder, f"{pass_name}-*.jsonl"
        self._known: dict[Path, Journal] = {}

    def read(self) -> list[Journal]:
        for path in sorted(self._folder.glob(self._pattern)):
            if path not in self._known:
                self._known[path] = Journal(path)
            self._known[path].read_more()
        return list(self._known.values())

    def records(self) -> list[Record]:
        return [record for log in self.read() for record in log.records]

    def remove(self) -> None:
        """Deletes the journals, so that the same pass can be run again."""
        for path in self._known:
            path.unlink()


def of_kind(records: Iterable[Record], kind: type[R]) -> list[R]:
    return [record for record in records if isinstance(record, kind)]


def missing_in(records: Iterable[Record]) -> list[fmt.Missing]:
    """What the records say could not be collected, without duplicates."""
    distinct = {
        (m.what, without_folders(m.reason), m.remedy): None for m in of_kind(records, Missing)
    }
    return [fmt.Missing(*fields) for fields in distinct]
