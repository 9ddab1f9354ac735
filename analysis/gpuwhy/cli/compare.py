"""gpuwhy compare."""

import re
from pathlib import Path

from gpuwhy.cli.console import console, say
from gpuwhy.cli.outputs import STDOUT, as_json, check_destinations, emit
from gpuwhy.cli.reading import diagnose_files
from gpuwhy.comparison.compare import compare
from gpuwhy.errors import GpuwhyError
from gpuwhy.files import as_text
from gpuwhy.inputs.jobs import files_of
from gpuwhy.report.comparison import markdown, terminal


def parse_limit(text: str) -> float:
    """Read 5%, 2.5% or 5. A bare 0.05 is refused, as it could mean 5% or 0.05%."""
    number = re.fullmatch(r"(\d{1,4}(?:\.\d{1,6})?|\.\d{1,6})\s*(%?)", text.strip())
    if not number or (0 < float(number[1]) < 1 and not number[2]):
        raise GpuwhyError(f"--fail-slower needs a percentage, such as 5%, and not {text!r}")
    return float(number[1]) / 100


def compare_files(
    old: Path,
    new: Path,
    fail_slower: str | None,
    decimal: str | None,
    html: str | None,
    json: str | None,
    markdown_path: str | None,
    card: str | None = None,
) -> int:
    """Returns the exit status."""
    limit = None if fail_slower is None else parse_limit(fail_slower)
    destinations = [html, json, markdown_path]
    sides = [files_of([path]) for path in (old, new)]
    check_destinations(destinations, [*sides[0], *sides[1]])
    before, after = (diagnose_files(files, decimal, card) for files in sides)
    comparison = compare(before, after, (as_text(old.name), as_text(new.name)), limit)
    if STDOUT not in destinations:
        terminal.print_comparison(comparison, console())
    for warning in comparison.warnings:
        say(warning, "warning")
    if json:
        emit(json, as_json(comparison))
    if markdown_path:
        emit(markdown_path, markdown.render(comparison).encode())
    if html:
        from gpuwhy.report.comparison import page  # matplotlib is slow to load.

        emit(html, page.render(comparison, before, after).encode())
    gate = comparison.gate
    if gate is None:
        return 0
    terminal.print_gate(gate, console(stderr=STDOUT in destinations))
    if gate.status == "undecided":
        raise GpuwhyError(f"cannot judge the change: {gate.reasons[0]}")
    return int(gate.status == "failed")
