"""The CSV layouts: a row for each metric, a row for each launch, or a column for each launch."""

import csv
import re
import sys
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from operator import itemgetter

from gpuwhy.inputs.ncu import metrics
from gpuwhy.inputs.ncu.launches import Launched, dimensions
from gpuwhy.inputs.reader import Unusable

DELIMITERS = ",;\t|"
_NAMES = ("kernel name", "demangled name", "function name", "mangled name")
_TITLE_AND_UNIT = re.compile(r"(.*?)\s*\[([^\[\]]*)\]")
_WHOLE = re.compile(r"(\d+(?:\W\d{3})*)(?:[.,]00?)?")
_NAME_TITLE = re.compile("(kernel|function|mangled)[ _]name")
_FIRST_ID = re.compile(r"(?i)\W{0,3}id\W{1,3}\d")
MAX_COLUMNS = 50_000

Row = list[str]


@dataclass(frozen=True)
class Header:
    delimiter: str
    cells: Row
    #: A spreadsheet that expected another delimiter keeps each whole line in one quoted cell.
    wrapped: bool = False

    @property
    def is_transposed(self) -> bool:
        return _title(self.cells[0]) == "id" and self.cells[1].strip().isdigit()


@lru_cache(maxsize=2**14)
def _split(cell: str) -> tuple[str, str]:
    """Splits a column's heading into title and unit. The GUI writes them as "Duration [us]"."""
    titled = _TITLE_AND_UNIT.fullmatch(cell.strip()) if cell.rstrip().endswith("]") else None
    return (titled[1], titled[2]) if titled else (cell.strip(), "")


@lru_cache(maxsize=2**14)
def _title(cell: str) -> str:
    return " ".join(_split(cell)[0].lower().replace("_", " ").split())


def unwrapped(line: str) -> str:
    return ",".join(next(csv.reader([line], delimiter=";"), [])).rstrip(",")


def header(line: str) -> Header | None:
    named = ("ame" in line or "AME" in line) and _NAME_TITLE.search(line.lower())
    if not (named or _FIRST_ID.match(line)):
        return None
    if max(map(line.count, DELIMITERS)) > MAX_COLUMNS:
        raise Unusable(f"has a table of more than {MAX_COLUMNS:,} columns, the limit")
    # A program's last output may have no end of line.
    starts = [at for at in (line.find('"ID"'), line.find('"Process ID"')) if at > 0]
    if starts and line[min(starts) - 1] not in f'{DELIMITERS} "':
        line = line[min(starts) :]
    for wrapped, text in ((False, line), (True, unwrapped(line))):
        for delimiter in DELIMITERS:
            cells = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True), [])
            if len(cells) < 2:
                continue
            found, titles = Header(delimiter, cells, wrapped), set(map(_title, cells))
            has_values = "metric name" in titles or any(
                metrics.metric_of(*_split(c)) for c in cells
            )
            if found.is_transposed or (titles.intersection(_NAMES) and has_values):
                return found
    return None


def _whole_number(cell: str) -> str:
    """The digits of a cell that holds a whole number, or else an empty string."""
    written = _WHOLE.fullmatch(cell)
    return re.sub(r"\D", "", written[1]) if written else ""


class _Columns:
    """The columns that identify a launch, found by their titles. Rows must have all their cells."""

    def __init__(self, cells: Row) -> None:
        titles = [_title(cell) for cell in cells]
        self.at = {title: index for index, title in reversed(list(enumerate(titles)))}
        self.count = len(cells)
        self._names = [self.at[name] for name in _NAMES if name in self.at]
        self._ranges = [index for index, title in enumerate(titles) if "push/pop" in title]
        shape = [
            self.at[t] for t in ("grid size", "block size", "cc", "invocations") if t in self.at
        ]
        describing = [*self._names, *self._ranges, *shape] or [0]
        self._describing = itemgetter(*describing)
        self._described: dict[object, Launched | None] = {}

    def cell(self, row: Row, title: str) -> str:
        return row[self.at[title]].strip() if title in self.at else ""

    def number(self, row: Row) -> int | None:
        """The launch's ID, which is its position in the run. None for a row that is not a
        launch."""
        if "id" not in self.at:
            return 0
        written = row[self.at["id"]]
        if not written.isdecimal():  # As 3.0, or 1,024.
            written = _whole_number(written.strip())
        return int(written[:18]) if written else None

    def launch(self, row: Row) -> Launched | None:
        """A new launch, with no values yet, for this row. Its name and shape are parsed only once
        for all the rows that share them."""
        key = self._describing(row)
        if key not in self._described:
            self._described[key] = self._describe(row)
        like = self._described[key]
        return like and Launched(
            like.name, {}, {}, like.grid, like.block, like.capability, like.ranges, like.count
        )

    def _describe(self, row: Row) -> Launched | None:
        names = [name for at in self._names if (name := row[at].strip())]
        if not names:
            return None
        return Launched(
            # The GUI cuts a long name short with two dots.
            next((name for name in names if not name.endswith("..")), names[0]),
            grid=dimensions(self.cell(row, "grid size")),
            block=dimensions(self.cell(row, "block size")),
            capability=self.cell(row, "cc"),
            ranges=" ".join(row[at] for at in self._ranges),
            count=max(int(_whole_number(self.cell(row, "invocations"))[:12] or 1), 1),
        )


