"""What gpuwhy reads of a program that is still in its first run."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from threading import Event

import numpy as np
import psutil

from gpuwhy.errors import GpuwhyError
from gpuwhy.record import journal
from gpuwhy.record.disassemble import Cubins
from gpuwhy.record.program.targets import MIN_SHARE
from gpuwhy.record.program.trace_reader import latest_kernels
from gpuwhy.trace.events import IN_GRAPH
from gpuwhy.trace.shape import Launch

_MAX_AT_ONCE, _MAX_IN_ALL = 16, 64
MIN_IDLE_CORES = 4
# The pauses grow, so that an hour's run is looked at only about a hundred times.
_FIRST_PAUSE_SECONDS, _PAUSE_GROWTH = 0.15, 1.08


def shares_of_late(log: journal.Journal, in_graphs: bool) -> Iterator[tuple[float, float, Launch]]:
    """For each launch configuration, its time among the latest kernels, and its share of theirs."""
    runs = latest_kernels(log)
    times = (runs["end"] - runs["start"]).astype(float)
    totals = np.bincount(runs["name"], times * (in_graphs | (runs["flags"] & IN_GRAPH == 0)))
    whole = max(times.sum(), 1)
    for shape in log.all(journal.Shape):
        own = totals[shape.id : shape.id + 1].sum()
        yield own, own / whole, shape.launch


def _idle_cores() -> int:
    """Of those that we may use, since this thread last asked."""
    busy = dict(enumerate(psutil.cpu_percent(percpu=True)))
    return round(sum(1 - busy.get(core, 0) / 100 for core in os.sched_getaffinity(0)))


def _costliest_symbols(logs: list[journal.Journal]) -> list[str]:
    found = [entry for log in logs for entry in shares_of_late(log, in_graphs=True)]
    found.sort(key=lambda entry: -entry[0])
    symbols = dict.fromkeys(launch.symbol for _, share, launch in found if share >= MIN_SHARE)
    return list(symbols)[:_MAX_AT_ONCE]


def read_code(folder: Path, kept: Cubins, readings: ExitStack, has_ended: Event) -> None:
    """Until the program has ended, disassembles the kernels that the verdict is likely to need, on
    cores that it leaves idle. `readings` is to be closed once the code has been used."""
    journals, pause = journal.Journals(folder, "trace"), _FIRST_PAUSE_SECONDS
    asked: set[str] = set()
    _idle_cores()
    while len(asked) < _MAX_IN_ALL and not has_ended.wait(pause):
        pause *= _PAUSE_GROWTH
        if (cores := _idle_cores()) >= MIN_IDLE_CORES:
            with suppress(GpuwhyError, OSError):
                symbols = _costliest_symbols(journals.read())
                asked.update(symbols)
                readings.enter_context(kept.reading_ahead(symbols, cores))
