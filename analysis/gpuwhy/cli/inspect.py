"""gpuwhy inspect."""

import re
import sys
import time
from pathlib import Path

from gpuwhy.cli.console import say
from gpuwhy.cli.outputs import STDOUT, Outputs, as_json, check_destinations, emit
from gpuwhy.cli.progress import ProgressBar
from gpuwhy.diagnosis.inspection import Inspection, inspect
from gpuwhy.diagnosis.left_out import describe
from gpuwhy.diagnosis.result import Diagnosis
from gpuwhy.errors import GpuwhyError
from gpuwhy.names import kernel_pattern
from gpuwhy.record.binary import Step, read_binary
from gpuwhy.report import compiler_warnings

# In a log, a quick inspection prints no progress, and a long one a line now and then.
FIRST_LOG_SECONDS = 2
LOG_SECONDS = 5


def _architecture(text: str) -> int:
    written = re.fullmatch(r"(?:sm_?|compute_)?([1-9]\d?)\.?(\d)[af]?", text.strip().lower())
    if written is None:
        raise GpuwhyError(f"{text!r} is not an architecture: write one such as sm_90")
    return int(written[1] + written[2])


def _exclusion(text: str | None) -> re.Pattern[str] | None:
    try:
        return None if text is None else re.compile(text)
    except re.error as error:
        raise GpuwhyError(f"--exclude needs a regular expression: {error}") from None


def _log_steps() -> Step:
    due = time.monotonic() + FIRST_LOG_SECONDS

    def step(stage: str, done: int, total: int) -> None:
        nonlocal due
        if time.monotonic() >= due:
            say(f"{stage}: {done / total:.0%}")
            due = time.monotonic() + LOG_SECONDS

    return step


def gate_status(result: Inspection) -> int:
    """A warning fails the gate. Without one, code that was not checked leaves it undecided."""
    if result.left_out and not result.findings:
        raise GpuwhyError(f"the gate is undecided: {describe(result.left_out[0])}")
    return int(bool(result.findings))


def inspect_file(
    file: Path,
    arch: str | None,
    kernel: str | None,
    exclude: str | None,
    as_warnings: bool,
    html: str | None,
    json: str | None,
) -> Inspection:
    check_destinations([html, json, STDOUT if as_warnings else None], [file])
    architecture, names = None if arch is None else _architecture(arch), kernel_pattern(kernel)
    with ProgressBar(quiet_in_a_log=True) as bar:
        step = bar.step if sys.stderr.isatty() else _log_steps()
        binary = read_binary(file, architecture, names, _exclusion(exclude), step)
        result = inspect(binary, step)
    if as_warnings:
        for line in compiler_warnings.render(str(file), result):
            print(line)
    with_verdict = not as_warnings and json != STDOUT
    Outputs(html).deliver(Diagnosis(binary, result), with_verdict)
    if json:  # Not `Diagnosis.to_dict`, which would put the kernels' whole names in their rows.
        emit(json, as_json(result))
    return result
