"""What a reader of one input format is given, and what it must provide."""

import enum
import json
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from io import BytesIO, TextIOWrapper
from pathlib import Path
from typing import BinaryIO, cast

from gpuwhy.profile.cases import Variant
from gpuwhy.profile.format import Profile
from gpuwhy.profile.io import open_decompressed, read_bytes, read_start

START_BYTES = 2**16
EVENTS_BETWEEN_PROGRESS = 20_000


class Unusable(Exception):
    """The file is refused. The message is worded to follow the file's name."""


class Declined(Exception):
    """The reader has no use for a file that it matched, so the next reader gets it.

    If no other can read it, the user is shown `reason`, or else the list of known formats.
    """

    def __init__(self, reason: Exception | None = None) -> None:
        self.reason = reason


class InputFile:
    """A file that is read only as far as a reader asks. A gzipped one is decompressed."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @cached_property
    def start(self) -> bytes:
        """The first START_BYTES, by which a reader recognises its format."""
        try:
            can_reopen = self.path.is_file()
        except OSError:
            can_reopen = False
        return read_start(self.path, START_BYTES) if can_reopen else self.content[:START_BYTES]

    @cached_property
    def content(self) -> bytes:
        """All of it. Raises GpuwhyError past the limit on a file's size."""
        return read_bytes(self.path)

    @property
    def is_plain(self) -> bool:
        """Whether another program can open it by its path, and find this content."""
        if "content" in vars(self):  # As a pipe's is.
            return False
        with self.path.open("rb") as file:
            return file.read(2) == self.start[:2]

    @contextmanager
    def streamed(self, limit: int) -> Iterator[TextIOWrapper]:
        """The content as a stream of text. `limit` is for the size of the file."""
        is_read = "content" in vars(self)  # As a pipe is.
        if not is_read and self.path.stat().st_size > limit:
            raise Unusable(f"holds more than {limit >> 30} GiB, the limit for a trace")
        with BytesIO(self.content) if is_read else open_decompressed(self.path) as stream:
            yield TextIOWrapper(cast(BinaryIO, stream), json.detect_encoding(self.start), "replace")

    def share_read(self, stream: TextIOWrapper) -> float:
        """Of the file under a stream that `streamed` gave."""
        if isinstance(stream.buffer, BytesIO):
            return stream.buffer.tell() / max(len(self.content), 1)
        return os.lseek(stream.fileno(), 0, os.SEEK_CUR) / max(self.path.stat().st_size, 1)


@dataclass(frozen=True)
class Options:
    #: "point" or "comma", for a file whose numbers could be read either way.
    decimal: str | None = None
    #: Launches inside an NVTX range that is named after one of these are given to that variant.
    variants: Sequence[Variant] = ()
    #: The name of the card that a trace was recorded on.
    card: str | None = None
    #: A reader of large files calls this now and then with the share that it has read.
    on_progress: Callable[[float], None] = lambda _: None


class Match(enum.IntEnum):
    """How sure a reader is that a file is its own. The surest is tried first."""

    NO = 0
    #: The format can begin with anything, so only reading the file will tell.
    POSSIBLE = 1
    #: It begins as the format does, but so do other formats.
    LIKELY = 2
    CERTAIN = 3


@dataclass(frozen=True)
class Reader:
    #: The format, in words that follow "is not", for the message about an unknown file.
    format: str
    #: Judges by the file's content, and never by its name.
    match: Callable[[InputFile], Match]
    #: Raises Unusable or GpuwhyError to refuse the file, and Declined to pass it on.
    read: Callable[[InputFile, Options], Profile]
