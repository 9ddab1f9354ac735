"""What every recording starts from."""

import datetime
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

from gpuwhy import __version__
from gpuwhy.errors import GpuwhyError
from gpuwhy.files import require_room
from gpuwhy.profile.format import Profile

#: The library that goes into other programs.
COLLECTOR = "libgpuwhy-inject.so"
#: Each needs a process of its own, as they disturb each other.
PROBE_PASSES = ("counters", "instructions", "samples")
#: What the temporary folder must take before a run: the trace of some 70,000 launches.
LEAST_WORK_ROOM = 8 * 2**20


class Progress(Protocol):
    def say(self, message: str) -> None: ...
    def step(self, description: str, done: int, total: int) -> None: ...


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path("~/.cache").expanduser(), "gpuwhy")


def empty_profile() -> Profile:
    return Profile("gpuwhy-profile", 1, __version__, datetime.date.today().isoformat(), True)


def require_work_room() -> None:
    try:
        require_room(Path(tempfile.gettempdir()), LEAST_WORK_ROOM)
    except OSError as error:
        raise GpuwhyError(
            f"cannot use the temporary folder: {error.strerror}. Set TMPDIR to another"
        ) from None


@contextmanager
def work_folder() -> Iterator[Path]:
    """A private folder for journals, with `cubins` inside it."""
    require_work_room()
    with tempfile.TemporaryDirectory(prefix="gpuwhy-", ignore_cleanup_errors=True) as name:
        Path(name, "cubins").mkdir()
        yield Path(name)
