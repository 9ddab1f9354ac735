"""The profile's types. They hold measurements, in seconds and bytes, and no conclusions."""

from typing import Annotated, Literal

from msgspec import Meta
from msgspec.structs import replace

from gpuwhy.profile.cases import Case, Cpu, Variant
from gpuwhy.profile.communication import Communication, Steps
from gpuwhy.profile.program import Program
from gpuwhy.profile.types import Amount, Count, Launch, Location, Positive, Record, Site, Word

FORMAT_VERSION = 1
MAX_INSTRUCTIONS = 100_000
#: With fewer PC samples than this, a share of them is mostly chance.
MIN_SAMPLES = 200
#: The emulator's arrays lie this far apart.
ARRAY_SPACING = 2**40
MAX_DEVICES = 256

AtLeastOne = Annotated[int, Meta(ge=1, le=2**50)]
Small = Annotated[int, Meta(ge=0, le=99)]


class Card(Record, kw_only=True):
    """The card, as its driver describes it."""

    name: str
    major: Small
    minor: Small
    sms: AtLeastOne
    #: Absent where an export does not give it.
    l2_bytes: AtLeastOne = 0
    threads_per_sm: AtLeastOne
    blocks_per_sm: AtLeastOne
    registers_per_sm: AtLeastOne
    shared_per_sm: AtLeastOne
    shared_reserved_per_block: Word
    clock_khz: Count | None = None
    memory_clock_khz: Count | None = None
    memory_bus_bits: Count | None = None
    memory_bytes: Count | None = None
    fp32_to_fp64_ratio: Count | None = None
    cuda_driver: Count | None = None
    cupti: Count | None = None

    @property
    def architecture(self) -> int:
        """The compute capability as one number: 90 for sm_90."""
        return 10 * self.major + self.minor


class Ceilings(Record):
    """The limits that were measured on the card. Rates are per second, for the whole card;
    latencies are in cycles."""

    clock: Positive | None = None
    dram_read: Positive | None = None
    dram_write: Positive | None = None
    #: Bytes moved by a kernel that reads two streams and writes one.
    dram_mixed: Positive | None = None
    #: Bytes read and written by cudaMemcpy.
    device_copy: Positive | None = None
    l2_read: Positive | None = None
    l2_write: Positive | None = None
    l2_read_requests: Positive | None = None
    l2_write_requests: Positive | None = None
    shared_read: Positive | None = None
    fp32_flops: Positive | None = None
    fp64_flops: Positive | None = None
    #: The tensor cores on FP16, by the shortest mma.sync, which every card has.
    tensor_flops: Positive | None = None
    #: The same for each instruction and type that this card has, on random data. bf16 is as FP16.
    mma_tf32: Positive | None = None
    mma_f16: Positive | None = None
    mma_fp8: Positive | None = None
    mma_int8: Positive | None = None
    mma_fp64: Positive | None = None
    wgmma_tf32: Positive | None = None
    wgmma_f16: Positive | None = None
    wgmma_fp8: Positive | None = None
    wgmma_int8: Positive | None = None
    integer_ops: Positive | None = None
    special_ops: Positive | None = None
    fp64_conversions: Positive | None = None
    atomics_one_address: Positive | None = None
    atomics_spread: Positive | None = None
    block_dispatches: Positive | None = None
    warp_dispatches: Positive | None = None
    arithmetic_latency: Positive | None = None
    fp64_latency: Positive | None = None
    special_latency: Positive | None = None
    shared_latency: Positive | None = None
    barrier_latency: Positive | None = None
    l1_latency: Positive | None = None
    l2_latency: Positive | None = None
    dram_latency: Positive | None = None
    pinned_to_device: Positive | None = None
    pinned_to_host: Positive | None = None
    pageable_to_device: Positive | None = None
    pageable_to_host: Positive | None = None
    pinned_small_copy_seconds: Positive | None = None
    pageable_small_copy_seconds: Positive | None = None
    kernel_floor_seconds: Positive | None = None
    launch_seconds: Positive | None = None
    traced_launch_seconds: Positive | None = None
    launch_and_sync_seconds: Positive | None = None
    graph_node_seconds: Positive | None = None
    copy_call_seconds: Positive | None = None
    traced_copy_call_seconds: Positive | None = None


