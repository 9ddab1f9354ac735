"""gpuwhy doctor. It uses plain `print`, as the other commands' printers need the compiled parts."""

import shutil
import sys
import textwrap

import msgspec

from gpuwhy.cli.overwrites import require_replaceable
from gpuwhy.errors import GpuwhyError
from gpuwhy.files import require_writable, write_atomically
from gpuwhy.record.doctor import Health, examine

_NAME, _STATUS = 14, 9


def _print(health: Health) -> None:
    indent = " " * (_NAME + _STATUS)
    width = max(shutil.get_terminal_size((120, 0)).columns, 2 * len(indent))
    for check in health.checks:
        label = f"{check.name:{_NAME}}{check.status:{_STATUS}}"
        for start, text in ((label, check.detail), (indent, check.remedy)):
            if text:
                safe = "".join(c if c.isprintable() else " " for c in text)
                wrapper = textwrap.TextWrapper(width, start, indent, break_on_hyphens=False)
                print(wrapper.fill(safe))
    if health.can_count:
        print("\nThis machine can trace programs, and count inside their kernels.")
    elif health.can_trace:
        print(
            "\nThis machine can trace programs. With no counters, kernels are judged by their code."
        )


def doctor(json: str | None) -> None:
    to_stdout = json == "-"
    if json and not to_stdout:
        require_writable(json)
        require_replaceable(json)
    health = examine()
    content = msgspec.json.format(msgspec.json.encode(health)) + b"\n"
    if to_stdout:
        sys.stdout.buffer.write(content)
    else:
        _print(health)
        if json:
            write_atomically(json, content)
    sys.stdout.flush()
    if not health.can_trace:
        failed = ", ".join(check.name for check in health.checks if check.status == "failed")
        still = ", but it can explain saved profiles" * health.can_explain
        raise GpuwhyError(f"this machine cannot measure (see {failed}){still}")