def _in_order(numbered: Iterable[tuple[int, Launched]]) -> list[Launched]:
    """Sorts launches by their ID, as a spreadsheet may have sorted the rows by another column."""
    return [launch for _, launch in sorted(numbered, key=itemgetter(0))]


def _last_is_short(counts: dict[object, int], ends: dict[object, str]) -> bool:
    """Whether the last launch stops before the metric with which all the others end."""
    if len(ends) < 2:
        return False
    *others, last = ends
    usual = {ends[key] for key in others}
    is_short = counts[last] < max(counts[key] for key in others)
    return is_short and len(usual) == 1 and ends[last] not in usual


def _long(columns: _Columns, body: Iterable[Row]) -> tuple[list[Launched], bool]:
    """The launches, and whether the last one lacks its last rows."""
    at = columns.at
    value_at = at.get("metric value", at.get("average"))
    if value_at is None:
        return [], False
    name_at, unit_at, advice_at = (
        at["metric name"],
        at.get("metric unit"),
        at.get("rule description"),
    )
    same = ("id", "process id", "kernel name", "grid size", "block size", "device")
    identity = [at[title] for title in same[: 3 if "id" in at else None] if title in at]
    least = max(value_at, name_at, unit_at or 0, *identity) + 1
    identify = itemgetter(*identity or [0])
    launches: dict[object, tuple[int, Launched]] = {}
    counts: dict[object, int] = defaultdict(int)
    ends: dict[object, str] = {}
    for row in body:
        if len(row) < least:
            continue
        row += [""] * (columns.count - len(row))
        key = identify(row)
        if key not in launches:
            number, fresh = columns.number(row), columns.launch(row)
            if number is None or fresh is None:
                continue
            launches[key] = number, fresh
        launch, unit = launches[key][1], "" if unit_at is None else row[unit_at]
        if row[name_at]:
            counts[key] += 1
            ends[key] = sys.intern(row[name_at])
        if metric := metrics.metric_of(row[name_at], unit):
            launch.put(metric, sys.intern(unit), row[value_at])
            if metric == metrics.DURATION and "minimum" in at:
                launch.put(metrics.SHORTEST, unit, columns.cell(row, "minimum"))
                launch.put(metrics.LONGEST, unit, columns.cell(row, "maximum"))
        elif advice_at and row[advice_at]:
            launch.take_advice(row[advice_at])
    return _in_order(launches.values()), _last_is_short(counts, ends)


def _wide(cells: Row, columns: _Columns, body: Iterable[Row]) -> list[Launched]:
    titles = [_split(cell) for cell in cells]
    wanted: dict[str, int] = {}
    units: dict[str, str] = {}

    def choose(unit_row: Row) -> None:
        for index, (title, unit) in enumerate(titles):
            unit = unit or (unit_row[index] if index < len(unit_row) else "")
            is_shape = _title(title) in ("grid size", "block size")
            if not is_shape and (metric := metrics.metric_of(title, unit)):
                wanted[metric], units[metric] = index, unit

    choose([])
    launches, size = [], columns.count
    for row in body:
        if len(row) < size:  # A spreadsheet drops the empty cells at a row's end.
            if len(row) <= max(size // 2, 1):
                continue
            row += [""] * (size - len(row))
        number, launch = columns.number(row), columns.launch(row)
        if launch is None and not columns.cell(row, "id") and any(row):
            # A row of units, and not of totals, holds no number.
            if not any(row[i][:1].isdigit() for i in wanted.values()):
                choose(row)
        elif number is not None and launch:
            launch.values = {metric: row[at] for metric, at in wanted.items()}
            launch.units = units
            launches.append((number, launch))
    return _in_order(launches)


def read(head: Header, body: Iterable[Row]) -> tuple[str, list[Launched], bool]:
    """The layout's name, the launches, and whether the last of them is cut off."""
    cells = head.cells
    if head.is_transposed:
        lines = [cells, *(row for row in body if len(row) > 1)]
        cells = [row[0] for row in lines]
        body = (
            [row[i] if i < len(row) else "" for row in lines] for i in range(1, len(head.cells))
        )
    columns = _Columns(cells)
    if "metric name" in columns.at:
        return f"{'summary' if 'average' in columns.at else 'details'} CSV", *_long(columns, body)
    layout = f"{'raw' if 'kernel name' in columns.at else 'GUI'} CSV"
    return layout, _wide(cells, columns, body), False
