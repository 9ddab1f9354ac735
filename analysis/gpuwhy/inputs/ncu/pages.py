"""The plain text that ncu prints: a line for each kernel, and then its tables."""

import re
import sys

from gpuwhy.inputs.ncu import metrics
from gpuwhy.inputs.ncu.kernel_lines import MAX_NAME_LENGTH, UNNAMED, KernelLines
from gpuwhy.inputs.ncu.launches import Launched
from gpuwhy.inputs.ncu.text_cuts import TextCuts, is_rule

_PROCESS = re.compile(r"\[\d+\] .*@\S+")
# A launch that failed has "nan" for its values.
_FIRST_NUMBER = re.compile(r"\s(?=\d|(?:\(!\) )?-?nan$)")
_DECIMALS = re.compile(r"(?<=[.,]\d\d)\s+|(?<=[.,]\d{6})\s+")
_MAX_HEADS = 10_000
_MAX_ADVICE_LINES = 3
_MAX_RANGES_LENGTH = 10_000


def _values(text: str) -> list[str]:
    """Splits a row's values: one, or a summary's minimum, maximum and average. A single value can
    hold spaces, as some locales group digits with them."""
    if " " not in text:
        return [text]
    by_decimals, by_gaps = _DECIMALS.split(text), re.split(r"\s\s+", text)
    return by_decimals if len(by_decimals) == 3 else by_gaps


class Pages:
    """Collects launches from a file, given one line at a time. Lines not from ncu are ignored."""

    def __init__(self) -> None:
        self._launches: list[Launched] = []
        self._fragments: list[Launched] = []
        self._capability = ""
        self._sections: set[str] = set()
        #: A cache from a row's text before the value to its metric and unit, as the same rows recur
        #: for every launch.
        self._heads: dict[str, tuple[str, str]] = {}
        self._advice: list[str] = []
        self._kernel_lines = KernelLines()
        self._cuts = TextCuts()

    @property
    def cut_off(self) -> bool:
        """Whether the text is truncated. Valid only after the last line has been taken."""
        return self._cuts.cut_off

    @property
    def launches(self) -> list[Launched]:
        """The launches found; or, if tables were pasted with no kernel's line, one for each
        table."""
        return self._launches or [part for part in self._fragments if len(part.values) > 1]

    def take(self, line: str) -> str:
        """Parses a line, and returns it unchanged so that the CSV parser can see it too."""
        if line[-1:] != "\n" and self._cuts.is_partial(line):
            return line
        plain = line.strip()
        head, _, value = plain.rpartition(" ")
        if known := self._heads.get(head):
            self._launches[-1].put(*known, value)
            self._cuts.previous = plain
        else:
            if self._advice or "has uncoalesced" in plain:
                self._take_advice(plain)
            if len(plain) <= MAX_NAME_LENGTH and not self._take_structure(plain, line):
                self._take_content(plain)
        return line

    def _take_structure(self, line: str, written: str) -> bool:
        """Handles a line that begins or ends a process, kernel, section or table, or returns
        False."""
        if not line:
            self._cuts.blank()
        elif is_rule(line):
            self._cuts.rule(line)
        elif line.startswith("Section: "):
            self._cuts.heading(line)
            self._take_section(line)
        elif line[0] == "[" and _PROCESS.fullmatch(line):
            self._cuts.process()
        elif launch := self._kernel_lines.take(written):
            self._cuts.kernel(line)
            self._take_kernel(launch)
            return True
        else:
            return False
        self._kernel_lines.end_paragraph()
        return True

    def _take_content(self, line: str) -> None:
        self._cuts.other(line)
        if device := re.fullmatch(r"Device \d+, CC ([\d.]+)", line) if line[0] == "D" else None:
            self._capability = device[1]
            self._kernel_lines.forget_if_alone()
        elif line.startswith(metrics.CARD_NAME) and self._launches:
            self._launches[-1].put(metrics.CARD_NAME, "", line.removeprefix(metrics.CARD_NAME))
        elif line[0] == "<" and self._launches:
            if len(self._launches[-1].ranges) < _MAX_RANGES_LENGTH:
                self._launches[-1].ranges += line
        elif (metrics.may_begin(line.partition(" ")[0]) or "__" in line) and (
            number := _FIRST_NUMBER.search(line)
        ):
            self._take_metric(line[: number.start()], line[number.end() :])

    def _take_section(self, title: str) -> None:
        """Starts an unnamed launch if a section repeats, as the kernel's line between the two was
        then lost, or wrapped beyond recognition."""
        if title in self._sections and self._launches:
            self._launches.append(Launched(UNNAMED, capability=self._launches[-1].capability))
            self._sections.clear()
        self._sections.add(title)

    def _take_advice(self, line: str) -> None:
        self._advice.append(line)
        if len(self._advice) == _MAX_ADVICE_LINES:
            for launch in (self._launches or self._fragments)[-1:]:
                launch.take_advice(" ".join(self._advice))
            self._advice = []

    def _take_kernel(self, launch: Launched) -> None:
        if self._sections:  # Without one, what came before was the program's own output.
            self._launches = self.launches
        self._sections.clear()
        launch.capability = launch.capability or self._capability
        self._launches.append(launch)

    def _take_metric(self, head: str, tail: str) -> None:
        """Stores a table's row, given the text before its first number and from there on. Columns
        cannot be cut by position: their widths vary, and the unit may be blank."""
        title, _, unit = head.rstrip().rpartition(" ")
        metric = metrics.metric_of(title.rstrip(), unit)
        if metric is None:
            metric, unit = metrics.metric_of(head, ""), ""
        if metric is None:
            return
        # A table begins again when its first metric comes again.
        first = next(iter(self._fragments[-1].values)) if self._fragments else metric
        if not self._launches and metric == first:
            self._fragments.append(Launched(UNNAMED))
        self._kernel_lines.end_paragraph()
        launch, values = (self._launches or self._fragments)[-1], _values(tail)
        launch.put(metric, sys.intern(unit), values[-1])
        if self._launches and " " not in tail and len(self._heads) < _MAX_HEADS:
            self._heads[head] = metric, unit
        if metric == metrics.DURATION and len(values) == 3:
            launch.put(metrics.SHORTEST, unit, values[0])
            launch.put(metrics.LONGEST, unit, values[1])
