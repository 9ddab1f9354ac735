"""Checks what this machine allows gpuwhy to measure, without running a kernel."""

import contextlib
import os
import subprocess
import sys
import zlib
from dataclasses import dataclass
from pathlib import Path

from gpuwhy.profile.format import Missing
from gpuwhy.record import journal
from gpuwhy.record.common import cache_folder

#: What the collector tries, in order. `gpuwhy doctor` needs these even where no compiled part
#: loads, so they are repeated from harness/collect/machine.cpp, and a test compares the two.
STAGES = ("cupti", "driver", "trace", "context", "counters")
MAX_SECONDS = 30

# In a process of its own, as a broken driver can crash or hang whoever calls it.
_CALLER = """
import ctypes, os, sys
ctypes.CDLL(sys.argv[1]).gpuwhyCheckMachine(os.fsencode(sys.argv[2]))
"""


@dataclass(frozen=True)
class Machine:
    #: All the visible cards. Only the first was checked.
    cards: list[journal.Device]
    #: The stages that work, each with what was noted of it.
    working: dict[str, str]
    #: The stage that failed, and why. Those after it were not tried.
    failure: Missing | None

    def refusal(self, cards: set[str] | None = None) -> Missing | None:
        """Why the driver refuses counters on the cards with these UUIDs (by default, the first
        card). None if it is not known to."""
        failure = self.failure
        # Only the driver's refusals come with a remedy. Other failures may be the check's own.
        if failure is None or failure.what != "counters" or not failure.remedy:
            return None
        everywhere = "PRIVILEGES" in failure.reason
        return failure if everywhere or cards in (None, {self.cards[0].uuid}) else None


def _call(library: Path, log: Path) -> str:
    """Runs the collector's check in a child process. Returns why it ended early, if it did."""
    command = [sys.executable, "-I", "-S", "-c", _CALLER, str(library), str(log)]
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=MAX_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return f"no answer came in {MAX_SECONDS} s"
    except OSError as error:
        return f"the check could not be run: {error.strerror}"
    if done.returncode < 0:
        return f"the check died of signal {-done.returncode}"
    return done.stderr.strip().rpartition("\n")[2].removeprefix("OSError: ")


def check(library: Path, folder: Path) -> Machine:
    """Tries each stage with the collector, whose path is `library`, until one fails."""
    path = folder / "machine.jsonl"
    ending = _call(library, path)
    log = journal.Journal(path)
    working = {status.scope: status.detail for status in log.all(journal.Status)}
    failures = journal.missing_in(log.records)
    failures += [Missing(stage, ending) for stage in STAGES if stage not in working]
    return Machine(log.all(journal.Device), working, failures[0] if failures else None)


def _mark() -> tuple[Path, str]:
    """The cache file that records that counters worked, and the content that it has if they did so
    in this environment: since the last boot, with these privileges, cards and library paths."""
    status = Path("/proc/self/status").read_text(errors="replace").splitlines()
    setting = (
        Path("/proc/sys/kernel/random/boot_id").read_text(),
        [line for line in status if line.startswith(("Uid", "CapEff"))],
        [
            os.environ.get(name)
            for name in ("CUDA_VISIBLE_DEVICES", "LD_PRELOAD", "LD_LIBRARY_PATH")
        ],
    )
    return cache_folder() / "counters-worked", str(zlib.crc32(ascii(setting).encode()))


def has_counted() -> bool:
    """Whether counters have worked in this environment, so that `check`, which takes a second, can
    be skipped."""
    with contextlib.suppress(OSError, ValueError):
        path, content = _mark()
        return path.read_text() == content
    return False


def remember_counting() -> None:
    with contextlib.suppress(OSError):  # A read-only home only costs time.
        path, content = _mark()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content)


def forget_counting() -> None:
    with contextlib.suppress(OSError):
        _mark()[0].unlink()
