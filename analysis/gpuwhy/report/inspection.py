"""An inspection: as a verdict, as a compiler's warnings, and as a page."""

from collections import Counter

from rich.console import Console

from gpuwhy import __version__, units
from gpuwhy.diagnosis.inspection import Inspection
from gpuwhy.diagnosis.left_out import amount
from gpuwhy.diagnosis.result import Diagnosis
from gpuwhy.profile.format import Profile
from gpuwhy.report import words
from gpuwhy.report.terminal.cells import table, text
from gpuwhy.report.terminal.printer import Printer

HEADER = (
    "kernel", "arch", "registers", "shared bytes", "local bytes", "occupancy at best", "warnings",
)  # fmt: skip
MAX_ROWS = 30


def _as_diagnosis(result: Inspection) -> Diagnosis:
    """Source files are not read: whoever built the binary chose their names."""
    return Diagnosis(Profile("gpuwhy-profile", 1, __version__, "", result.complete), result)


def _what_was_read(result: Inspection) -> str:
    kernels = units.counted(len(result.kernels), "kernel")
    counts = Counter(row.architecture for row in result.code)
    if len(counts) <= 1:
        return f"{kernels} for {result.architecture}"
    each = ", ".join(f"{count:,} for {name}" for name, count in counts.most_common())
    return f"{kernels} ({each})"


def headline(result: Inspection) -> str:
    others = ", ".join(result.other_architectures)
    found = units.counted(len(result.findings), "warning") if result.findings else "no warning"
    return (
        f"{_what_was_read(result)}, and {found}."
        + (f" Not checked: {amount(result.left_out)}." if result.left_out else "")
        + " Nothing was run, so what is hot, and what a fix would gain, are not known."
        + (f" --arch picks another architecture: {others}." if others else "")
    )


def rows(result: Inspection) -> dict[str, tuple[str, ...]]:
    """By kernel id, with those that have warnings first."""
    listed = {}
    for kernel, code in zip(result.kernels, result.code, strict=True):
        found = dict.fromkeys(f.rule for f in result.findings if f.kernel_id == kernel.id)
        limit = "" if code.occupancy_limit is None else units.percent(code.occupancy_limit)
        amounts = map(units.count, (code.registers, code.shared_bytes, code.local_bytes))
        limiter = f", by {code.limiter}" if code.limiter else ""
        cells = (code.architecture, *amounts, limit + limiter, ", ".join(found))
        listed[kernel.id] = (kernel.name, *cells)
    return dict(sorted(listed.items(), key=lambda entry: not entry[1][-1]))


def print_verdict(name: str, result: Inspection, console: Console) -> None:
    printer, listed = Printer(_as_diagnosis(result), console), list(rows(result).values())
    printer.line(text(name, "bold"), text(f": {headline(result)}"))
    printer.findings()
    printer.line()
    console.print(table([(row[0][:36], *row[1:]) for row in listed[:MAX_ROWS]], (2, 3, 4), HEADER))
    if len(listed) > MAX_ROWS:
        printer.line(text(f"and {len(listed) - MAX_ROWS:,} more: see --html or --json", "dim"))


def warning_lines(file: str, result: Inspection) -> list[str]:
    """`file` stands in for the source where there is no line."""
    lines = []
    for finding in sorted(result.findings, key=lambda f: (f.file or "", f.line or 0)):
        where = f"{finding.file}:{finding.line}" if finding.file else file
        what = f"in {finding.kernel}, {finding.summary}; {finding.fix}"
        lines.append(words.printable(f"{where}: warning: {what} [{finding.rule}]"))
    return list(dict.fromkeys(lines))  # A template may be read once for each architecture.


def page(name: str, result: Inspection) -> str:
    from gpuwhy.report import views  # matplotlib is slow to load.

    diagnosis = _as_diagnosis(result)
    return views.template("inspection.html", diagnosis).render(
        views.common(diagnosis),
        name=name,
        headline=headline(result),
        header=HEADER,
        rows=rows(result),
    )
