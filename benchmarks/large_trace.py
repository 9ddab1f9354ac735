"""Time the digest of synthetic traces of 2 million launches. No GPU is needed.

Each trace is written as the collector writes it, and is then read, reduced to a profile and
diagnosed in a process of its own, whose processor time, wall time and peak memory are printed.
"""

import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import msgspec
import numpy as np

import gpuwhy
from gpuwhy import _sass
from gpuwhy.record import journal
from gpuwhy.record.program.digest import digest
from gpuwhy.record.program.process import Outcome
from gpuwhy.record.program.trace_reader import EVENT
from gpuwhy.trace.shape import Launch

LAUNCHES, KERNELS = 2_000_000, 200
START, PERIOD = 10**9, 6000
WITH_OPERATORS, SAMPLED = "steps of 200 kernels, with operators", 16_000
#: The kernel of each launch, from its number.
ORDERS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "one kernel": lambda numbers: numbers * 0,
    "steps of 200 kernels": lambda numbers: numbers % KERNELS,
    WITH_OPERATORS: lambda numbers: numbers % KERNELS,
    "200 kernels in no order": lambda numbers: np.random.default_rng(0).choice(
        KERNELS, len(numbers)
    ),
}


def write(path: Path, order: str) -> None:
    names = {number: f"kernel_{number}" for number in range(1, KERNELS + 1)}
    records = [
        *(journal.Shape(n, Launch((64, 1, 1), (256, 1, 1), symbol=s)) for n, s in names.items()),
        *(journal.Name(number, symbol) for number, symbol in names.items()),
        *(journal.Operator(n, s, s, [], "", "", False, 0) for n, s in names.items()),
        journal.End(0, {}),
    ]
    path.write_bytes(msgspec.json.Encoder().encode_lines(records))
    numbers, events = np.arange(LAUNCHES), np.zeros((2, LAUNCHES), EVENT)
    for own, kind, delay in zip(events, ("LAUNCH", "KERNEL"), (0, 7000), strict=True):
        own["kind"], own["correlation"] = _sass.EVENT_KINDS[kind], numbers + 1
        own["name"], own["start"] = 1 + ORDERS[order](numbers), START + delay + PERIOD * numbers
        own["end"] = own["start"] + 4000
    sampled = events[0, : SAMPLED * (order == WITH_OPERATORS)].copy()
    sampled["kind"], sampled["content"] = _sass.EVENT_KINDS["OPERATOR"], sampled["name"]
    sampled["bytes"] = 1
    np.append(events, sampled).tofile(path.with_suffix(".events"))


def explain(path: Path) -> None:
    outcome = Outcome(START, START + PERIOD * (LAUNCHES + 10), "exit")
    gpuwhy.diagnose(digest([journal.Journal(path)], outcome, "synthetic", None, None).profile)


def measured(work: Callable[..., None], *arguments: object) -> str:
    start = time.perf_counter()
    if not (child := os.fork()):
        work(*arguments)
        os._exit(0)
    _, status, usage = os.wait4(child, 0)
    if status:
        sys.exit(f"{work.__name__} failed")
    return (
        f"{time.perf_counter() - start:.2f} s, {usage.ru_utime + usage.ru_stime:.2f} s of processor"
        f" time, {1024 * usage.ru_maxrss / 1e6:.0f} MB"
    )


def main() -> None:
    for order in ORDERS:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "trace-1.jsonl")
            measured(write, path, order)
            print(f"{order}: {measured(explain, path)}", flush=True)


if __name__ == "__main__":
    main()
