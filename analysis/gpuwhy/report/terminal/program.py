"""The verdict on a program."""

from gpuwhy import units
from gpuwhy.report import versus, words
from gpuwhy.report.terminal.cells import Cell, table, text
from gpuwhy.report.terminal.printer import Printer

MAX_RANGES = 5
_BAR_WIDTH = 24


class ProgramPrinter(Printer):
    def ledger(self) -> None:
        wall = max(sum(self._result.ledger.values()), 1e-12)
        rows: list[list[Cell]] = []
        for title, lines in words.ledger_sections(self._result.ledger):
            for number, (category, seconds) in enumerate(lines):
                bar = text("#" * round(_BAR_WIDTH * seconds / wall), "blue")
                rows.append(
                    [
                        text("" if number else title, "dim"),
                        words.CATEGORY_NAMES[category],
                        units.seconds(seconds),
                        units.percent(seconds / wall),
                        bar,
                    ]
                )
        if rows:
            self.line()
            self._console.print(table(rows, (2, 3)))

    def ranges(self) -> None:
        rows = []
        for entry in self._result.ranges[:MAX_RANGES]:
            total = max(sum(entry.ledger.values()), 1e-12)
            largest = sorted(entry.ledger.items(), key=lambda line: -line[1])[:2]
            mostly = ", ".join(
                f"{words.CATEGORY_NAMES[c]} {units.percent(s / total)}"
                for c, s in largest
                if s > 0.05 * total
            )
            rows.append([entry.name[:40], units.count(entry.count), units.seconds(total), mostly])
        if rows:
            self.line()
            self._console.print(table(rows, (1, 2), ("NVTX range", "times", "total", "mostly")))

    def ranks(self) -> None:
        rows = [
            [
                str(r.rank),
                *map(units.seconds, (r.wall_seconds, r.steady_seconds, r.kernel_seconds)),
                "slowest: explained here" * r.explained,
            ]
            for r in self._result.ranks
        ]
        if rows:
            self.line()
            self._console.print(table(rows, (0, 1, 2, 3), ("rank", "wall", "job", "kernels", "")))

    def versus_cpu(self) -> None:
        if (against := self._result.versus_cpu) is None:
            return
        self.line()
        self.line(text(words.sentence(versus.headline(against)), "bold"))
        contests = [
            [
                versus.SCOPE_NAMES[contest.scope],
                *map(units.seconds, (contest.gpu_seconds, contest.cpu_seconds)),
                versus.blame(contest),
            ]
            for contest in versus.shown(against)
        ]
        lost = any(row[-1] for row in contests)
        self._console.print(table(contests, (1, 2), ("", "GPU", "CPU", "it loses by" * lost)))
        rows = [("compared", text(versus.terms(self._diagnosis)))]
        rows += [("your timer", text(warning, "yellow")) for warning in against.timer_warnings]
        rows.append(("advice", text(against.advice, "green")))
        self._console.print(table([(text(label, "dim"), value) for label, value in rows]))

    def program(self) -> None:
        self.line(text(words.program_headline(self._diagnosis)))
        self.ranks()
        self.versus_cpu()
        self.findings()
        self.ledger()
        self.ranges()
        self.kernels_and_notes()
