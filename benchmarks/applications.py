"""Score `gpuwhy run` on the programs in tests/applications, from their recorded profiles.

Usage: applications.py [--no-counters] [FOLDER]

A flawed program marks the lines at fault with `// gpuwhy: RULE`, and is recorded twice: as
NAME.json.gz, and with its flaw fixed as NAME.fixed.json.gz. Gains are of the time of all its
kernels.
"""

import re
import statistics
import sys
from dataclasses import dataclass
from pathlib import Path

import gpuwhy
from gpuwhy.diagnosis.score import without_counters

ROOT = Path(__file__).resolve().parent.parent


@dataclass(frozen=True)
class Row:
    name: str
    expected: str | None
    found: str | None
    right_line: bool
    predicted: float | None
    measured: float | None

    @property
    def error(self) -> float | None:
        if self.predicted is None or self.measured is None or self.found != self.expected:
            return None
        return max(self.predicted / self.measured, self.measured / self.predicted)


def marked_lines(source: Path) -> dict[int, list[str]]:
    lines = enumerate(source.read_text().splitlines(), 1)
    return {n: rules for n, line in lines if (rules := re.findall(r"gpuwhy: ([a-z0-9-]+)", line))}


def kernel_seconds(result: dict) -> float:
    return sum(kernel["total_seconds"] for kernel in result["kernels"])


def explain(path: Path, counters: bool = True) -> dict:
    profile = gpuwhy.load_profile(path)
    return gpuwhy.diagnose(profile if counters else without_counters(profile)).to_dict()


def judge(source: Path, folder: Path, counters: bool) -> Row:
    marks = marked_lines(source)
    result = explain(folder / f"{source.stem}.json.gz", counters)
    first = next(iter(result["findings"]), {})
    total, predicted, measured = kernel_seconds(result), None, None
    if marks:
        measured = total / kernel_seconds(explain(folder / f"{source.stem}.fixed.json.gz"))
    if first.get("kernel") and first["seconds_saved"]:
        predicted = total / (total - first["seconds_saved"])
    right_line = Path(first.get("file") or "").name == source.name and first["line"] in marks
    expected = next((rules[0] for rules in marks.values()), None)
    return Row(source.stem, expected, first.get("rule"), right_line, predicted, measured)


def judge_all(folder: Path = ROOT / "profiles/applications", counters: bool = True) -> list[Row]:
    return [
        judge(source, folder, counters) for source in sorted(ROOT.glob("tests/applications/*.cu"))
    ]


def summary(rows: list[Row]) -> str:
    flawed = [row for row in rows if row.expected]
    healthy = [row for row in rows if not row.expected]
    errors = [row.error for row in flawed if row.error]
    return (
        f"true cause first in {sum(row.found == row.expected for row in flawed)} of {len(flawed)}; "
        f"right line in {sum(row.right_line for row in flawed)}; "
        f"median error {statistics.median(errors):.2f}x; "
        f"false alarms on {sum(row.found is not None for row in healthy)} of {len(healthy)}"
    )


if __name__ == "__main__":
    folders = [Path(word) for word in sys.argv[1:] if word != "--no-counters"]
    judged = judge_all(*folders, counters="--no-counters" not in sys.argv)
    for row in judged:
        gains = " ".join(
            f"{gain:6.2f}x" if gain else " " * 7 for gain in (row.predicted, row.measured)
        )
        line = "right line" if row.right_line else ""
        print(
            f"{row.name:24}{row.expected or 'healthy':20}{row.found or 'nothing':22}{gains}  {line}"
        )
    print(summary(judged))
