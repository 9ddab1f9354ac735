"""Whether `gpuwhy compare --fail-slower 5%` tells a slowdown from noise, on this machine's card.

Usage: gate.py BEHAVIOURS, where that is the program built from tests/programs.

Exits with 1 unless twenty comparisons of unchanged runs all pass, and twenty with a planted
slowdown of 10% all fail, for each of two workloads.
"""

import itertools
import json
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

GPUWHY = [sys.executable, "-m", "gpuwhy"]
COMPARISONS = 20
PLANTED_RUNS = 4

#: Name -> the program's arguments and its input, for a percentage of the work.
WORKLOADS = {
    "more launches of a kernel bound by DRAM": lambda percent: (["stdin"], str(percent)),
    "a longer kernel": lambda percent: (["launches", "100", str(5 * percent)], ""),
}


def record(program: str, arguments: list[str], given: str, profile: Path) -> Path:
    command = [*GPUWHY, "run", "--no-counters", "-o", str(profile), "--", program, *arguments]
    subprocess.run(command, input=given, capture_output=True, text=True, check=True)
    return profile


def judge(old: Path, new: Path) -> tuple[int, float]:
    """The gate's exit status, and how much longer the kernels took, in percent."""
    command = [*GPUWHY, "compare", str(old), str(new), "--fail-slower=5%", "--json=-"]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode not in (0, 1):
        sys.exit(done.stderr)
    return done.returncode, 100 * (1 / json.loads(done.stdout)["totals"][0]["speedup"] - 1)


def main(program: str, folder: Path, comparisons: int = COMPARISONS) -> int:
    missed = False
    for name, workload in WORKLOADS.items():
        same, slower = (
            [
                record(program, *workload(percent), folder / f"{percent}-{n}.json")
                for n in range(runs)
            ]
            for percent, runs in ((100, comparisons + 1), (110, min(PLANTED_RUNS, comparisons)))
        )
        print(name)
        for label, pairs, wanted in (
            ("unchanged", itertools.pairwise(same), 0),
            ("10% slower", zip(same[1:], itertools.cycle(slower)), 1),
        ):
            with ThreadPoolExecutor() as pool:
                statuses, changes = zip(*pool.map(lambda pair: judge(*pair), pairs), strict=True)
            wrong = any(status != wanted for status in statuses)
            missed |= wrong
            print(
                f"  {label:12}failed {sum(statuses):2} of {len(statuses)}; the kernels moved by"
                f" {min(changes):+.2f}% to {max(changes):+.2f}%{'  MISSED' * wrong}"
            )
    return int(missed)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(sys.argv[1], Path(scratch)))
