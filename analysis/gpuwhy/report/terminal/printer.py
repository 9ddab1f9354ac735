"""What every verdict shows: findings, notes and kernels."""

import re

from rich.console import Console
from rich.text import Text

from gpuwhy import units
from gpuwhy.diagnosis.result import Diagnosis, Finding, KernelRow
from gpuwhy.diagnosis.verdict import MAX_IN_DETAIL, is_far_from_roof
from gpuwhy.report import listing_words, words
from gpuwhy.report.terminal.cells import Cell, table, text

MAX_KERNELS = 8
MAX_FINDINGS = 8


class Printer:
    def __init__(self, diagnosis: Diagnosis, console: Console) -> None:
        self._diagnosis, self._result, self._console = diagnosis, diagnosis.result, console

    def line(self, *parts: Text) -> None:
        self._console.print(Text.assemble(*parts), soft_wrap=True)

    def finding(self, finding: Finding, subject: str | None) -> None:
        self.line()
        self.line(
            text(f"{subject}: " if subject else "", "bold"),
            text(finding.rule, "bold red"),
            text(f": {finding.summary}"),
        )
        rows: list[tuple[str, Cell]] = []
        if where := words.place(finding):
            rows.append(("where", text(where, "cyan")))
        if source := words.source_line(self._diagnosis.profile, finding.file, finding.line):
            rows.append(("", text(source[:160], "dim")))
        for number, item in enumerate(finding.evidence):
            rows.append(
                (
                    "" if number else "evidence",
                    f"{item.text} ({'measured' if item.measured else 'estimated'})",
                )
            )
        if gain := words.gain(finding):
            rows.append(("gain", text(gain, "green")))
        rows.append(("fix", finding.fix))
        self._console.print(table([(text(label, "dim"), value) for label, value in rows]))

    def note(self, note: Finding, subject: str | None) -> None:
        where = f" at {note.file}:{note.line}" if note.file else ""
        gain = f"; worth {units.times(note.speedup)}" if note.kernel and note.speedup else ""
        self.line(
            text("note: ", "yellow"),
            text(f"{subject + ': ' if subject else ''}{note.rule}{where}: {note.summary}{gain}"),
        )

    def kernel_extras(self, kernel: KernelRow, subject: str, has_finding: bool) -> None:
        if kernel.steps:
            self.line(text("order: ", "yellow"), text(f"{subject}: fix {words.steps(kernel)}"))
        if is_far_from_roof(kernel) and not has_finding and kernel.hot_lines:
            lines = ", ".join(
                f"{at.file}:{at.line} ({units.percent(at.share)})" for at in kernel.hot_lines
            )
            self.line(text("hottest: ", "yellow"), text(f"{subject}: {lines}"))

    def kernels(self) -> list[KernelRow]:
        hottest = sorted(self._result.kernels, key=lambda kernel: -(kernel.total_seconds or 0))
        rows = [
            [
                listing_words.subject(k)[: 48 if k.variant else 36],
                units.count(k.launches),
                listing_words.time(k.median_seconds),
                listing_words.time(k.total_seconds),
                ", ".join(f.rule for f in self._result.findings if f.kernel_id == k.id)
                or re.split(":|; without|, of", k.verdict)[0],
            ]
            for k in hottest[:MAX_KERNELS]
        ]
        if len(hottest) > MAX_KERNELS:
            rest = hottest[MAX_KERNELS:]
            rows.append(
                [
                    f"{len(rest)} more",
                    units.count(sum(k.launches for k in rest)),
                    "",
                    listing_words.time(sum(k.total_seconds or 0 for k in rest)),
                    "",
                ]
            )
        if rows:
            self.line()
            self._console.print(
                table(rows, (1, 2, 3), ("kernel", "launches", "median", "total", "verdict"))
            )
        return hottest[:MAX_KERNELS]

    def findings(self) -> None:
        result = self._result
        for finding in result.findings[:MAX_FINDINGS]:
            self.finding(finding, listing_words.subject(finding))
        if len(result.findings) > MAX_FINDINGS:
            self.line(
                text(
                    f"and {len(result.findings) - MAX_FINDINGS} more findings: see --html or"
                    " --json",
                    "dim",
                )
            )

    def kernels_and_notes(self) -> None:
        result = self._result
        shown = self.kernels()
        self.line()
        for note in result.notes[:MAX_FINDINGS]:
            self.note(note, listing_words.subject(note))
        for kernel in shown[:MAX_IN_DETAIL]:
            self.kernel_extras(
                kernel,
                listing_words.subject(kernel),
                any(f.kernel_id == kernel.id for f in result.findings),
            )
