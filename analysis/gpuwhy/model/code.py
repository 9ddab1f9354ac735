"""A kernel's instructions, joined to how often each ran."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

from gpuwhy import _sass
from gpuwhy.errors import GpuwhyError
from gpuwhy.profile.format import Code

# The bits of a dependence mask, which says what a value may vary with.
THREAD_AXES = tuple(_sass.DEPENDENCES[f"THREAD_{axis}"] for axis in "XYZ")
BLOCK_AXES = tuple(_sass.DEPENDENCES[f"BLOCK_{axis}"] for axis in "XYZ")
THREAD = sum(THREAD_AXES)
BLOCK = sum(BLOCK_AXES)
DATA = _sass.DEPENDENCES["DATA"]
CHANCE = _sass.DEPENDENCES["CHANCE"]

#: An operand in the constant bank that holds the parameters, with its place there.
IN_BANK_ZERO = re.compile(r"c\[0x0\]\[(0x[0-9a-f]+)\]")

#: Instruction -> thread of the first block -> its first address, and any second one.
FirstAddresses = dict[int, dict[int, list[int]]]

_COUNTS = (
    "executed", "lanes", "lanes_on", "sectors", "sectors_ideal", "tags", "wavefronts",
    "wavefronts_ideal", "local_sectors",
)  # fmt: skip
#: The limit on data-flow edges, each from an instruction to one whose result it may read. Compiled
#: code has a few per instruction.
MAX_LINKS = 2_000_000


class AnalysisBudgetExceeded(GpuwhyError):
    def __init__(self) -> None:
        super().__init__("a kernel's machine code is too complex to analyse")


@dataclass(slots=True, eq=False)
class Op:
    """One instruction. Its counts are zero where none were taken."""

    index: int
    opcode: str
    modifiers: list[str]
    space: str
    access: str
    width: int
    pipe: str
    precision: str
    flops: float
    has_effect: bool
    guarded: bool
    target: int | None
    loop: int
    inputs: list[int]
    text: str
    #: Its executions by warps; the active lanes in those; and the lanes whose predicate was true.
    executed: int
    lanes: int
    lanes_on: int
    sectors: int
    sectors_ideal: int
    tags: int
    wavefronts: int
    wavefronts_ideal: int
    local_sectors: int

    @property
    def is_global(self) -> bool:
        return self.space == "global" or (self.space == "generic" and self.sectors > 0)

    @property
    def exchanges(self) -> bool:
        """Whether it can pass a value from one thread to another."""
        return self.is_shared or self.opcode in ("SHFL", "REDUX")

    @property
    def is_shared(self) -> bool:
        return self.space == "shared" or (self.space == "generic" and self.wavefronts > 0)

    @property
    def is_arithmetic(self) -> bool:
        return self.pipe in ("alu", "fma", "fp64", "xu", "uniform")

    @property
    def reads_memory(self) -> bool:
        return self.access in ("load", "atomic") and self.space != "constant"

    @property
    def is_unknown(self) -> bool:
        """Whether its opcode is one that gpuwhy does not know."""
        return self.pipe == "other" and self.has_effect

    @property
    def moves_uncounted_bytes(self) -> bool:
        """Whether it is a bulk copy (TMA) or a texture access, whose sectors are not counted."""
        return self.space == "texture" or self.opcode.startswith(("UTMA", "UBLK"))

    @property
    def is_mbarrier_wait(self) -> bool:
        return self.opcode == "SYNCS" and "PHASECHK" in self.modifiers

    @property
    def total_flops(self) -> float:
        """One thread starts a product of Blackwell's, whatever the other lanes do."""
        is_of_one_thread = self.opcode.startswith("UTC") and self.lanes_on
        return self.flops * (32 * self.executed if is_of_one_thread else self.lanes_on)

    @property
    def bytes(self) -> int:
        return self.lanes_on * self.width

    @property
    def mean_lanes(self) -> float:
        return self.lanes / max(self.executed, 1)


