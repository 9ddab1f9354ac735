"""Parses nvdisasm's text into instructions, their source lines, and the calls among them."""

import re
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from gpuwhy.names import function_name
from gpuwhy.record.called_functions import CalledFunctions
from gpuwhy.record.sources import is_users

INSTRUCTION_BYTES = 16

_INSTRUCTION = re.compile(r"\s*/\*([0-9a-f]{4,})\*/\s+(.*?)\s*;")
_FILE = re.compile(r'\s*//## File "(.*?)", line (\d+)')
_LABEL = re.compile(r"([^\s:]+):\s*$")
_SECTION = re.compile(r"^[ \t]*\.section\s+\.text\.([^,]+),", re.MULTILINE)
_END_LABEL = re.compile(r"\.size\s+\S+,\((\S+) - ")
_REFERENCE = re.compile(r"`\((.*?)\)")
_ANNOTATION = re.compile(r"\s*\(\*.*?\*\)|\.reuse")
_CALL = re.compile(r"(?:@\S+ )?CALL\S* (?:.*`\((?P<label>.*)\)|(?P<register>U?R\d+))$")
#: How many instructions before a call its address may be loaded.
_MAX_CALL_SETUP = 64

Line = tuple[str, int]


class Inlined(NamedTuple):
    """A call in the user's code that was inlined."""

    line: Line
    function: str | None


@dataclass
class Listing:
    instructions: list[str]
    #: For each instruction, the innermost line of the user's own code.
    lines: list[Line | None]
    debug: bool = False
    literals: list[int] = field(default_factory=list)
    #: For each instruction, the inlined calls that it came from, the outermost first.
    inlined: list[tuple[Inlined, ...]] = field(default_factory=list)
    #: The index of a CALL instruction -> the function that it calls.
    callees: dict[int, str] = field(default_factory=dict)


def parse_listings(text: str, called: CalledFunctions) -> dict[str, Listing]:
    """Each function in the output of `nvdisasm -c -gi`, but for one that a signal cut short."""
    _, *parts = _SECTION.split(text)
    sections = zip(parts[::2], parts[1::2], strict=True)
    return {symbol: _parse(part, called) for symbol, part in sections if _is_whole(part)}


def _is_whole(section: str) -> bool:
    return all(f"\n{label}:" in section for label in _END_LABEL.findall(section))


def _inlined_calls(stack: list[Line], called: CalledFunctions) -> tuple[Inlined, ...]:
    """`stack` is an instruction's own line, and then the line of each call around it."""
    calls = [(at, called.inlined_at(*inner)) for inner, at in pairwise(stack) if is_users(at[0])]
    return tuple(Inlined(at, function_name(symbol or "") or None) for at, symbol in reversed(calls))


def _last_write(register: str, instructions: list[str], before: int) -> tuple[int, str]:
    """The index and the last operand of the instruction that last set a register."""
    for index in range(before - 1, max(before - _MAX_CALL_SETUP, 0) - 1, -1):
        if re.match(rf"(?:@\S+ )?\S+ {register},", instructions[index]):
            return index, instructions[index].rpartition(", ")[2]
    return 0, ""


def _address_table_offset(register: str, instructions: list[str], call: int) -> int | None:
    """A function of the driver's, such as `malloc`, is called through a register that is loaded
    from constant bank 4. The offset in that bank is a constant, or a register set to one."""
    load, source = _last_write(register, instructions, call)
    if not (slot := re.fullmatch(r"c\[0x4\]\[(\w+)\]", source)):
        return None
    offset = slot[1]
    if re.fullmatch(r"U?R\d+", offset):
        offset = _last_write(offset, instructions, load)[1]
    if offset in ("RZ", "URZ"):
        return 0
    return int(offset, 16) if re.fullmatch("0x[0-9a-f]+", offset) else None


def _callees(instructions: list[str], called: CalledFunctions) -> dict[int, str]:
    found = {}
    for index, instruction in enumerate(instructions):
        if not (call := _CALL.match(instruction)):
            continue
        symbol = call["label"]
        if call["register"]:
            offset = _address_table_offset(call["register"], instructions, index)
            symbol = None if offset is None else called.in_address_table(offset)
        if symbol and not symbol.startswith((".", "__UFT")) and (name := function_name(symbol)):
            found[index] = name
    return found


def _parse(text: str, called: CalledFunctions) -> Listing:
    listing = Listing([], [])
    labels: dict[str, int] = {}
    stack: list[Line] = []
    line: Line | None = None
    calls: tuple[Inlined, ...] = ()
    for row in text.splitlines():
        if instruction := _INSTRUCTION.match(row):
            if stack:
                line = next((place for place in stack if is_users(place[0])), None)
                calls, stack = _inlined_calls(stack, called), []
            listing.instructions.append(" ".join(_ANNOTATION.sub("", instruction[2]).split()))
            listing.lines.append(line)
            listing.inlined.append(calls)
        elif file := _FILE.match(row):
            stack.append((file[1], int(file[2])))
        elif label := _LABEL.match(row):
            labels[label[1]] = len(listing.instructions) * INSTRUCTION_BYTES
            if label[1].startswith("$"):  # The compiler's own subroutines have no source lines.
                line, calls = None, ()

    def resolve(reference: re.Match[str]) -> str:
        return hex(labels[reference[1]]) if reference[1] in labels else "external"

    listing.callees = _callees(listing.instructions, called)
    listing.instructions = [_REFERENCE.sub(resolve, text)[:400] for text in listing.instructions]
    return listing
