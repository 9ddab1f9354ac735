"""Shares slow work among copies of this process. Only for the command, whose process it is."""

import multiprocessing
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection

Job = Callable[[], str]

# A copy has to do this many to repay its start.
_MIN_JOBS = 4
_MAX_PROCESSES = 8


def _serve(jobs: Sequence[Job], reader: Connection, writer: Connection) -> None:
    reader.close()  # Or it would wait for ever on a parent that has died.
    with suppress(Exception, KeyboardInterrupt):
        writer.send([job() for job in jobs])


def _start(jobs: Sequence[Job]) -> Callable[[], list[str]]:
    """Returns what waits for the results. If the copy fails, that does the jobs itself."""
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
    """The results, in the jobs' order."""
    count = max(min(cores, len(jobs) // _MIN_JOBS, _MAX_PROCESSES), 1)
    others = [_start(jobs[k::count]) for k in range(1, count)]
    done = [""] * len(jobs)
    done[::count] = [job() for job in jobs[::count]]
    for k, results in enumerate(others, 1):
        done[k::count] = results()
    return done
