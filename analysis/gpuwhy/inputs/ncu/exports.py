"""Finds Nsight Compute's tables in a text file, among whatever else was printed there."""

import csv
import re
from collections.abc import Iterator

from gpuwhy.files import open_text
from gpuwhy.inputs.ncu import metrics, tables
from gpuwhy.inputs.ncu.launches import Export, Launched
from gpuwhy.inputs.ncu.pages import Pages
from gpuwhy.inputs.ncu.rows import Rows
from gpuwhy.inputs.reader import Declined, Unusable
from gpuwhy.record.sources import without_folders

_AGAIN = "export the details or the raw page, or give gpuwhy the .ncu-rep"
_OTHER_PAGES = {
    r'Address"?[,;\s]+"?Source\b|^"?(File Name|File Path)"?[,;\s]': (
        f"is Nsight Compute's source page, which holds no times: {_AGAIN}"
    ),
    r'^"?Launch Settings': f"is Nsight Compute's session page, which holds no kernels: {_AGAIN}",
    r"^==\d+== (NVPROF|Profiling result)": "is from nvprof, which gpuwhy does not read: use ncu",
    r'^"?ID"?[,;\t]"?Process ID': (
        "begins like an Nsight Compute export, but its header is cut off, or lacks the kernel's"
        " name or the metrics: export it again"
    ),
}
_NOT_TEXT = re.compile(r"\0|\x1b\[[\d;]*[A-Za-z]")
_PROGRESS = re.compile(r'==PROF== Profiling ".*" - +(\d{1,18})\b')
_LOOKED_AT = 2**16
_MAX_MESSAGE = 300
MAX_LINES = 3_000_000
MAX_TABLES = 10_000


class _Scanner:
    def __init__(self, content: bytes) -> None:
        self._lines = open_text(content)
        self.errors: list[str] = []
        self.from_ncu = False
        #: The numbers of the launches that ncu said it was profiling.
        self.profiled: set[str] = set()
        #: The header of the table that begins where `until_header` stopped.
        self.header: tables.Header | None = None

    def until_header(self) -> Iterator[str]:
        table, self.header = self.header, None
        # Inside a table, only one that begins with the same title is looked for.
        title = table.cells[0] if table and not table.is_transposed else ""
        for line in self._lines:
            if "\0" in line or "\x1b" in line:
                line = _NOT_TEXT.sub("", line)
            line = line.replace("\u00a0", " ")  # As in text that was copied from a web page.
            if line.startswith("=="):
                self.from_ncu |= line.startswith(("==PROF==", "==ERROR==", "==WARNING=="))
                if line.startswith(("==ERROR==", "==WARNING== No kernels")):
                    self.errors.append(line.split("==", 2)[2].strip())
                elif progress := _PROGRESS.match(line):
                    self.profiled.add(progress[1])
                continue
            if title in line[: len(title) + 2] and (found := tables.header(line)):
                self.header = found
                return
            yield line


def _refusal(content: bytes, scanner: _Scanner) -> Unusable | Declined:
    start = open_text(content).read(_LOOKED_AT)
    for pattern, message in _OTHER_PAGES.items():
        if re.search(pattern, start, re.MULTILINE):
            return Unusable(message)
    if scanner.errors:
        return Unusable(
            f"is the log of a failed run of ncu, with no kernels in it: {_said(scanner.errors)}"
        )
    if scanner.from_ncu:  # The same log may hold another profiler's output.
        advice = "if ncu wrote a .ncu-rep, give gpuwhy that"
        return Declined(Unusable(f"is a log of ncu with no kernels in it: {advice}"))
    return Declined()


def _said(errors: list[str]) -> str:
    without_drives = re.sub(r"\b[A-Za-z]:\\(?:[^\\:]+\\)*", "", errors[0][:_MAX_MESSAGE])
    return without_folders(without_drives).rstrip(".")


def _drop_partial_launch(launches: list[Launched]) -> None:
    """Drops the last launch of a truncated file if it lacks values that earlier ones have. It could
    otherwise be taken for a different kernel."""
    *others, last = launches
    namesake = next((other for other in others if other.name == last.name), None)
    lacks_time = bool(others) and metrics.DURATION in others[-1].values.keys() - last.values
    if lacks_time or (namesake and len(last.values) < len(namesake.values)):
        launches.pop()


def _damage(scanner: _Scanner, launches: list[Launched], cut_off: bool) -> str | None:
    if scanner.errors:
        return f"ncu said: {_said(scanner.errors)}"
    if cut_off:
        return "the file is cut off"
    held, profiled = sum(launch.count for launch in launches), len(scanner.profiled)
    if held < profiled:
        return f"ncu profiled {profiled:,} launches, and the file holds {held:,}"
    return None


def read(content: bytes) -> Export:
    if max(content.count(b"\n"), content.count(b"\r")) > MAX_LINES:
        raise Declined(Unusable(f"has more than {MAX_LINES:,} lines, the limit for an export"))
    scanner, pages = _Scanner(content), Pages()
    layout = "text"
    launches: list[Launched] = []
    csv.field_size_limit(2**31 - 1)  # A metric may list all its instances.
    for line in scanner.until_header():
        pages.take(line)
    seen, cut_off = 0, False
    while head := scanner.header:
        if (seen := seen + 1) > MAX_TABLES:
            raise Unusable(f"has more than {MAX_TABLES:,} tables, the limit for an export")
        lines = scanner.until_header()
        if head.is_transposed:  # Its header is so plain that a program may have printed it.
            lines = map(pages.take, lines)
        rows = Rows(head, lines)
        layout, found, is_short = tables.read(head, rows)
        launches += found
        cut_off |= bool(launches) and (is_short or rows.cut_off)
        for _ in lines:  # A table that was of no use may have been left unread.
            pass
    if not launches and pages.launches:
        layout, launches, cut_off = "text", pages.launches, pages.cut_off
    if not launches:
        if layout != "text" and not scanner.errors:
            raise Unusable("has the header of an Nsight Compute export, but no launch under it")
        raise _refusal(content, scanner)
    if cut_off:
        _drop_partial_launch(launches)
    return Export(layout, launches, _damage(scanner, launches, cut_off))
