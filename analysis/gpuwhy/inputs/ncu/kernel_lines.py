"""The line that begins each kernel in ncu's text. A terminal or an editor may have wrapped it."""

import re
import sys
from collections import deque
from functools import lru_cache
from itertools import pairwise

from gpuwhy.inputs.ncu.launches import Launched, dimensions

UNNAMED = "(unnamed kernel)"
MAX_NAME_LENGTH = 100_000
_MAX_PIECES = 200
# The longest that the text after a kernel's name can be.
_MAX_TAIL_LENGTH = 400
_INDENT = "  "

# Every space is optional, as a wrap may have taken its place.
_FACT = r", ?(Context|Stream|Device|CC|Invocations|Block ?Size|Grid ?Size) ?([\d.]+)"
_DIMENSIONS = r"\(\d+, ?\d+, ?\d+\)"
_TAIL = re.compile(
    rf"(?:(?P<grid>{_DIMENSIONS})x(?P<block>{_DIMENSIONS})|, ?\d{{4}}-\w+-\d\d ?[\d:]+)?"
    rf"(?P<facts>(?:{_FACT}){{1,8}})$"
)
# Where the demangler writes a space. The two sides of a break are parted by a newline here.
_LOST_SPACE = re.compile(
    r",\n|[\w>]\n[*&]|>\nconst\b|\bconst\n(?!ant|_|r|ex)[\w(<]|\blong\n(?:long|double)\b"
    r"|\b(?:void|unsigned|signed|volatile)\n[\w(<]"
)


def _joined(pieces: list[str]) -> str:
    """Joins the pieces of a wrapped line. A terminal breaks a line anywhere and keeps its spaces,
    whereas an editor breaks it at a space and drops that space."""
    text = pieces[0].strip()
    for before, piece in pairwise(pieces):
        end, start = text[-10:], piece.strip()
        kept = before.endswith(" ") or (piece.startswith(" ") and not piece.startswith(_INDENT))
        is_space = kept or _LOST_SPACE.search(f"{end}\n{start[:10]}")
        text += " " * bool(is_space) + start
    return text


@lru_cache(maxsize=4096)
def _parsed(text: str) -> tuple[str, re.Match[str], dict[str, str]] | None:
    """Splits a kernel's line into its name (which may be empty), the match of the text after the
    name, and the fields in that text, such as Stream and CC. None for any other line."""
    tail = _TAIL.search(text, max(len(text) - _MAX_TAIL_LENGTH, 0))
    facts = dict(re.findall(_FACT, tail["facts"])) if tail else {}
    if tail is None or not facts.keys() & {"Stream", "Invocations"}:
        return None
    return text[: tail.start()].rstrip(), tail, facts


@lru_cache(maxsize=4096)
def _is_whole(name: str) -> bool:
    return (
        bool(re.match(r"[^\W\d]|<unnamed>|\(anonymous", name))
        and not re.match(_FACT, f",{name}")
        and name.count("(") == name.count(")")
        and name.count("<") >= name.count(">")
    )


def _starts(pieces: list[str]) -> list[int]:
    """The indices of the pieces at which a kernel's line may begin, the last first. ncu indents
    that line, but an editor may have indented the continuations too, or removed all indents."""
    indented = [
        at
        for at, piece in enumerate(pieces)
        if piece.startswith(_INDENT) and not (at and pieces[at - 1].strip() == "void")
    ]
    return (indented or list(range(len(pieces))))[::-1]


class KernelLines:
    """Finds the kernels' lines in a paragraph, which it is given one line at a time."""

    def __init__(self) -> None:
        self._pieces: deque[str] = deque(maxlen=_MAX_PIECES)
        self._end = ""
        #: The launch that was last found, and its lines, which may yet go on.
        self._found: Launched | None = None
        self._own: list[str] = []

    def end_paragraph(self) -> None:
        self._pieces.clear()
        self._end, self._found = "", None

    def forget_if_alone(self) -> None:
        """Discards the last line as a heading, unless it is the continuation of a wrapped line."""
        if len(self._pieces) == 1 and not self._found:
            self.end_paragraph()

    def take(self, line: str) -> Launched | None:
        """Returns a new launch if a kernel's line ends with this one. A line that continues the
        previous launch's updates that launch instead."""
        line = line.rstrip("\n")
        self._pieces.append(line)
        self._end = end = self._end[-_MAX_TAIL_LENGTH:] + line.strip()
        if not (end[-1:].isdigit() and ("Stream" in end or "Invocations" in end)):
            return None
        if not _parsed(end[-_MAX_TAIL_LENGTH:]):
            return None
        pieces = list(self._pieces)
        if self._found and self._extend(self._found, pieces):
            return None
        return self._find(pieces)

    def _extend(self, launch: Launched, pieces: list[str]) -> bool:
        if sum(map(len, pieces)) > _MAX_TAIL_LENGTH:
            return False
        before, after = (_parsed(_joined(own)) for own in (self._own, self._own + pieces))
        if not (before and after and before[0] == after[0]):
            return False
        self._describe(launch, after[2], self._own + pieces)
        return True

    def _find(self, pieces: list[str]) -> Launched | None:
        nearest = None
        for start in _starts(pieces):
            text = _joined(pieces[start:])
            if len(text) > MAX_NAME_LENGTH:
                break
            if parsed := _parsed(text):
                if _is_whole(parsed[0]):
                    nearest = start, parsed
                    break
                if not (nearest and nearest[1][0]):
                    nearest = start, parsed
            elif len(text) > _MAX_TAIL_LENGTH:
                break
        if nearest is None:
            return None
        start, (name, tail, facts) = nearest
        grid, block = (dimensions(tail[part] or "") for part in ("grid", "block"))
        self._found = Launched(sys.intern(name) or UNNAMED, grid=grid, block=block)
        self._describe(self._found, facts, pieces[start:])
        return self._found

    def _describe(self, launch: Launched, facts: dict[str, str], own: list[str]) -> None:
        launch.capability = facts.get("CC", launch.capability)
        launch.count = max(int(facts.get("Invocations", "1").replace(".", "")[:12] or 1), 1)
        self._own = own[:_MAX_PIECES]
        self._pieces.clear()
