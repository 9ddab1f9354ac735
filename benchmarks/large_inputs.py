"""How long `gpuwhy report` takes on large inputs, and how much memory.

Usage: large_inputs.py kineto TRACE [MEGABYTES...]
       large_inputs.py nsys EXPORT [MEGABYTES...]
       large_inputs.py ranks FILE [RANKS...]

A large trace is made by repeating the events of a small one, and a job by saving the profile of
FILE once for each rank.
"""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from multiprocessing import Process
from pathlib import Path

import gpuwhy
from gpuwhy.profile.io import read_bytes, save

NUMBERED = ("correlation", "Sequence number")


def write_kineto(source: Path, megabytes: int, path: Path) -> None:
    trace = json.loads(read_bytes(source))
    events = [event for event in trace["traceEvents"] if "ts" in event]
    timed = [event for event in events if event["ph"] == "X"]
    period = max(e["ts"] + e["dur"] for e in timed) - min(e["ts"] for e in timed)
    header = {key: value for key, value in trace.items() if key != "traceEvents"}
    with path.open("w") as file:
        file.write(json.dumps(header)[:-1] + ', "traceEvents": [')
        while file.tell() < 1e6 * megabytes:
            file.write(json.dumps(events)[1:-1] + ",\n")
            for event in events:
                event["ts"] += period
                for key in event.get("args", {}).keys() & NUMBERED:
                    event["args"][key] += 10**7
        file.write("{}]}")


def write_nsys(source: Path, megabytes: int, path: Path) -> None:
    shutil.copyfile(source, path)
    with closing(sqlite3.connect(path)) as file:
        names = [
            name for (name,) in file.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
        ]
        tables = {
            name: file.execute(f"SELECT max(rowid) FROM {name}").fetchone()[0] or 0
            for name in names
            if name.startswith(("CUPTI_ACTIVITY", "NVTX_EVENTS"))
        }
        span = "SELECT max(end) - min(start) FROM CUPTI_ACTIVITY_KIND_KERNEL"
        period, repeats = file.execute(span).fetchone()[0], 0
        while path.stat().st_size < 1e6 * megabytes:
            repeats += 1
            added = {
                "start": repeats * period,
                "end": repeats * period,
                "correlationId": repeats * 10**5,
            }
            for name, rows in tables.items():
                columns = (row[1] for row in file.execute(f"PRAGMA table_info({name})"))
                moved = ", ".join(
                    f'"{c}" + {added[c]}' if c in added else f'"{c}"' for c in columns
                )
                file.execute(f"INSERT INTO {name} SELECT {moved} FROM {name} WHERE rowid <= {rows}")
            file.commit()


def write_ranks(source: Path, ranks: int, path: Path) -> None:
    profile = gpuwhy.load_profile(source)
    path.mkdir()
    for rank in range(ranks):
        profile.program.rank, profile.program.world_size = rank, ranks
        save(profile, path / f"rank{rank}.json.gz")


#: How each kind of input is written, the unit of its size, and the usual sizes.
KINDS = {
    "kineto": (write_kineto, "MB", (35, 250, 1000)),
    "nsys": (write_nsys, "MB", (35, 250, 1000)),
    "ranks": (write_ranks, "ranks", (128, 1024)),
}


def main(kind: str, source: Path, sizes: list[int]) -> None:
    write, unit, usual = KINDS[kind]
    for size in sizes or usual:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "input")
            # In another process, as a child's peak memory includes its parent's at the fork.
            writer = Process(target=write, args=(source, size, path))
            writer.start()
            writer.join()
            start, quiet = time.perf_counter(), subprocess.DEVNULL
            command = [sys.executable, "-m", "gpuwhy", "report", path]
            _, status, usage = os.wait4(
                subprocess.Popen(command, stdout=quiet, stderr=quiet).pid, 0
            )
            if status or writer.exitcode:
                sys.exit(f"it failed on {size} {unit}")
            seconds = time.perf_counter() - start
            print(f"{size:6} {unit} {seconds:6.1f} s {usage.ru_maxrss / 1e3:6.0f} MB of memory")


if __name__ == "__main__":
    if len(sys.argv) < 3 or sys.argv[1] not in KINDS:
        sys.exit(__doc__)
    main(sys.argv[1], Path(sys.argv[2]), [int(size) for size in sys.argv[3:]])
