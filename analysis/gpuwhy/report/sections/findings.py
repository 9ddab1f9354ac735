"""The findings, the most pressing first, and the notes, which are flaws too small to rank."""

from gpuwhy.diagnosis.result import Diagnosis
from gpuwhy.diagnosis.verdict import MAX_IN_DETAIL
from gpuwhy.report import words
from gpuwhy.report.section import ANSWER, DETAIL, Html, Section
from gpuwhy.report.terminal.cells import text
from gpuwhy.report.terminal.printer import Printer

MAX_PRINTED = 8


def _print_findings(diagnosis: Diagnosis, out: Printer) -> None:
    findings = diagnosis.result.findings
    for finding in findings[:MAX_PRINTED]:
        out.finding(finding, words.subject(finding))
    if rest := findings[MAX_PRINTED:]:
        out.line(text(f"and {len(rest)} more findings: see --html or --json", "dim"))


def _print_notes(diagnosis: Diagnosis, out: Printer) -> None:
    result = diagnosis.result
    out.line()
    for note in result.notes[:MAX_PRINTED]:
        out.note(note, words.subject(note))
    described = {finding.kernel_id for finding in result.findings}
    described |= {note.kernel_id for note in result.notes if note.outside_loop}
    described |= {entry.kernel_id for entry in result.unexplained if entry.line}
    for kernel in words.costliest_first(result.kernels)[:MAX_IN_DETAIL]:
        out.next_steps(kernel, words.subject(kernel), kernel.id in described)


SECTIONS = [
    Section(
        "findings", ANSWER + 30, terminal=_print_findings, page=lambda _: Html("findings.html")
    ),
    # The page has the notes with the findings. The terminal has them after the kernels.
    Section("notes", DETAIL + 90, terminal=_print_notes),
]
