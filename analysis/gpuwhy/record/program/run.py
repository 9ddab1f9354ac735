"""Records a program. This is its first run, which starts before the slow imports are done."""

import importlib
import os
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from gpuwhy.errors import GpuwhyError
from gpuwhy.record import machine, native, other_processes
from gpuwhy.record.common import COLLECTOR, PROBE_PASSES, Progress, work_folder
from gpuwhy.record.program import injection, libraries, process, ranks, signals
from gpuwhy.record.program.options import (
    MAX_RERUN_SECONDS,
    Recording,
    RunOptions,
)
from gpuwhy.record.program.stdin import StdinWatch

if TYPE_CHECKING:
    from gpuwhy.record.disassemble import Cubins
    from gpuwhy.record.program.late_capture import LateCapture

#: A program that cannot be run again for another reason than its length saves launches this late.
MIN_SAVING_SECONDS = 10
# With fewer cores, imports beside the program could slow it.
_MIN_CORES_TO_OVERLAP = 4
_STDERR = 2


def _check_counters(
    options: RunOptions, folder: Path, progress: Progress
) -> machine.Machine | None:
    """None where the program is not to be run again in any case, or they worked last time."""
    if not options.counters or (ranks.has_other_ranks() and not options.rerun):
        return None
    checked = None if machine.has_counted() else machine.check(native.part(COLLECTOR), folder)
    if checked and not checked.failure:
        machine.remember_counting()
    if checked and checked.refusal():
        progress.say("the driver gives no counters here, so kernels will be judged by their code")
    elif options.rerun:
        progress.say(
            f"the program will run up to {len(PROBE_PASSES)} more times, silently and unconfined,"
            " so whatever it does will be repeated"
        )
    return checked


def trace(
    options: RunOptions,
    folder: Path,
    progress: Progress,
    variables: dict[str, str],
    watch: Callable[[], bool] = lambda: False,
) -> process.Outcome:
    """The program's one visible run. `watch` is called as it runs, and says whether to stop it."""
    streams = process.Streams(stdout=_STDERR if options.keep_stdout_clean else None)
    environment = injection.environment("trace", folder, keep_code=True)
    environment |= other_processes.environment() | variables
    environment["GPUWHY_OPERATORS"] = str(int(options.operators))
    signals.outlive_notices()
    return process.run(
        options.command, environment, streams, options.timeout, progress.say, True, watch
    )


class _Meanwhile:
    """What gpuwhy does while the program runs. Nothing that goes wrong here disturbs it."""

    def __init__(
        self, folder: Path, stdin: StdinWatch, may_save: bool, modules: Sequence[str]
    ) -> None:
        self._folder, self._stdin, self._may_save = folder, stdin, may_save
        self._start, self._next_try = time.monotonic(), 0.0
        self._modules, self._has_ended, self._readings = modules, threading.Event(), ExitStack()
        self._thread = threading.Thread(target=self._prepare)
        if len(os.sched_getaffinity(0)) < _MIN_CORES_TO_OVERLAP:
            self._import()
        self.late: LateCapture | None = None

    @cached_property
    def kept(self) -> "Cubins":
        """The program's code. Only the thread may use it until `wait` has returned."""
        from gpuwhy.record.disassemble import Cubins

        return Cubins(self._folder / injection.KEPT)

    def _import(self) -> None:
        for module in self._modules:
            importlib.import_module(module)

    def _prepare(self) -> None:
        self._import()
        from gpuwhy.record.program.running import read_code

        read_code(self._folder, self.kept, self._readings, self._has_ended)

    def _runs_once(self, seconds: float) -> bool:
        return seconds >= MAX_RERUN_SECONDS or (
            seconds >= MIN_SAVING_SECONDS and (ranks.has_other_ranks() or self._stdin.consumed())
        )

    def look(self) -> bool:
        if self._thread.ident is None:
            self._thread.start()
        seconds = time.monotonic() - self._start
        if (
            self._may_save
            and not (self.late and self.late.has_asked)
            and seconds >= self._next_try
            and self._runs_once(seconds)
        ):
            from gpuwhy.record.program.late_capture import LateCapture

            self.late = self.late or LateCapture(self._folder)
            with suppress(GpuwhyError, OSError):
                self.late.request(seconds)
            self._next_try = 2 * seconds  # It may not have come to its kernels yet.
        return False

    def wait(self) -> None:
        self._has_ended.set()
        if self._thread.ident is not None:
            self._thread.join()

    def close(self) -> None:
        self.wait()
        self._readings.close()


def record_program(
    options: RunOptions, progress: Progress, modules: Sequence[str] = ()
) -> Recording:
    """`modules` are those that the caller will need, which are imported as the program runs."""
    injection.refuse_other_profilers(options.command)
    with work_folder() as folder:
        checked = _check_counters(options, folder, progress)
        stdin = StdinWatch()
        can_count = options.counters and not (checked and checked.refusal())
        may_save = can_count and not options.rerun
        takes_snapshots = options.snapshots and not (can_count or ranks.has_other_ranks())
        variables = {"GPUWHY_SNAPSHOTS": str(folder / injection.SNAPSHOTS) * takes_snapshots}
        variables |= libraries.variables()
        meanwhile = _Meanwhile(
            folder, stdin, may_save, ["gpuwhy.record.program.second_look", *modules]
        )
        with closing(meanwhile):
            first = trace(options, folder, progress, variables, meanwhile.look)
            meanwhile.wait()
            from gpuwhy.record.program.second_look import finish

            late, kept = meanwhile.late, meanwhile.kept
            return finish(options, folder, first, stdin, checked, late, kept, progress)
