"""Synthetic exports of Nsight Compute: made-up launches, in each layout and locale."""

import csv
import io
from dataclasses import dataclass

#: Name -> the mark that groups digits, and the decimal one.
LOCALES = {
    "C": ("", "."), "en_US": (",", "."), "de_DE": (".", ","), "fr_FR": (" ", ","),
    "fr_narrow": ("\u202f", ","), "ru_RU": ("\u00a0", ","), "de_CH": ("'", "."),
}  # fmt: skip
TIME_UNITS = {"ns": 1, "nsecond": 1, "us": 1e3, "usecond": 1e3}
PERCENT = ".avg.pct_of_peak_sustained_elapsed"


@dataclass(frozen=True)
class Launch:
    name: str
    nanoseconds: int
    blocks: int = 4096
    instructions: int = 32_768_000
    memory: float = 91.25

    def metrics(self, time_unit):
        """(label, name, unit, value), where an int is written whole."""
        scale = TIME_UNITS[time_unit]
        time = self.nanoseconds if scale == 1 else self.nanoseconds / scale
        return [
            ("Elapsed Cycles", "gpc__cycles_elapsed.max", "cycle", 2 * self.nanoseconds),
            ("Memory Throughput", f"gpu__compute_memory_throughput{PERCENT}", "%", self.memory),
            ("DRAM Throughput", f"gpu__dram_throughput{PERCENT}", "%", self.memory),
            ("Duration", "gpu__time_duration.sum", time_unit, time),
            ("Compute (SM) Throughput", f"sm__throughput{PERCENT}", "%", 12.5),
            ("Executed Instructions", "smsp__inst_executed.sum", "inst", self.instructions),
            ("# SMs", "launch__sm_count", "SM", 132),
        ]


@dataclass(frozen=True)
class Style:
    locale: str = "en_US"
    time_unit: str = "us"
    delimiter: str = ","
    quoting: int = csv.QUOTE_ALL

    def number(self, value):
        group, decimal = LOCALES[self.locale]
        plain = f"{value:,}" if isinstance(value, int) else f"{value:,.2f}"
        return plain.translate(str.maketrans({",": group, ".": decimal}))

    def table(self, rows):
        out = io.StringIO()
        writer = csv.writer(
            out, delimiter=self.delimiter, quoting=self.quoting, lineterminator="\n"
        )
        writer.writerows(rows)
        return out.getvalue()


TITLES = ["ID", "Process ID", "Kernel Name", "Block Size", "Grid Size", "CC"]


def _lead(number, launch):
    return [number, 7, launch.name, "(256, 1, 1)", f"({launch.blocks}, 1, 1)", "9.0"]


def details(launches, style):
    rows = [
        [*_lead(number, launch), "A section", label, unit, style.number(value), ""]
        for number, launch in enumerate(launches)
        for label, _, unit, value in launch.metrics(style.time_unit)
    ]
    titles = [*TITLES, "Section Name", "Metric Name", "Metric Unit", "Metric Value"]
    return style.table([titles, *rows])


def raw(launches, style):
    _, names, units, _ = zip(*launches[0].metrics(style.time_unit), strict=True)
    rows = [
        _lead(number, launch) + [style.number(m[3]) for m in launch.metrics(style.time_unit)]
        for number, launch in enumerate(launches)
    ]
    return style.table([[*TITLES, *names], [""] * len(TITLES) + [*units], *rows])


def _gui_rows(launches, style):
    titles = [f"{name} [{unit}]" for _, name, unit, _ in launches[0].metrics(style.time_unit)]
    return [["ID", "Function Name", "Grid Size", "Block Size [block]", *titles]] + [
        [number, launch.name, f"{launch.blocks:5},    1,    1", "  256,    1,    1"]
        + [style.number(m[3]) for m in launch.metrics(style.time_unit)]
        for number, launch in enumerate(launches)
    ]


def gui(launches, style):
    return style.table(_gui_rows(launches, style))


def transposed(launches, style):
    return style.table(zip(*_gui_rows(launches, style), strict=True))


def text(launches, style):
    lines = ["[7] program@127.0.0.1"]
    for launch in launches:
        shape = f"({launch.blocks}, 1, 1)x(256, 1, 1)"
        lines += [f"  {launch.name} {shape}, Context 1, Stream 7, Device 0, CC 9.0"]
        lines += ["    Section: GPU Speed Of Light Throughput", "    " + "-" * 50]
        lines += [
            f"    {label:<23} {unit:>11} {style.number(value):>12}"
            for label, _, unit, value in launch.metrics(style.time_unit)
        ]
    return "\n".join(lines) + "\n"


def framed_text(launches, style):
    """As ncu prints it: two sections, whose tables lie between rules, with advice after each."""
    rule = f"    {'-' * 23} {'-' * 11} {'-' * 12}"
    lines = ["[7] program@127.0.0.1"]
    for launch in launches:
        _, heading, _, _, *rows = text([launch], style).splitlines()
        lines.append(heading)
        for section, own in (("GPU Speed Of Light Throughput", rows[:5]), ("Others", rows[5:])):
            titles = f"    {'Metric Name':<23} Metric Unit Metric Value"
            lines += [f"    Section: {section}", rule, titles, rule, *own, rule, ""]
            lines += ["    INF   This advice is synthetic.", ""]
    return "\n".join(lines) + "\n"


LAYOUTS = [details, raw, gui, transposed, text, framed_text]
