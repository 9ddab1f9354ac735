"""The loads and stores of cuRAND's per-thread generator states, found in the machine code.

cuRAND's device functions are inlined and leave no symbol. A state is recognised by its size, and by
its fields being combined with the generator's constants, as curand_kernel.h defines them.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from gpuwhy.model.code import KernelCode, Op

_IMMEDIATE = re.compile(r", (-?0x[0-9a-f]+)\b")
_XORWOW_INCREMENT = 362437
_XORWOW_MATRIX_BYTES = 3200
_MAX_UNROLLED_DRAWS = 256
_XORWOW_SEED_MULTIPLIERS = (1099087573, 2591861531)


@dataclass(frozen=True)
class _Generator:
    #: The size of its state, in bytes.
    size: int
    #: A test for the constants that a draw uses, and the offsets of the fields combined with them.
    draws_with: Callable[[int], bool]
    drawn_from: tuple[int, ...]
    #: The same for `curand_init`: its constants, and the field that it computes with them.
    seeds_with: Callable[[int], bool]
    seeded: int
    #: A field that it does not compute with them, and the padding, which is never written.
    unseeded: int
    padding: tuple[int, ...]


def _is_xorwow_increment(constant: int) -> bool:
    draws, rest = divmod(constant, _XORWOW_INCREMENT)
    return 0 < draws <= _MAX_UNROLLED_DRAWS and not rest


_is_philox_multiplier = {0xD2511F53, 0xCD9E8D57}.__contains__

_GENERATORS = (
    _Generator(48, _is_xorwow_increment, (0,), _XORWOW_SEED_MULTIPLIERS.__contains__, 0, 24, (36,)),
    _Generator(64, _is_philox_multiplier, (0, 32), _is_philox_multiplier, 16, 0, ()),
    # MRG32k3a. It is seeded in doubles, and 0x41efffff is the high word of its first modulus.
    _Generator(
        48, {1403580, 527612}.__contains__, (4, 20), {0x41EFFFFF}.__contains__, 0, 24, (36,)
    ),
)

#: The accesses to one structure, each with its offset.
_Fields = dict[Op, int]


def _structures(addresses: Mapping[Op, int], size: int) -> Iterator[_Fields]:
    fields: _Fields = {}
    start = 0
    for op, address in sorted(addresses.items(), key=lambda entry: entry[1]):
        if fields and address >= start + size:
            yield fields
            fields = {}
        start = start if fields else address
        fields[op] = address - start
    if fields:
        yield fields


def _covering(fields: _Fields, offset: int, access: str) -> list[Op]:
    return [op for op, at in fields.items() if op.access == access and at <= offset < at + op.width]


def _behind(code: KernelCode, ops: list[Op]) -> set[Op]:
    return set(code.ancestors(ops, lambda op: op.is_arithmetic))


def _stored_values(code: KernelCode, stores: list[Op]) -> list[Op]:
    """The instructions whose results these store. A store of RZ has none."""
    return [
        source
        for store in stores
        for source in code.inputs(store)
        if source not in code.address_inputs(store)
    ]


def _using(code: KernelCode, is_constant: Callable[[int], bool]) -> list[Op]:
    """The instructions that take such a constant, as an immediate or from a register."""
    holders = {
        op
        for op in code.ops
        if op.is_arithmetic
        and any(is_constant(int(text, 16) % 2**32) for text in _IMMEDIATE.findall(op.text))
    }
    moves = {op.index for op in holders if not op.inputs}
    return [op for op in code.ops if op in holders or not moves.isdisjoint(op.inputs)]


def _is_drawn_from(code: KernelCode, fields: _Fields, generator: _Generator) -> bool:
    # A seed that is read from the user's own structure reaches a draw too, but through the seeding.
    seeding = set(_using(code, _XORWOW_SEED_MULTIPLIERS.__contains__))
    draws = _using(code, generator.draws_with)
    sources = set(code.ancestors(draws, lambda op: op.is_arithmetic and op not in seeding))
    return all(sources.intersection(_covering(fields, at, "load")) for at in generator.drawn_from)


def _is_seeded(code: KernelCode, fields: _Fields, generator: _Generator) -> bool:
    def origins(offset: int) -> set[Op]:
        return _behind(code, _stored_values(code, _covering(fields, offset, "store")))

    seeding = _using(code, generator.seeds_with)
    # Each state ends with a spare normal deviate, which starts as zero.
    spare = generator.size - 8
    return (
        all(
            bool(_covering(fields, at, "store")) != (at in generator.padding)
            for at in range(0, generator.size, 4)
        )
        and not origins(generator.seeded).isdisjoint(seeding)
        and origins(generator.unseeded).isdisjoint(seeding)
        and not any(op.inputs for op in origins(spare))
    )


def state_accesses(code: KernelCode, addresses: Mapping[int, Mapping[Op, int]]) -> set[int]:
    """The indices of the accesses to states that the kernel seeds or draws from.

    `addresses` has the first thread's address for each access, under its stride in bytes.
    """
    bases = {
        tuple(code.address_inputs(op))
        for generator in _GENERATORS
        for fields in _structures(addresses.get(generator.size, {}), generator.size)
        if _is_drawn_from(code, fields, generator) or _is_seeded(code, fields, generator)
        for op in fields
    }
    # Those that the first thread skips have no address, but start from the same registers.
    return {
        op.index
        for op in code.ops
        if op.access in ("load", "store") and tuple(code.address_inputs(op)) in bases
    }


def are_all_seeding(code: KernelCode, stores: Mapping[Op, int]) -> bool:
    """Whether these stores, each with its lowest address, only write what `curand_init` gives."""
    return bool(stores) and any(
        all(_is_seeded(code, fields, generator) for fields in _structures(stores, generator.size))
        for generator in _GENERATORS
    )


def seeds_default_generator(code: KernelCode) -> bool:
    """Whether it has the constants of XORWOW's `curand_init`, or of its skipping ahead. With a seed
    that is known at compile time only the second are left: the size of its matrices."""
    return bool(_using(code, {*_XORWOW_SEED_MULTIPLIERS, _XORWOW_MATRIX_BYTES}.__contains__))