def executions(ops: Iterable[Op]) -> int:
    return sum(op.executed for op in ops)


class KernelCode:
    def __init__(
        self, code: Code, columns: Mapping[str, Sequence[int]], launch: _sass.Launch | None
    ) -> None:
        self.debug, self._launch = code.debug, launch
        self._function = _sass.Function(code.instructions)
        zeros = [0] * len(code.instructions)
        counts = zip(*(columns.get(name, zeros) for name in _COUNTS), strict=True)
        self.ops = [
            Op(*row, text, *own)
            for row, text, own in zip(self._function.rows(), code.instructions, counts, strict=True)
        ]
        if sum(len(op.inputs) for op in self.ops) > MAX_LINKS:
            raise AnalysisBudgetExceeded
        #: The steps taken along the data flow so far, which `at_most` limits.
        self.steps = 0
        self._max_steps = math.inf
        self._inputs: dict[Op, list[Op]] = {}
        self._addresses: dict[tuple[bool, int], FirstAddresses] = {}
        #: The instructions that ran.
        self.ran = [op for op in self.ops if op.executed]
        self.executed = executions(self.ran)
        self.loops = self._function.loops()

    @contextmanager
    def at_most(self, steps: int) -> Iterator[None]:
        """A context that raises AnalysisBudgetExceeded after this many steps along the data
        flow."""
        self._max_steps = self.steps + steps
        try:
            yield
        finally:
            self._max_steps = math.inf

    def _spend(self, steps: int) -> None:
        self.steps += steps
        if self.steps > self._max_steps:
            raise AnalysisBudgetExceeded

    def _follow(self, indices: list[int]) -> list[Op]:
        self._spend(1 + len(indices))
        return [self.ops[i] for i in indices]

    def inputs(self, op: Op) -> list[Op]:
        """Those that ran, unless `op` itself did not."""
        self._spend(1 + len(op.inputs))
        if (known := self._inputs.get(op)) is None:
            every = (self.ops[index] for index in op.inputs)
            known = self._inputs[op] = [each for each in every if each.executed or not op.executed]
        return known

    def entries(self, first: int) -> int:
        """How often warps entered the loop that begins at instruction `first`."""
        return next((op.executed for op in reversed(self.ops[:first]) if op.executed), 0)

    def address_inputs(self, op: Op) -> list[Op]:
        return self._follow(self._function.address_inputs(op.index))

    def value_inputs(self, op: Op) -> set[Op]:
        """The inputs of a store or an atomic that are not part of its address."""
        return set(self.inputs(op)).difference(self.address_inputs(op))

    def guard_inputs(self, op: Op) -> list[Op]:
        return self._follow(self._function.guard_inputs(op.index))

    def sources(self, op: Op) -> list[Op]:
        """Its inputs, and those of its guard. It is among the `users` of each."""
        return self.inputs(op) + (self.guard_inputs(op) if op.guarded else [])

    @cached_property
    def users(self) -> dict[Op, list[Op]]:
        users: dict[Op, list[Op]] = {op: [] for op in self.ops}
        for op in self.ran:
            for source in self.sources(op):
                users[source].append(op)
        return users

    def ancestors(self, starts: Iterable[Op], through: Callable[[Op], bool]) -> Iterator[Op]:
        """`starts`, and the instructions that they depend on, followed while `through` holds."""
        pending = list(starts)
        seen = set(pending)
        while pending:
            op = pending.pop()
            yield op
            for source in self.inputs(op) if through(op) else ():
                if source not in seen:
                    seen.add(source)
                    pending.append(source)

    def descendants(self, starts: Iterable[Op], among: Callable[[Op], bool]) -> set[Op]:
        """`starts`, and the instructions that depend on them by way of those that are `among`."""
        pending = list(starts)
        found = set(pending)
        while pending:
            fresh = set(filter(among, self.users[pending.pop()])) - found
            found |= fresh
            pending += fresh
        return found

    def serving_only(self, ops: Iterable[Op], with_guards: bool = False) -> list[Op]:
        """The address arithmetic that only `ops` need, and perhaps their tests of bounds."""
        own = set(ops)
        starts = [source for op in own for source in self.address_inputs(op)]
        starts += [
            test for op in own if with_guards and op.guarded for test in self.guard_inputs(op)
        ]
        helpers = {
            op
            for op in self.ancestors(starts, lambda op: op.is_arithmetic)
            if op.executed and not op.flops and (op.is_arithmetic or op.space == "constant")
        }
        served = own | helpers
        # A test may also guard the first use of what was loaded.
        tested = served.union(*(self.users[op] for op in own if with_guards and op.guarded))
        needed = [
            h
            for h in helpers
            if not (tested if h.opcode == "ISETP" else served).issuperset(self.users[h])
        ]
        return sorted(
            helpers - set(self.ancestors(needed, helpers.__contains__)), key=lambda op: op.index
        )

    @cached_property
    def dependences(self) -> list[int]:
        """For each instruction, what its operands may vary with."""
        return self._function.dependences([], self._unused)

    @property
    def _unused(self) -> list[int]:
        """A slow path that several callers share would otherwise mix their values."""
        return [op.index for op in self.ops if not op.executed] if self.executed else []

    @cached_property
    def measured_dependences(self) -> list[int]:
        """As `dependences`, but a load whose lanes all fell in one sector counts as one value."""
        broadcasts = [
            op.index
            for op in self.ran
            if op.access == "load" and op.width >= 4 and 0 < 24 * op.sectors <= op.lanes_on
        ]
        return self._function.dependences(broadcasts, self._unused)

    def address_dependence(self, op: Op) -> int:
        mask = 0
        for source in self.address_inputs(op):
            mask |= self.dependences[source.index]
        return mask

    def is_gather(self, op: Op, even_if_uniform: bool = False) -> bool:
        """Whether each access takes its address from data that its own lane has just loaded, or
        `even_if_uniform` that its warp has, as for the row of a sparse product.

        A run that starts at a loaded offset is not a gather: its stride is the programmer's choice.
        """
        if not self.address_dependence(op) & DATA:
            return False
        return any(
            source.reads_memory
            and source.space != "local"
            and (
                self.measured_dependences[source.index] & THREAD_AXES[0]
                or (even_if_uniform and source.is_global and source.executed == op.executed)
            )
            and (source.loop == op.loop or op.loop < 0)
            for source in self.ancestors(self.address_inputs(op), lambda op: not op.reads_memory)
        )

    def first_addresses(self, shared_only: bool = False, warps: int = 32) -> FirstAddresses:
        """Of no more than so many of the first block's warps."""
        launch, key = self._launch, (shared_only, warps)
        if key not in self._addresses:
            self._addresses[key] = (launch and self._function.first_addresses(launch, *key)) or {}
        return self._addresses[key]

    def shared_addresses(self, op: Op) -> dict[int, int] | None:
        """Thread of the first block -> its address, where each has just one and the launch alone
        decides it."""
        used = self.first_addresses(shared_only=True).get(op.index)
        if not used or any(len(own) > 1 for own in used.values()):
            return None
        return {thread: own[0] for thread, own in used.items()}

    def first_warps_shared_addresses(self, op: Op) -> dict[int, int]:
        """Lane of the first warp -> the first address that it uses, if the launch decides that."""
        used = self.first_addresses(shared_only=True, warps=1).get(op.index, {})
        return {thread: own[0] for thread, own in used.items()}

    def exposed_waits(self, executed: list[float], latency: list[float]) -> list[float]:
        return self._function.exposed_waits(executed, latency)

    def flops(self) -> dict[str, float]:
        totals: dict[str, float] = {}
        for op in self.ran:
            if op.flops:
                totals[op.precision] = totals.get(op.precision, 0) + op.total_flops
        return totals
