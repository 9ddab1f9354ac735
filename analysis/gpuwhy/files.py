"""Decoding a file's bytes, and writing results so that a failure never destroys an earlier one."""

import io
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path

from gpuwhy.errors import GpuwhyError

#: The free bytes that an output's disk must have before a run. Most profiles and reports are
#: smaller.
MIN_ROOM = 2**20


def open_text(content: bytes, errors: str = "replace") -> io.TextIOWrapper:
    """A file's bytes as text: UTF-8, or the UTF-16 or UTF-32 that Windows tools write, with or
    without a byte-order mark. `json.detect_encoding` works on any text."""
    return io.TextIOWrapper(io.BytesIO(content), json.detect_encoding(content), errors)


def as_text(name: str) -> str:
    """A file's name need not be valid Unicode, but a profile and a report must be."""
    return name.encode(errors="surrogateescape").decode(errors="replace")


def is_stream(path: Path) -> bool:
    """A pipe, a device or a file that the shell opened, which must never be replaced."""
    opened = str(path).startswith(("/dev/std", "/dev/fd/", "/proc/self/fd/"))
    return path.exists() and (opened or not path.is_file())


@contextmanager
def _writing(name: str | PathLike[str]) -> Iterator[Path]:
    try:
        if Path(name).is_dir() or os.fspath(name).endswith("/"):
            raise GpuwhyError(f"cannot write {name}: it is a folder")
        with suppress(FileNotFoundError):
            Path(name).stat()  # Fails for a link that leads back to itself.
        yield Path(name)
    except OSError as error:
        raise GpuwhyError(f"cannot write {name}: {error.strerror}") from None


@contextmanager
def _partial(folder: Path, content: bytes) -> Iterator[Path]:
    """A hidden file with this content. It is removed afterwards, unless it was moved."""
    partial = folder / f".gpuwhy-{os.urandom(8).hex()}.partial"
    try:
        with partial.open("xb") as file:
            file.write(content)
        yield partial
    finally:
        partial.unlink(missing_ok=True)


def require_room(folder: Path, size: int) -> None:
    """Raises OSError unless `size` bytes fit. Only a real write detects quotas and size limits."""
    with _partial(folder, bytes(size)):
        pass


def require_writable(name: str | PathLike[str]) -> None:
    """Fail now rather than after a long run."""
    with _writing(name) as path:
        if not is_stream(path):
            require_room(path.resolve().parent, MIN_ROOM)


def write_atomically(name: str | PathLike[str], content: bytes) -> None:
    with _writing(name) as path:
        if is_stream(path):
            with path.open("ab") as stream:
                stream.write(content)
            return
        target = path.resolve()
        with _partial(target.parent, content) as partial, partial.open("ab") as file:
            os.fsync(file.fileno())
            with suppress(OSError):  # There may be no earlier file, or no modes on this disk.
                shutil.copymode(target, partial)
            partial.replace(target)
