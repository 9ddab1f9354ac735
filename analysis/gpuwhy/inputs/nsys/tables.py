"""Finds the tables in what `nsys stats` prints: in columns, in boxes, or as CSV."""

import csv
import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from gpuwhy.inputs import decimals
from gpuwhy.inputs.reader import Unusable

#: Every table that is of use has one of these among its headings.
HEADING = re.compile(
    r"(?i)(?=.{0,600}\b(?:instances|calls|count|operations|corr.?id|tid)\b)"
    r".{0,600}?(?:total.time|dur)"
)
_MAX_LINE = 100_000
_TITLE = re.compile(r"(.*?)\s*(?:[(\[]([^()\[\]]*)[)\]])?")
_RULE = re.compile(r"[-+|:\s#]*--[-+|:\s]*")
_NUMBER = re.compile(
    rf"(\d[\d.,{decimals.GROUPING}]{{0,40}}?)([eE][+-]?\d\d?)?\s*(%|[^\W\d]{{1,4}})?"
)
_BYTES = {"b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "kib": 2**10, "mib": 2**20, "gib": 2**30}
_SYNONYMS = {
    "average": "avg", "median": "med", "start time": "start", "num calls": "calls",
    "corr id": "corrid", "operations": "count", "operation": "name", "kernel name": "name",
}  # fmt: skip

Row = dict[str, str]


@dataclass
class Table:
    #: The title of each column, in lower case -> its unit.
    units: dict[str, str]
    #: The decimal mark that the user gave.
    given_mark: str | None
    rows: list[Row] = field(default_factory=list)
    #: Whether its last row lacks cells, or another its time.
    is_cut: bool = False

    def has(self, *titles: str) -> bool:
        return self.units.keys() >= set(titles)

    @cached_property
    def _mark(self) -> str | None:
        cells = (_NUMBER.fullmatch(cell) for row in self.rows[:1000] for cell in row.values())
        marks = {decimals.mark_in(number[1]) for number in cells if number} - {None}
        return self.given_mark or (marks.pop() if len(marks) == 1 else None)

    def _number(self, row: Row, title: str) -> tuple[float, str]:
        """A cell's value and its unit. Raises ValueError if it holds no number."""
        cell, unit = row[title], self.units[title]
        if cell.isascii() and cell.isdigit() and len(cell) < 20:
            return int(cell), unit
        if not (number := _NUMBER.fullmatch(cell)):
            raise ValueError(f"its {title} is {cell[:40]!r}")
        digits, unit = number[1], (number[3] or unit).lower()
        mark = decimals.mark_in(digits) or "."
        if decimals.EITHER_WAY.fullmatch(digits):
            is_whole = unit in ("", "b", "ns", "nsec")
            # nsys gives megabytes to three places.
            if not (is_whole or number[2] or self._mark or unit in _BYTES):
                raise Unusable(f"gives {title} as {cell}, {decimals.AMBIGUOUS}")
            mark = decimals.other_mark(digits[-4]) if is_whole else self._mark or digits[-4]
        value = decimals.as_float(digits, mark, number[2] or "")
        if value is None or value > 1e20:
            raise ValueError(f"its {title} is {cell[:40]!r}")
        return value, unit

    def value(self, row: Row, title: str) -> float:
        return self._number(row, title)[0]

    def whole(self, row: Row, title: str) -> int:
        """0 where the cell is empty, or the column is missing."""
        return int(self.value(row, title)) if row.get(title, "") not in ("", "None") else 0

    def seconds(self, row: Row, title: str) -> float:
        """Before 2021 the headings had no unit, and all times were in nanoseconds."""
        value, unit = self._number(row, title)
        prefix = (unit or "ns").removesuffix("ec").removesuffix("s")
        if prefix not in decimals.SECONDS:
            raise Unusable(f"gives times in {unit[:20]!r}, an unknown unit")
        return value * decimals.SECONDS[prefix]

    def size(self, row: Row, title: str) -> int:
        if row.get(title, "") in ("", "None"):
            return 0
        value, unit = self._number(row, title)
        return round(value * _BYTES.get(unit, 1))


def _units(headings: Iterable[str]) -> dict[str, str]:
    """Columns with no title, or with that of an earlier one, are known by their place."""
    units: dict[str, str] = {}
    for place, heading in enumerate(headings):
        parts = _TITLE.fullmatch(" ".join(heading.lower().replace("_", " ").split())[:100])
        title, unit = (parts[1], parts[2] or "") if parts else ("", "")
        title = _SYNONYMS.get(title, title)
        units[title if title and title not in units else str(place)] = unit
    return units


class _Layout:
    """How the lines of one table divide into cells."""

    def __init__(self, heading: str, below: str) -> None:
        self._delimiter = max(",;\t|", key=heading.count)
        self._starts: list[int] = []
        if self._delimiter not in heading and _RULE.fullmatch(below):
            self._starts = [dashes.start() for dashes in re.finditer("-+", below)]
        self._is_boxed = heading.lstrip().startswith("|")
        self._count = heading.count("|") - 1
        self.units = _units(self.cells(heading, is_heading=True))

    @property
    def is_aligned(self) -> bool:
        return bool(self._starts)

    def cells(self, line: str, is_heading: bool = False) -> list[str]:
        if self._is_boxed:
            cells = line.strip().removeprefix("|").removesuffix("|").split("|", self._count - 1)
        elif self._starts:
            # Pasted text often loses the first space of its first line, or of all of them.
            words = re.split(r"\s{2,}", line.strip(" #"), maxsplit=len(self._starts) - 1)
            bounds = [max(start - 1, 0) for start in self._starts[1:]]
            pieces = [
                line[a:b].lstrip("#") for a, b in zip([0, *bounds], [*bounds, None], strict=True)
            ]
            is_shifted = any(
                line[at - 1 : at + 1].strip() == line[at - 1 : at + 1] != "" for at in bounds
            )
            cells = words if len(words) == len(pieces) and (is_heading or is_shifted) else pieces
        else:
            cells = next(csv.reader([line], delimiter=self._delimiter, skipinitialspace=True), [])
        return [cell.strip() for cell in cells]


def tables(lines: list[str], decimal: str | None) -> Iterator[Table]:
    table, layout = None, None
    for number, line in enumerate(lines):
        line = unicodedata.normalize("NFKC", line[:_MAX_LINE]).replace("\0", "").rstrip("\r\n")
        if HEADING.match(line):
            if table:
                yield table
            layout = _Layout(
                line, next(filter(str.strip, lines[number + 1 : number + 4]), "")[:_MAX_LINE]
            )
            table = Table(layout.units, decimals.MARKS.get(decimal or ""))
        elif table and layout and not _RULE.fullmatch(line):
            cells = layout.cells(line)
            if not any(cells):
                continue
            numeric = next(
                (title for title in ("total time", "duration") if title in table.units), ""
            )
            row = dict(zip(table.units, cells, strict=False))
            if _NUMBER.fullmatch(row.get(numeric, "")) and row.get("name"):
                table.rows.append(row)
            elif _NUMBER.fullmatch(next(filter(None, cells))) and (
                row.get("name") or number == len(lines) - 1
            ):
                table.is_cut = True
            elif table.rows and layout.is_aligned:
                yield table
                table = None
    if table:
        yield table
