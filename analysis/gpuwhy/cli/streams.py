"""The standard streams, which may be closed, or unable to encode a name."""

import io
import os
import sys
from typing import IO


def prepare() -> None:
    for name in ("stdin", "stdout", "stderr"):  # In order, so that each gets its own number.
        if getattr(sys, name) is None:
            null = os.open(os.devnull, os.O_RDWR)
            os.set_inheritable(null, True)
            setattr(sys, name, os.fdopen(null, "r" if name == "stdin" else "w"))
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper) and stream.errors != "backslashreplace":
            stream.reconfigure(errors="backslashreplace")


def discard(stream: IO[str]) -> None:
    """Redirects the stream to /dev/null, so that later writes cannot fail."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
