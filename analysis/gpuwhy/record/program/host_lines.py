"""Finds the source lines of addresses in a compiled program."""

import re
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

from elftools.common.exceptions import DWARFError, ELFError
from elftools.elf.elffile import ELFFile

_MADE_BY_NVCC = ".cudafe1.cpp"


class Call(NamedTuple):
    function: str
    file: str
    line: int


def _first_files(binary: str) -> dict[str, str]:
    """For the name of each file that nvcc generated, file number 1 of its line table.

    A DWARF 5 table starts in that file. But addr2line takes the lines before the first change of
    file to be in number 0, and so loses the first function of many a .cu file.
    """
    found = {}
    with ELFFile.load_from_path(binary) as elf:
        dwarf = elf.get_dwarf_info()
        for unit in dwarf.iter_CUs():
            table = dwarf.line_program_for_CU(unit)
            if table and table["version"] >= 5 and len(table["file_entry"]) > 1:
                main, first = table["file_entry"][:2]
                folders = (table["include_directory"][n] for n in (0, first.dir_index))
                parts = (part.decode(errors="replace") for part in (*folders, first.name))
                found[Path(main.name.decode(errors="replace")).name] = str(Path(*parts))
    return found


def _with_right_files(binary: str, found: dict[int, list[Call]]) -> dict[int, list[Call]]:
    if not any(calls and calls[0].file.endswith(_MADE_BY_NVCC) for calls in found.values()):
        return found
    try:
        files = _first_files(binary)
    except (OSError, ELFError, DWARFError):
        return found
    for calls in found.values():
        if calls and calls[0].file.endswith(_MADE_BY_NVCC):
            calls[0] = calls[0]._replace(file=files.get(Path(calls[0].file).name, calls[0].file))
    return found


def calls_at(binary: str, addresses: list[int]) -> dict[int, list[Call]]:
    """For each address, the calls that were inlined there, innermost first."""
    tool = shutil.which("addr2line")
    if tool is None or not Path(binary).is_file():
        return {}
    result = subprocess.run(
        [tool, "--addresses", "--functions", "--inlines", "--demangle", "--exe", binary],
        input="\n".join(map(hex, addresses)), capture_output=True, text=True, errors="replace",
    )  # fmt: skip
    found: dict[int, list[Call]] = {}
    for block in re.split(r"^(?=0x[0-9a-f]+$)", result.stdout, flags=re.MULTILINE)[1:]:
        address, *rows = block.splitlines()
        calls = found.setdefault(int(address, 16), [])
        for function, place in zip(rows[::2], rows[1::2], strict=False):
            where = re.match(r"(.*):(\d+)", place)
            calls.append(Call(function, *((where[1], int(where[2])) if where else ("", 0))))
    return _with_right_files(binary, found)