class Device(Record):
    """One of the cards that a program used."""

    #: Its ordinal in CUDA, unless two processes gave that number to different cards.
    index: Count
    #: The time in which it ran a kernel, in the whole run.
    busy_seconds: Amount
    #: The time of the job; the part in which this card ran a kernel that is no communication; and
    #: the part of that in which no other card did.
    job_seconds: Amount
    compute_seconds: Amount
    alone_seconds: Amount
    #: The id of each of its costliest such kernels -> its time in the job on this card.
    kernels: dict[str, Amount] = {}
    #: Whether it is another process's than the one whose calls and time breakdown are kept.
    of_other_process: bool = False
    #: Only where it is another model than the profile's card.
    card: Card | None = None
    ceilings: Ceilings | None = None
    communication: Communication | None = None
    steps: Steps | None = None


class InlinedCall(Record):
    """A call in the user's code that the compiler replaced with the function's body."""

    #: An index into the code's `locations`: the line that makes the call.
    line: Count
    #: The function that is called, where the cubin names it.
    function: str | None = None
    #: The index of an earlier inlined call, if this one is made from inside that one's function.
    caller: Count | None = None


class Code(Record):
    """A kernel's machine code. Branch targets are byte offsets, at 16 bytes an instruction."""

    instructions: Annotated[
        list[Annotated[str, Meta(max_length=400)]], Meta(max_length=MAX_INSTRUCTIONS)
    ]
    #: For each instruction, an index into `locations`: the innermost line of the user's own code.
    lines: list[Count | None] = []
    locations: list[Location] = []
    #: The first words of constant bank 2, where the compiler puts constants before sm_90.
    literals: list[Word] = []
    #: Whether the cubin was built for the debugger.
    debug: bool = False
    inlined_calls: list[InlinedCall] = []
    #: For each instruction, an index into `inlined_calls`: the innermost call that it came from.
    inlined_from: list[Count | None] = []
    #: The index of a CALL instruction -> the function that it calls, where the cubin names it.
    callees: dict[Count, str] = {}


class Parameter(Record):
    """Four bytes of a kernel's parameters, or a pointer reduced to its alignment."""

    offset: Word
    value: Annotated[int, Meta(ge=-(2**31), lt=2**31)] | None = None
    alignment: Word | None = None
    #: From a pointer to the end of its allocation.
    bytes: Count | None = None


class Matrix(Record):
    """An operand of a product, as cuBLAS sees it: column-major."""

    #: cuBLAS's name for the type of its elements, such as "R_16BF".
    type: str
    rows: AtLeastOne
    columns: AtLeastOne
    #: The elements from one column to the next.
    leading: AtLeastOne
    #: Of its address, in bytes.
    alignment: Word


class Product(Record):
    """The matrix product that a kernel of cuBLAS computes."""

    a: Matrix
    b: Matrix
    result: Matrix
    #: The terms in each sum.
    depth: AtLeastOne
    batch: AtLeastOne
    #: cuBLAS's compute type, such as "COMPUTE_32F".
    compute: str


class Tried(Record, kw_only=True):
    """The best of the changes that `run --prove` tried on a kernel's launch for one rule."""

    rule: str
    #: Such as "block 256".
    change: str
    #: The old time over the new. Absent unless the outputs stayed equal.
    speedup: Positive | None = None
    #: If that is within the noise, whether the rule still fired after the change.
    cause_remains: bool | None = None
    #: Why there is no speed-up.
    failure: str | None = None


class Emulated(Record):
    """What emulating a launch with its data gave. The data itself is not kept."""

    #: Name -> a count for each instruction.
    counts: dict[str, list[Count]]
    #: For each instruction, the flags that say why its counts are not exact.
    uncertainties: list[Count]
    #: The index of an access -> the number of its array, and its first and last byte there.
    extents: dict[Count, tuple[Word, Count, Count]]
    #: The instructions of the longest block, over those of the mean one.
    longest_block: Amount
    #: The share of the global atomics that go to one word.
    hottest_atomic: Amount
    #: The instructions of the longest warp, over those of the longest among the shortest 90%.
    longest_warp: Amount = 1


