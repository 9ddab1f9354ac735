"""Detects whether ncu's text output is truncated. It has no end marker, so this tracks which tables
are open and which sections each kernel has."""

import re

_TITLES = re.compile(r"Metric Name\s|.*\sMetric Value$")
_ROW = re.compile(r".*\S  .*\d$")


def is_rule(line: str) -> bool:
    return line.startswith("--") and not line.strip("- ")


def _metric(row: str) -> str:
    return row.partition("  ")[0]


class TextCuts:
    """Its caller classifies each line, strips its indent, and calls the method for that kind."""

    def __init__(self) -> None:
        #: The last line that was not blank.
        self.previous = ""
        self._heading = self._section = self._rule = ""
        #: A table is between rules; or on the raw page, runs from its titles to a blank line.
        self._framed = self._plain = self._found = False
        #: The sections that have a table: of this kernel, the one before, and all before it.
        self._sections: list[str] = []
        self._earlier: list[str] = []
        self._common: set[str] | None = None
        self._last_metric = ""

    def process(self) -> None:
        """Notes a process's heading, where another export with other sections may begin."""
        self.heading("")
        self._sections, self._earlier, self._common = [], [], None

    def kernel(self, line: str) -> None:
        if self._sections:
            self._earlier, own = self._sections, set(self._sections)
            self._common = own if self._common is None else self._common & own
        self._sections = []
        self.heading(line)

    def heading(self, line: str) -> None:
        self._found |= self._framed
        self._framed = self._plain = False
        self._heading = self.previous = line
        self._section = line if line.startswith("Section: ") else ""

    def blank(self) -> None:
        if self._plain:
            self._plain, self._last_metric = False, _metric(self.previous)

    def rule(self, line: str) -> None:
        if self.previous and self.previous == self._heading:
            self._framed = " " in line
            self._note_table()
        elif not (is_rule(self.previous) or _TITLES.match(self.previous)):
            self._framed = self._plain = False
        self._rule = self.previous = line

    def other(self, line: str) -> None:
        if line.startswith("Metric Name "):
            self._framed = is_rule(self.previous)
            self._plain = not self._framed
            self._note_table()
        self.previous = line

    def _note_table(self) -> None:
        if self._section not in self._sections[-1:]:
            self._sections.append(self._section)

    def is_partial(self, line: str) -> bool:
        """Whether the file's last line, which has no line end, is truncated. Pasted text often
        lacks the line end, so a complete ruled line, row or sentence is accepted."""
        plain = line.strip()
        if plain.startswith("-") and not plain.strip("- "):
            partial = len(plain) < len(self._rule)
        elif self._plain:  # Its rows are as wide as its rule.
            partial = 0 < len(plain) < len(self._rule)
        elif self._framed:
            partial = bool(plain)
        else:
            is_whole = not plain or plain.endswith(".") or _ROW.match(plain)
            partial = line.startswith("  ") and bool(self._sections) and not is_whole
        self._found |= partial
        return partial

    @property
    def cut_off(self) -> bool:
        """Whether the text ends inside a table, or its last kernel lacks a section of the
        others."""
        count = len(self._sections)
        lacking = self._earlier[count:] if self._earlier[:count] == self._sections else []
        return (
            self._found
            or self._framed
            or (self._plain and _metric(self.previous) != self._last_metric)
            or (bool(self._heading) and self.previous == self._heading)
            or any(section in (self._common or ()) for section in lacking)
        )
