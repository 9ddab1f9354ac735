"""A capture, opened: its kernel's code, and the arrays that its memory holds."""

import struct
from bisect import bisect_right
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from gpuwhy import _sass
from gpuwhy.errors import GpuwhyError
from gpuwhy.model.code import IN_BANK_ZERO, AnalysisBudgetExceeded, KernelCode, Op
from gpuwhy.names import base_name, kernel_name
from gpuwhy.profile import capture as fmt
from gpuwhy.profile.format import MAX_INSTRUCTIONS, Code
from gpuwhy.record import journal
from gpuwhy.record.disassemble import Cubin
from gpuwhy.trial import signature

#: What `--type` takes for an array that is not to be compared.
IGNORED = "ignore"
#: The key of the type that is given to all the arrays whose type is not known.
OTHERS = ""
_WORD = 8


@dataclass(frozen=True)
class Array:
    #: For people, such as "parameter 3"; and what `--type` calls it.
    name: str
    key: str
    #: Absent where the type is not known, and single bytes are compared.
    element: str | None
    buffer: journal.Buffer


def variable_name(symbol: str) -> str:
    """A static variable's symbol holds a hash that each build changes. This name does not."""
    scopes = kernel_name(symbol).split("::")
    return "::".join(scope for scope in scopes if not scope.startswith("_INTERNAL_"))


def _pointers_behind(
    code: KernelCode, accesses: Iterable[Op], places: Mapping[int, int]
) -> set[int]:
    """The parameters that these accesses' addresses may be computed from. `places` maps places in
    the constant bank to offsets among the parameters."""
    nearest = {op for access in accesses for op in code.address_inputs(access)}
    read = {
        int(at, 16) + word
        for op in code.ancestors(nearest, lambda op: not op.reads_memory)
        for at in IN_BANK_ZERO.findall(op.text)
        for word in ((0, _WORD) if "128" in op.modifiers else (0,))
    }
    return {places[place] for place in read & places.keys()}


class SavedLaunch:
    def __init__(self, folder: Path) -> None:
        self.folder, self.capture = folder.resolve(), fmt.load(folder)
        symbol = self.capture.symbol
        try:
            self.cubin = Cubin.read(self.folder / fmt.CODE)
            self.parameter_sizes = self.cubin.kernels[symbol].parameters
        except (ValueError, KeyError):
            raise GpuwhyError(f"{folder} is damaged: its code does not hold its kernel") from None
        self.name, self.listing = kernel_name(symbol), self.cubin.listing(symbol)
        self.types = signature.split(self.name)[1]
        self._regions = sorted(self.capture.regions, key=lambda region: region.address)
        self._starts = [region.address for region in self._regions]
        parameters = (folder / fmt.PARAMETERS).read_bytes()
        words = struct.unpack_from(f"<{len(parameters) // _WORD}Q", parameters)
        #: Offset among the parameters -> the address there.
        self.pointers = {_WORD * i: word for i, word in enumerate(words) if self.bytes_after(word)}
        self._stored, self._loaded, self.has_other_outputs = self._find_outputs()

    def bytes_after(self, address: int) -> int:
        """To the end of the allocation. 0 if it is in none."""
        index = bisect_right(self._starts, address) - 1
        return (
            max(self._starts[index] + self._regions[index].bytes - address, 0) if index >= 0 else 0
        )

    def _find_outputs(self) -> tuple[set[int], set[int], bool]:
        """The addresses that the kernel is given and stores through, those that it loads through,
        and whether it may also store where no parameter points."""
        first, listing = _sass.first_parameter(self.cubin.architecture), self.listing
        if first is None or listing is None or len(listing.instructions) > MAX_INSTRUCTIONS:
            return set(), set(), True
        try:
            code = KernelCode(Code(listing.instructions), {}, None)
        except AnalysisBudgetExceeded:
            return set(), set(), True
        places = {first + offset: offset for offset in self.pointers}
        accesses = [op for op in code.ops if op.space in ("global", "generic")]
        stores = [_pointers_behind(code, [op], places) for op in accesses if op.access == "store"]
        loaded = _pointers_behind(code, (op for op in accesses if op.access != "store"), places)
        outputs = {self.pointers[at] for own in stores for at in own}
        is_unseen = not all(stores) or any(op.moves_uncounted_bytes for op in code.ops)
        return outputs, {self.pointers[at] for at in loaded}, is_unseen

    def _parameter_at(self, offset: int) -> tuple[str, str, str | None]:
        """The name, the key and the element type of the array that a pointer parameter begins."""
        number = bisect_right(self.capture.offsets, offset)
        own = (
            self.types[number - 1]
            if len(self.types or ()) == len(self.capture.offsets) and self.types
            else None
        )
        inside = offset - self.capture.offsets[number - 1]
        is_member = self.parameter_sizes.get(offset - inside, _WORD) > _WORD
        name = (
            f"the pointer at byte {inside} of parameter {number}"
            if is_member
            else f"parameter {number}"
        )
        return name, str(number), own.element if own and own.is_pointer else None

    def arrays(self, types: Mapping[str, str]) -> list[Array]:
        """An array runs from a pointer to the next one, or to the end of its allocation. `types`
        are those that the user gave."""
        begun = {at: (f"the allocation at {at:#x}", OTHERS, None) for at in self._starts}
        known: dict[int, tuple[str, str, str | None]] = dict(begun)
        for offset, address in sorted(self.pointers.items(), reverse=True):
            known[address] = self._parameter_at(offset)
        keys = {self._parameter_at(offset)[1]: at for offset, at in self.pointers.items()}

        def array(
            name: str, key: str, element: str | None, address: int, size: int, is_variable: bool
        ) -> Array:
            aliases = [] if is_variable else [k for k, at in keys.items() if at == address]
            given = next((types[k] for k in (key, *aliases) if k != OTHERS and k in types), None)
            element = given or element or types.get(OTHERS)
            ignored, width = (
                element == IGNORED,
                struct.calcsize(signature.ELEMENTS.get(element or "", "B")),
            )
            if ignored or (address % width and not is_variable):
                element, width = None, 1
            stored, loaded = (
                not is_variable and address in own for own in (self._stored, self._loaded)
            )
            buffer = journal.Buffer(
                address, size, is_variable, element or "", width, stored, loaded, ignored
            )
            return Array(name, key, element, buffer)

        starts = sorted(known)
        arrays = [
            array(*known[start], start, min(self.bytes_after(start), end - start), False)
            for start, end in zip(starts, [*starts[1:], 2**64], strict=False)
        ]
        for index, variable in enumerate(self.capture.variables):
            name = base_name(variable_name(variable.symbol))
            arrays.append(array(f"the variable {name}", name, None, index, variable.bytes, True))
        valid = dict.fromkeys([*keys, *(one.key for one in arrays if one.key)])
        for key in sorted(types.keys() - {OTHERS, *valid}):
            raise GpuwhyError(
                f"--type names {key!r}, which is neither a pointer parameter's number nor a"
                f" variable: this launch has {', '.join(valid) or 'none'}"
            )
        return arrays
