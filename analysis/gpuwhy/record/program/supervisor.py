"""Runs the program again, silently, under the supervisor in harness/rerun."""

import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from gpuwhy.record import journal, native
from gpuwhy.record.program import signals
from gpuwhy.record.program.process import POLL_SECONDS, Outcome
from gpuwhy.record.program.stdin import StdinWatch


@dataclass(frozen=True)
class Rerun:
    outcome: Outcome
    #: Kind -> what the supervisor noted, as in harness/rerun/notes.hpp, the latest last.
    notes: dict[str, list[str]]

    @property
    def why_impossible(self) -> str | None:
        return next(iter(self.notes.get("impossible", [])), None)

    @property
    def clues(self) -> str:
        """What may have made it go otherwise than the first run, as a clause, or nothing."""
        phrases = {
            "refused": "it was not allowed to {}",
            "reread": "it found {}, which the first run wrote",
            "missed": "it did not find {}",
            "changed": "it changes {}",
        }
        said = [
            phrase.format((", or to " if kind == "refused" else ", ").join(self.notes[kind]))
            for kind, phrase in phrases.items()
            if kind in self.notes
        ]
        return "; ".join(said)


@dataclass
class Supervisor:
    command: Sequence[str]
    folder: Path
    stdin: StdinWatch
    inbox: signals.Inbox
    #: A confined run changes nothing that outlasts it.
    confined: bool
    #: The signal by which the user ended the reruns.
    interrupt: int | None = None

    def is_interrupted(self, wait_seconds: float = 0) -> bool:
        new = (number for number in self.inbox.wait(wait_seconds) if number in signals.INTERRUPTS)
        self.interrupt = self.interrupt or next(new, None)
        return self.interrupt is not None

    def _start(self, environment: dict[str, str], log: Path) -> subprocess.Popen[bytes]:
        mode = "confined" if self.confined else "unconfined"
        quiet = subprocess.DEVNULL
        # Through an inherited descriptor, a confined program could write to a real file.
        return subprocess.Popen(
            [native.part("rerun-supervisor"), mode, str(os.getpid()), log, *self.command],
            env=environment, close_fds=self.confined, stdout=quiet, stderr=quiet,
            stdin=None if not self.confined and self.stdin.rewind() else quiet,
        )  # fmt: skip

    def run(
        self, environment: dict[str, str], timeout: float, should_stop: Callable[[], bool]
    ) -> Rerun:
        start, ending = time.monotonic_ns(), None
        if self.is_interrupted():
            return Rerun(Outcome(start, start, "interrupt"), {})
        with tempfile.NamedTemporaryFile(dir=self.folder) as log:
            with self._start(environment, Path(log.name)) as supervisor:
                try:
                    while ending is None and supervisor.poll() is None:
                        if self.is_interrupted(POLL_SECONDS):
                            ending = "interrupt"
                        elif time.monotonic_ns() > start + 1e9 * timeout:
                            ending = "timeout"
                        elif should_stop():
                            ending = "stopped"
                finally:
                    supervisor.terminate()
            notes: dict[str, list[str]] = {}
            for note in journal.Journal(Path(log.name)).all(journal.Status):
                notes.setdefault(note.state, []).append(note.detail)
        end = time.monotonic_ns()
        if ending:
            return Rerun(Outcome(start, end, ending), notes)
        return Rerun(Outcome.of(start, end, supervisor.returncode), notes)
