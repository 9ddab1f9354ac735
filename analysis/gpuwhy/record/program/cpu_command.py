"""Times the command that is the CPU's side of a comparison."""

import os
import subprocess
import tempfile

from gpuwhy import units
from gpuwhy.errors import GpuwhyError
from gpuwhy.profile.format import Missing
from gpuwhy.profile.program import CPU_TIME, CpuBaseline
from gpuwhy.record.program import process
from gpuwhy.record.program.injection import plain_environment

#: Without --timeout, a command gets this many times the GPU program's time, or the least.
SLOWDOWN_ALLOWED = 100
MIN_TIMEOUT = 60.0
_BY_THE_SHELL = {126: "could not be executed", 127: "was not found"}
_LAST_BYTES = 400


class CommandFailed(GpuwhyError):
    """`missing` is fit for a profile. The message adds the command's last words, which are not."""

    def __init__(self, outcome: process.Outcome, last_words: str) -> None:
        how = {
            "exit": _BY_THE_SHELL.get(outcome.status, f"exited with status {outcome.status}"),
            "signal": f"died of signal {outcome.status}",
            "interrupt": "was interrupted",
            "timeout": f"was stopped after {units.seconds(outcome.seconds)}, hung or far slower"
            " than the GPU (--timeout sets that limit)",
        }[outcome.ending]
        remedy = "Run again, or give `gpuwhy report` this profile and a --cpu-time."
        self.outcome, self.missing = outcome, Missing(CPU_TIME, f"the CPU command {how}", remedy)
        super().__init__(self.missing.reason + (f": {last_words}" if last_words else ""))


def from_command(command: str, timeout: float | None, gpu_seconds: float) -> CpuBaseline:
    """Runs it once in a shell, with no input and its output unseen. Raises CommandFailed."""
    limit = timeout or max(SLOWDOWN_ALLOWED * gpu_seconds, MIN_TIMEOUT)
    with tempfile.TemporaryFile() as errors:
        streams = process.Streams(subprocess.DEVNULL, subprocess.DEVNULL, errors.fileno())
        outcome = process.run(["/bin/sh", "-c", command], plain_environment(), streams, limit)
        if (outcome.ending, outcome.status) == ("exit", 0):
            return CpuBaseline("command", outcome.seconds)
        errors.seek(max(errors.seek(0, os.SEEK_END) - _LAST_BYTES, 0))
        last_words = errors.read().decode(errors="replace").strip().rpartition("\n")[2]
    raise CommandFailed(outcome, last_words)
