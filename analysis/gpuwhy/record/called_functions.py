"""The names of the functions that a cubin calls or has inlined, which nvdisasm leaves out."""

import contextlib
import struct
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path, PurePosixPath

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile
from elftools.elf.relocation import RelocationSection
from elftools.elf.sections import SymbolTableSection

# The opcodes of a DWARF line program. NVIDIA's extension says that the following rows are of an
# inlined function, and gives its name. pyelftools discards that opcode, so it is decoded here.
_EXTENDED, _COPY, _ADVANCE_LINE, _SET_FILE, _FIXED_ADVANCE = 0, 1, 3, 4, 9
_END_SEQUENCE, _NVIDIA_INLINED_CALL = 1, 0x90
_HEADER = struct.Struct("<IHIBBbBB")
_DWARF_VERSIONS = (2, 3)
_DAMAGED = (ELFError, IndexError, OSError, ValueError, ZeroDivisionError, struct.error)


class _Reader:
    def __init__(self, content: bytes, at: int) -> None:
        self._content, self.at = content, at

    def byte(self) -> int:
        self.at += 1
        return self._content[self.at - 1]

    def number(self, signed: bool = False) -> int:
        """Reads a number in LEB128."""
        value = shift = 0
        while True:
            byte = self.byte()
            value, shift = value | (byte & 0x7F) << shift, shift + 7
            if byte < 0x80:
                return value - (1 << shift) if signed and byte & 0x40 else value

    def text(self) -> str:
        start, self.at = self.at, self._content.index(b"\0", self.at) + 1
        return self._content[start : self.at - 1].decode(errors="replace")


def _file_names(reader: _Reader) -> list[str]:
    """Reads a header's tables of folders and files. Files are numbered from 1."""
    while reader.text():
        pass
    names = [""]
    while name := reader.text():
        names.append(PurePosixPath(name).name)
        for _ in ("folder", "time", "size"):
            reader.number()
    return names


def _inlined_rows(table: bytes, start: int) -> Iterator[tuple[str, int, int]]:
    """The file's name, the line, and the offset of the function's name in `.debug_str`, for each
    row of the line program at `start` that is in an inlined function."""
    length, version, header_length, _, _, line_base, line_range, opcode_base = _HEADER.unpack_from(
        table, start
    )
    if version not in _DWARF_VERSIONS:
        return
    reader = _Reader(table, start + _HEADER.size)
    operands = [0, *(reader.byte() for _ in range(1, opcode_base))]
    files, program = _file_names(reader), start + 10 + header_length
    # The header ends with the offset of this program's names, as a linked cubin has several.
    first_name = int.from_bytes(table[reader.at : program], "little")
    reader.at = program
    file, line, name = 1, 1, None
    while reader.at < start + 4 + length:
        opcode = reader.byte()
        if opcode >= opcode_base or opcode == _COPY:
            line += 0 if opcode == _COPY else line_base + (opcode - opcode_base) % line_range
            if name is not None:
                yield files[file], line, first_name + name
        elif opcode == _EXTENDED:
            end = reader.number() + reader.at
            extension = reader.byte()
            if extension == _END_SEQUENCE:
                file, line, name = 1, 1, None
            elif extension == _NVIDIA_INLINED_CALL:
                name = reader.number() if reader.number() else None
            reader.at = end
        elif opcode == _ADVANCE_LINE:
            line += reader.number(signed=True)
        elif opcode == _SET_FILE:
            file = reader.number()
        elif opcode == _FIXED_ADVANCE:
            reader.at += 2
        else:
            for _ in range(operands[opcode]):
                reader.number()


class CalledFunctions:
    """Each table is read when it is first needed. A damaged one gives fewer names, and no error."""

    def __init__(self, cubin: Path) -> None:
        self._cubin = cubin

    def inlined_at(self, path: str, line: int) -> str | None:
        """The symbol of the inlined function that holds this source line."""
        return self._inlined.get((PurePosixPath(path).name, line))

    def in_address_table(self, offset: int) -> str | None:
        """The symbol whose address the driver puts at this offset of constant bank 4."""
        return self._addresses.get(offset)

    @cached_property
    def _inlined(self) -> dict[tuple[str, int], str]:
        found: dict[tuple[str, int], str] = {}
        with contextlib.suppress(*_DAMAGED), self._cubin.open("rb") as file:
            sections = map(ELFFile(file).get_section_by_name, (".debug_line", ".debug_str"))
            table, names = (section.data() if section else b"" for section in sections)
            start = 0
            while names and start < len(table):
                for name, line, offset in _inlined_rows(table, start):
                    if (name, line) not in found:
                        found[name, line] = _Reader(names, offset).text()
                start += 4 + int.from_bytes(table[start : start + 4], "little")
        return found

    @cached_property
    def _addresses(self) -> dict[int, str]:
        found: dict[int, str] = {}
        with contextlib.suppress(*_DAMAGED), self._cubin.open("rb") as file:
            elf = ELFFile(file)
            symbols = elf.get_section_by_name(".symtab")
            for name in (".rela.nv.constant4", ".rel.nv.constant4"):
                table = elf.get_section_by_name(name)
                if isinstance(table, RelocationSection) and isinstance(symbols, SymbolTableSection):
                    for entry in table.iter_relocations():
                        found[entry["r_offset"]] = symbols.get_symbol(entry["r_info_sym"]).name
        return found
