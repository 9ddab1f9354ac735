"""The verdict on cases and their variants."""

from gpuwhy import units
from gpuwhy.diagnosis.bench import main_kernel
from gpuwhy.diagnosis.case_rows import CaseRow, VariantRow
from gpuwhy.diagnosis.race import races_of
from gpuwhy.profile.cases import Case
from gpuwhy.report import race_words, words
from gpuwhy.report.terminal.cells import Cell, table, text
from gpuwhy.report.terminal.printer import Printer

#: With more cases than this, each finding gets one line.
MAX_CASES_IN_FULL = 1


class BenchPrinter(Printer):
    def _variant_cells(self, row: VariantRow) -> list[Cell]:
        found = [finding for finding in self._result.findings if finding.variant == row.id]
        labels = [f.rule + (f" {units.times(f.speedup)}" if f.speedup else "") for f in found]
        verdict = (
            text(", ".join(labels), "red")
            if found
            else text(words.variant_verdict(self._diagnosis, row).split(":")[0])
        )
        name = row.id.rpartition("/")[2]
        if row.seconds is None:
            return [name, "", "", "", "", verdict]
        rate = f"{(row.bytes_per_second or 0) / 1e9:,.0f}" if row.correct else "wrong"
        spread = f"{100 * (row.spread_seconds or 0) / row.seconds:.1f}%"
        return [
            name,
            units.seconds(row.seconds),
            spread,
            units.seconds(row.warm_seconds or 0),
            rate,
            verdict,
        ]

    def case(self, case: CaseRow, in_full: bool) -> None:
        own = {
            variant.id for variant in self._diagnosis.profile.variants if variant.case == case.name
        }
        rows = sorted(
            (row for row in self._result.variants if row.id in own),
            key=lambda row: -(row.seconds or 0),
        )
        self.line()
        self.line(text(case.name, "bold"), text(f": {words.case_summary(self._diagnosis, case)}"))
        if not rows:
            return
        header = (
            "variant",
            "cold L2",
            "spread",
            "warm L2",
            "GB/s",
            "verdict, with predicted gains",
        )
        self._console.print(table([self._variant_cells(row) for row in rows], (1, 2, 3, 4), header))
        if not in_full:
            return
        for row in rows:
            for finding in (f for f in self._result.findings if f.variant == row.id):
                self.finding(finding, row.id)
        self.line()
        for row in rows:
            for note in (n for n in self._result.notes if n.variant == row.id):
                self.note(note, row.id)
            if main := main_kernel([k for k in self._result.kernels if k.variant == row.id]):
                self.kernel_extras(
                    main, row.id, any(f.variant == row.id for f in self._result.findings)
                )

    def race(self, case: Case, row: CaseRow, in_full: bool) -> None:
        races = races_of(case, self._diagnosis.profile)
        if not races:
            return
        sizes = race_words.break_even_rows(row.break_even, case.unit)
        if not in_full:
            lines = [(own.variant.rpartition("/")[2], own.verdict) for own in row.races]
            lines.append(("the GPU wins", "; ".join(f"{way}: {when}" for way, when, _ in sizes)))
            self._console.print(table([(text(label, "dim"), said) for label, said in lines]))
            return
        for own in row.races:
            self.line()
            self.line(text(f"{own.variant} against the CPU", "bold"))
            self._console.print(table([[own.verdict]]))
        self.line()
        laps = [race_words.lap_cells(lap) for lap in races[0][0].laps]
        self._console.print(table(laps, range(len(laps[0])), race_words.LAP_HEADER))
        self.line()
        self._console.print(table(sizes, header=("the GPU wins", "", "")))
        for finding in self._result.findings:
            if finding.case == case.name and finding.variant is None:
                self.finding(finding, case.name)
        self.line()

    def cases(self) -> None:
        result = self._result
        in_full = len(result.cases) <= MAX_CASES_IN_FULL
        for case, row in zip(self._diagnosis.profile.cases, result.cases, strict=True):
            self.case(row, in_full)
            self.race(case, row, in_full)
        if not in_full:
            self.line()
            self.line(
                text(
                    "For each finding's line, evidence and fix, add --case NAME to `gpuwhy report`,"
                    " or see --html.",
                    "dim",
                )
            )