class Kernel(Record, kw_only=True):
    """One kernel. `launch` and all that follows it describe one launch, of its costliest shape."""

    id: str
    name: str
    launches: AtLeastOne
    #: The times are absent where an export has none.
    first_seconds: Amount = 0
    median_seconds: Amount = 0
    total_seconds: Amount = 0
    launch: Launch
    #: The time of that launch, from the trace, and of all the launches with its shape.
    typical_seconds: Positive = 0
    shape_seconds: Amount = 0
    #: The robust standard deviation of the times of the launches with that shape.
    spread_seconds: Amount | None = None
    #: "case/variant", in a profile of the bench.
    variant: str | None = None
    #: An index into the program's sites.
    site: Count | None = None
    #: The vendor's library that holds the kernel.
    library: str | None = None
    blocks_per_sm: Word | None = None
    counters: dict[str, Amount] = {}
    #: An index into the profile's codes.
    code: Count | None = None
    parameters: list[Parameter] = []
    product: Product | None = None
    #: Name -> a count for each instruction.
    counts: dict[str, list[Count]] = {}
    #: Stall reason -> PC samples for each instruction.
    samples: dict[str, list[Count]] = {}
    #: Function -> stall reason -> PC samples, for what the kernel calls outside its own code. The
    #: driver's routines may have no name and no reason, and are then under empty ones.
    callee_samples: dict[str, dict[str, Count]] = {}
    #: Only for a kernel without counts whose branches or addresses depend on its data.
    emulated: Emulated | None = None
    #: Why it has no counters, where other kernels have.
    skipped: str | None = None
    #: The index of the card that ran the launch. Absent for card 0.
    device: Count | None = None
    #: Which of its process's launches with that shape it was, from 0. Those inside graphs and those
    #: outside them are counted apart. Absent if its call, or the earlier ones, were not traced.
    occurrence: Count | None = None
    in_graph: bool = False
    tried: list[Tried] = []

    @property
    def timed(self) -> bool:
        return self.typical_seconds > 0

    @property
    def shape_share(self) -> float:
        """The share of its time that is in launches of the described shape."""
        return min(self.shape_seconds / (self.total_seconds or 1), 1)


class Missing(Record):
    """Something that could not be collected."""

    what: str
    reason: str
    remedy: str = ""


class Profile(Record):
    """A gpuwhy profile: of the bench (cases and variants), of a program, or of kernels alone."""

    format: Literal["gpuwhy-profile"]
    format_version: Literal[1]
    gpuwhy_version: str
    #: The day of the recording, as YYYY-MM-DD. Empty where an export does not give it.
    recorded: str
    #: False for a run that was cut short.
    complete: bool
    card: Card | None = None
    ceilings: Ceilings | None = None
    #: The host, where cases were compared with it.
    cpu: Cpu | None = None
    cases: list[Case] = []
    variants: list[Variant] = []
    program: Program | None = None
    #: In order of first launch.
    kernels: list[Kernel] = []
    codes: list[Code] = []
    #: File -> line number -> text.
    sources: dict[str, dict[Count, str]] = {}
    missing: list[Missing] = []
    #: The source that it was imported from, if gpuwhy's own collector did not record it.
    origin: str | None = None
    #: The cards that a program used. `card` and `ceilings` are those of the busiest.
    devices: Annotated[list[Device], Meta(max_length=MAX_DEVICES)] = []

    @property
    def holds_every_launch(self) -> bool:
        """Whether the kernels are all that a run or a variant launched. If not, they are a
        selection, and their total says nothing about the whole run."""
        is_picked = self.origin or (self.kernels and not self.variants)
        return self.program is not None or not is_picked

    def on_card_of(self, kernel: Kernel) -> "Profile":
        """The profile with the card and the ceilings of the card that ran this kernel."""
        own = next((d for d in self.devices if d.index == (kernel.device or 0) and d.card), None)
        return replace(self, card=own.card, ceilings=own.ceilings) if own else self

    def site_of(self, kernel: Kernel) -> Site:
        """Where the kernel's typical launch was made."""
        if self.program is None or kernel.site is None:
            return Site()
        return self.program.sites[kernel.site]
