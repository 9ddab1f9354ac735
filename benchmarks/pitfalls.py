"""Score `gpuwhy run` on the programs in tests/pitfalls, or with --models in tests/models.

With --record, which needs a GPU, it first runs the `slow` and `fixed` version of each program:
alone, for the program's own timer, and under gpuwhy with and without counters. The exit status is 1
if any check fails.
"""

import argparse
import csv
import json
import os
import re
import subprocess
import sys
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from applications import ROOT, explain

from gpuwhy.rules import RULES

SOURCES, BUILD = ROOT / "tests/pitfalls", ROOT / "build/pitfalls"
RECORDED = ROOT / "profiles/pitfalls"
MODELS, RECORDED_MODELS = ROOT / "tests/models", ROOT / "profiles/models"
VERSIONS = ("slow", "fixed")
GPU_BOUND_TOLERANCE, OTHER_TOLERANCE = 0.05, 0.15


@dataclass(frozen=True)
class Answer:
    """A row of answers.csv, which the folder's README explains."""

    source: Path
    lines: list[int]
    rule: str
    steps: list[int]
    gpu_bound: list[str]
    still_true: list[str]

    @property
    def name(self) -> str:
        return self.source.stem

    def is_at(self, entry: dict) -> bool:
        return Path(entry["file"] or "").name == self.source.name and entry["line"] in self.lines


@dataclass(frozen=True)
class Row:
    name: str
    version: str
    counters: bool
    #: The first finding's rule, or else the outcome.
    said: str
    #: The time of gpuwhy's loop over the program's own, less 1. None where it found no loop.
    loop_error: float | None
    #: Check -> whether it passed.
    checks: dict[str, bool]
    #: The first finding's predicted gain for the job.
    gain: float | None


def answers(sources: Path = SOURCES) -> list[Answer]:
    with (sources / "answers.csv").open() as table:
        return [
            Answer(
                sources / row["program"],
                [int(line) for line in row["lines"].split()],
                row["rule"],
                [int(steps) for steps in row["steps"].split()],
                row["gpu_bound"].split(),
                row["still_true"].split(),
            )
            for row in csv.DictReader(table)
        ]


def profile_path(folder: Path, answer: Answer, version: str, counters: bool) -> Path:
    return folder / f"{answer.name}.{version}{'' if counters else '.no-counters'}.json.gz"


def timer_path(folder: Path, answer: Answer) -> Path:
    """The file that holds each version's own time, from a run without gpuwhy."""
    return folder / f"{answer.name}.seconds.json"


def measured_gain(folder: Path, answer: Answer) -> float:
    seconds = json.loads(timer_path(folder, answer).read_text())
    return seconds["slow"] / seconds["fixed"]


def build() -> None:
    environment = {"CUDAARCHS": "native", **os.environ}
    for arguments in (["-S", SOURCES, "-B", BUILD, "-GNinja"], ["--build", BUILD]):
        subprocess.run(["cmake", *arguments], env=environment, stdout=sys.stderr, check=True)


