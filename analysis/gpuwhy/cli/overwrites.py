"""Keeps an output from replacing the user's data.

The usual mistake is a flag without its value, which then takes the first file of a glob.
"""

import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from gpuwhy.errors import GpuwhyError
from gpuwhy.file_kinds import Kind, kind_of
from gpuwhy.files import is_stream

_FILE_NAME = re.compile(r"/|\.[A-Za-z]\w*$")


def _existing_kind(path: Path) -> Kind | None:
    """The kind of file at `path`. None if nothing would be replaced, or the file cannot be read."""
    with suppress(OSError):
        if not is_stream(path) and path.stat().st_size:
            return kind_of(path)
    return None


def require_replaceable(destination: str | Path, writes: Kind = Kind.OUTPUT) -> None:
    """An output may replace an earlier one of its kind, a report, or an ordinary file."""
    kind = _existing_kind(Path(destination))
    if kind and kind not in (writes, Kind.OUTPUT, Kind.OTHER):
        raise GpuwhyError(
            f"{destination} is {kind.value}, and an output would replace it: give the output a"
            " name of its own, or delete that file first"
        )


def _is_same_file(one: str | Path, other: str | Path) -> bool:
    with suppress(OSError):
        return Path(one).samefile(other)
    return os.path.realpath(one) == os.path.realpath(other)  # resolve() fails on a loop.


def require_not_input(destination: str, inputs: Iterable[Path]) -> None:
    for path in inputs:
        if _is_same_file(destination, path) and not os.path.isdir(path):  # noqa: PTH112
            raise GpuwhyError(
                f"{destination} is named twice, and the output would replace {path}: give the"
                " output a name of its own"
            )


def files_of(command: Sequence[str], destinations: Sequence[str | None]) -> list[Path]:
    """The files that a program may read or write, by its arguments and its standard input.

    A bare word may be a label, as in `-o resnet -- ./bench resnet`. It counts only if it names a
    file that gpuwhy did not write.
    """
    words = dict.fromkeys(word for each in command for word in (each, each.partition("=")[2]))
    files = [Path("/dev/stdin")] if command and os.path.isfile("/dev/stdin") else []  # noqa: PTH113
    for word in words:
        named = word and any(name and _is_same_file(name, word) for name in destinations)
        if named and (
            _FILE_NAME.search(word)
            or _existing_kind(Path(word)) not in (None, Kind.PROFILE, Kind.OUTPUT)
        ):
            files.append(Path(word))
    return files
