"""Runs slow jobs in forked worker processes.

Only the command line uses more than one core: forking is not safe in a process that imports gpuwhy
as a library.
"""

import multiprocessing
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection

Job = Callable[[], str]

# A worker needs this many jobs to repay the time that it takes to start.
_MIN_JOBS = 4
_MAX_PROCESSES = 8


def _serve(jobs: Sequence[Job], reader: Connection, writer: Connection) -> None:
    reader.close()  # Otherwise the worker would block for ever if its parent died.
    with suppress(Exception, KeyboardInterrupt):
        writer.send([job() for job in jobs])


def _start(jobs: Sequence[Job]) -> Callable[[], list[str]]:
    """Starts a worker, and returns a function that waits for its results. If the worker fails,
    that function runs the jobs in this process."""
    context = multiprocessing.get_context("fork")
    reader, writer = context.Pipe(duplex=False)
    with writer, suppress(OSError):
        context.Process(target=_serve, args=(jobs, reader, writer), daemon=True).start()

    def results() -> list[str]:
        with reader, suppress(EOFError, OSError):
            return list(reader.recv())
        return [job() for job in jobs]

    return results


def run(jobs: Sequence[Job], cores: int) -> list[str]:
    """Runs the jobs on up to `cores` cores, and returns their results in the jobs' order."""
    count = max(min(cores, len(jobs) // _MIN_JOBS, _MAX_PROCESSES), 1)
    others = [_start(jobs[k::count]) for k in range(1, count)]
    done = [""] * len(jobs)
    done[::count] = [job() for job in jobs[::count]]
    for k, results in enumerate(others, 1):
        done[k::count] = results()
    return done
