"""Which of its pointers a kernel reads and writes through, and how many bytes."""

import re
from collections import defaultdict
from dataclasses import dataclass

from gpuwhy import _sass
from gpuwhy.facts.aliasing import forced_accesses, reloads
from gpuwhy.facts.kernel import KernelFacts
from gpuwhy.model.code import BLOCK, DATA, IN_BANK_ZERO, THREAD, KernelCode, Op
from gpuwhy.model.totals import ARITHMETIC
from gpuwhy.model.workload import SECTOR_BYTES

# These move a value or change its format.
_COPYING = ("MOV", "PRMT", "F2F", "F2FP", "I2F", "I2FP", "F2I", "I2I")
# Forms of the integer instructions that widen bf16.
_WIDENING = re.compile(r"IMAD\.(MOV|U32)|HADD2\.F32|SHF\.L\.U32 .* 0x10,|LOP3.* 0xffff0000,")
# A kernel that puts more of what it loads in shared memory rearranges it there.
_MAX_STAGED = 0.1
_MAX_EXCESS_SECTORS = 2.5


@dataclass(frozen=True)
class KernelTraffic:
    """Of a kernel's analysed launch. The keys are offsets among its parameters."""

    loads: dict[int, float]
    stores: dict[int, float]
    #: The pointers at which every thread of the grid loads the same values.
    common: frozenset[int]
    #: An estimate of the distinct bytes that it loads.
    distinct_bytes: float
    #: Whether it only maps or reduces its elements: it gathers, rearranges and multiplies nothing.
    is_simple: bool
    #: Whether no value passes between its threads; and whether it has atomics.
    is_by_thread: bool
    has_atomics: bool
    #: Whether it stores just what it loads, perhaps in another type or order.
    is_copy: bool
    #: The time of its arithmetic on the data, without addresses and conversions.
    arithmetic_seconds: float


def pointer_of(kernel: KernelFacts, access: Op) -> int | None:
    """The offset among the parameters of the pointer that it goes by. A pointer is the last thing
    to be added to an address, which tells it from a stride that only looks like one."""
    code, first = kernel.code, _sass.first_parameter(kernel.card.architecture)
    if first is None:
        return None
    offsets = {first + p.offset: p.offset for p in kernel.parameters or () if p.alignment}
    nearest = set(code.address_inputs(access))
    seen = set(nearest)
    while nearest:
        places = {int(at, 16) for op in nearest for at in IN_BANK_ZERO.findall(op.text)}
        if found := places & offsets.keys():
            return offsets[found.pop()] if len(found) == 1 else None
        nearest = {s for op in nearest if not op.reads_memory for s in code.inputs(op)} - seen
        seen |= nearest
    return None


def array_bytes(kernel: KernelFacts, pointer: int | None) -> int:
    """The size of the memory behind the parameter that `pointer_of` gave, or 0 if it is unknown."""
    return next((own.bytes or 0 for own in kernel.parameters or () if own.offset == pointer), 0)


def _computes(code: KernelCode, op: Op) -> bool:
    is_copying = op.opcode in _COPYING or _WIDENING.search(op.text)
    return op.is_arithmetic and bool(code.dependences[op.index] & DATA) and not is_copying


def _is_simple(kernel: KernelFacts, accesses: list[Op]) -> bool:
    code = kernel.code
    staged = sum(op.bytes for op in code.ran if op.is_shared and op.access != "load")
    ideal = sum(op.sectors_ideal for op in accesses)
    return (
        staged <= _MAX_STAGED * sum(op.bytes for op in accesses if op.access == "load")
        and sum(op.sectors for op in accesses) <= _MAX_EXCESS_SECTORS * ideal
        and not any(op.access == "atomic" or code.address_dependence(op) & DATA for op in accesses)
        and kernel.matrix_product is None
    )


def traffic_of(kernel: KernelFacts) -> KernelTraffic | None:
    """None unless each of its accesses of global memory comes from one of its parameters."""
    code, model = kernel.code, kernel.model
    if any(op.moves_uncounted_bytes for op in code.ran) or model.share_outside_code:
        return None
    accesses = [op for op in code.ran if op.is_global and op.lanes_on]
    loads: dict[int, float] = defaultdict(float)
    stores: dict[int, float] = defaultdict(float)
    varying, forced = set(), forced_accesses(code) | dict.fromkeys(reloads(code, accesses), 1)
    for op in accesses:
        if (pointer := pointer_of(kernel, op)) is None:
            return None
        if op.access != "store":
            loads[pointer] += op.bytes * (1 - forced.get(op, 0))
        if op.access != "load":
            stores[pointer] += op.bytes
        if code.address_dependence(op) & (THREAD | BLOCK):
            varying.add(pointer)
    if not stores:  # Emulation can miss the one thread that stores a block's sum.
        unseen = (op for op in code.ops if op.space == "global" and op.access == "store")
        pointers = ((pointer_of(kernel, op), op.width) for op in unseen)
        stores |= {at: width * kernel.launch.blocks for at, width in pointers if at is not None}
    work = model.workload
    past_l1 = SECTOR_BYTES * work.l2_read_sectors
    is_streamed = work.dram_read_bytes > 2 * kernel.card.l2_bytes
    others = [op for op in code.ran if not _computes(code, op)]
    needs = model.demands_of(model.without(others).changed(balance=1))
    return KernelTraffic(
        dict(loads),
        dict(stores),
        frozenset(loads.keys() - varying),
        distinct_bytes=min(past_l1, work.dram_read_bytes) if is_streamed else past_l1,
        is_simple=_is_simple(kernel, accesses),
        is_by_thread=not any(op.exchanges for op in code.ran),
        has_atomics=any(op.access == "atomic" for op in accesses),
        is_copy=len(others) == len(code.ran)
        and len(loads) == len(stores) == 1
        and not any(op.is_shared or op.pipe == "tensor" for op in code.ran),
        arithmetic_seconds=max(needs.get(unit, 0) for unit in ARITHMETIC if unit != "barriers"),
    )
