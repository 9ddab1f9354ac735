"""Parses a CSV table's lines into rows, leaving out rows that were truncated."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice

from gpuwhy.inputs.ncu.tables import DELIMITERS, Header, Row, unwrapped
from gpuwhy.inputs.reader import Unusable

#: The limit on rows times the header's columns.
MAX_CELLS = 100_000_000
_MAX_JOINED = 2**16
_ROW_START = re.compile(rf'"?\d+"?[{DELIMITERS}]')
# A line with this many delimiters is taken for a row: a program's own output seldom has as many.
_MIN_DELIMITERS = 3
_LINES_KEPT = 20


class Rows:
    def __init__(self, head: Header, lines: Iterable[str]) -> None:
        self._head, self._lines = head, lines
        #: Known once the rows have been read.
        self.cut_off = False

    def __iter__(self) -> Iterator[Row]:
        reader = self._split(self._whole())
        yield from islice(reader, MAX_CELLS // len(self._head.cells))
        if next(reader, None) is not None:
            raise Unusable(f"has a table of more than {MAX_CELLS:,} cells, the limit")

    def _split(self, lines: Iterable[str]) -> Iterator[Row]:
        plain = map(unwrapped, lines) if self._head.wrapped else lines
        return csv.reader(plain, delimiter=self._head.delimiter, skipinitialspace=True)

    def _whole(self) -> Iterator[str]:
        """Yields complete rows. It joins lines where a quoted cell holds a line break, but does not
        let a stray quote in the program's own output swallow the rows after it."""
        begun = ""
        recent: deque[str] = deque(maxlen=_LINES_KEPT)
        for line in self._lines:
            if begun and not _ROW_START.match(line) and len(begun) < _MAX_JOINED:
                line = f"{begun.rstrip()} {line}"
            elif begun:
                self._abandon(begun)
            begun, is_last = "", line[-1:] != "\n"
            if line.count('"') % 2:
                begun = line if _ROW_START.match(line) else ""
                self.cut_off |= is_last
            elif is_last and self._is_partial(line, recent):
                self.cut_off = True
            else:
                recent.append(line)
                yield line
        self._abandon(begun)

    def _abandon(self, begun: str) -> None:
        self.cut_off |= begun.count(self._head.delimiter) >= _MIN_DELIMITERS

    def _is_partial(self, line: str, recent: Iterable[str]) -> bool:
        """Whether a last line with no line end is a truncated row. Rows differ in length, so it
        counts as complete if it ends like an earlier row, or is as long as the header and all those
        rows."""
        row, *earlier = self._split([line, *recent])
        is_row = (
            line.startswith('"')
            or line.isdecimal()
            or _ROW_START.match(line)
            or len(row) > _MIN_DELIMITERS
            or (self._head.is_transposed and "__" in line)
        )
        if not (is_row and row):
            return False
        if any(len(row) == len(other) and bool(row[-1]) == bool(other[-1]) for other in earlier):
            return False
        written = len(row) - line.endswith(self._head.delimiter)
        return written < len(self._head.cells) or any(len(row) < len(other) for other in earlier)