def record(answer: Answer, folder: Path) -> None:
    """Raises OSError or CalledProcessError if the program cannot run."""
    python = [os.environ.get("PYTHON", "python3"), answer.source]
    program = python if answer.source.suffix == ".py" else [BUILD / answer.name]
    options = {"cwd": ROOT, "stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "check": True}
    seconds = {}
    for version in VERSIONS:
        printed = subprocess.run([*program, version], text=True, **options).stdout
        seconds[version] = float(re.findall(r"seconds=(\S+)", printed)[-1])
    timer_path(folder, answer).write_text(json.dumps(seconds) + "\n")
    for version, counters in product(VERSIONS, (True, False)):
        flags = ["-o", profile_path(folder, answer, version, counters)]
        flags += [] if counters else ["--no-counters"]
        command = [sys.executable, "-m", "gpuwhy", "run", *flags, "--", *program, version]
        subprocess.run(command, **options)


def judge(answer: Answer, version: str, counters: bool, result: dict, seconds: float) -> Row:
    """`result` is the diagnosis of one version, and `seconds` that version's own time."""
    rules = [finding["rule"] for finding in result["findings"]]
    if version == "fixed":
        checks = {"no false finding when fixed": set(rules) <= set(answer.still_true)}
    else:
        checks = {
            "no wrong cause first": rules[:1] in ([], [answer.rule]),
            "no all-clear": result["outcome"] != "at-limit",
        }
        if counters:  # Without them, a cause may rightly be left as not checked.
            is_placed = any(map(answer.is_at, result["unexplained"]))
            checks["right rule or line"] = answer.rule in rules or is_placed
    errors = [result["loop"]["seconds"] * n / seconds - 1 for n in answer.steps if result["loop"]]
    error = min(errors, key=abs, default=None)
    tolerance = GPU_BOUND_TOLERANCE if version in answer.gpu_bound else OTHER_TOLERANCE
    checks["loop time"] = error is not None and abs(error) <= tolerance
    gain = result["findings"][0].get("job_speedup") if rules else None
    said = next(iter(rules), result["outcome"])
    return Row(answer.name, version, counters, said, error, checks, gain)


def judge_saved(answer: Answer, folder: Path) -> list[Row]:
    seconds = json.loads(timer_path(folder, answer).read_text())
    return [
        judge(answer, version, counters, explain(path), seconds[version])
        for version, counters in product(VERSIONS, (True, False))
        if (path := profile_path(folder, answer, version, counters)).exists()
    ]


def summary(rows: list[Row]) -> str:
    passed: dict[str, list[bool]] = {}
    for row in rows:
        for check, ok in row.checks.items():
            passed.setdefault(check, []).append(ok)
    return "; ".join(f"{check} in {sum(oks)} of {len(oks)}" for check, oks in passed.items())


def show(answer: Answer, rows: list[Row], folder: Path) -> None:
    rule = answer.rule + ("" if answer.rule in RULES else " (no such rule yet)")
    print(f"{answer.name}: {rule}; gain {measured_gain(folder, answer):.2f}x")
    for row in rows:
        run = row.version + ("" if row.counters else ", no counters")
        loop = "no loop" if row.loop_error is None else f"loop {row.loop_error:+.1%}"
        failed = ", ".join(check for check, ok in row.checks.items() if not ok)
        gain = f"{row.gain:.2f}x" if row.gain else ""
        print(f"  {run:20}{row.said:22}{gain:10}{loop:16}{'FAILS: ' + failed if failed else 'ok'}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="only these programs")
    parser.add_argument("--record", action="store_true", help="run the programs first")
    parser.add_argument(
        "--models", action="store_true", help="the PyTorch programs in tests/models"
    )
    parser.add_argument("--folder", type=Path, help="where the profiles are")
    arguments = parser.parse_args()
    sources, recorded = (MODELS, RECORDED_MODELS) if arguments.models else (SOURCES, RECORDED)
    every = {answer.name: answer for answer in answers(sources)}
    if unknown := set(arguments.names) - every.keys():
        parser.error(f"no such program: {', '.join(sorted(unknown))}")
    chosen = [every[name] for name in arguments.names or every]
    folder = (arguments.folder or recorded).resolve()
    if arguments.record:
        folder.mkdir(parents=True, exist_ok=True)
        if any(answer.source.suffix == ".cu" for answer in chosen):
            build()
        for answer in chosen:
            try:
                record(answer, folder)
            except (OSError, subprocess.CalledProcessError) as error:
                print(f"{answer.name} was not recorded: {error}", file=sys.stderr)
    rows: list[Row] = []
    for answer in chosen:
        if timer_path(folder, answer).exists():
            own = judge_saved(answer, folder)
            show(answer, own, folder)
            rows += own
        else:
            print(f"{answer.name}: not recorded")
    print(summary(rows) or "There is nothing to score: run this with --record on a GPU.")
    return 0 if rows and all(all(row.checks.values()) for row in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
