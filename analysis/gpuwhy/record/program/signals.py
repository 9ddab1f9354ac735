"""Catches the signals that are meant for the program, and sees that it gets each of them once."""

import contextlib
import os
import select
import signal
import subprocess
from collections.abc import Iterable, Iterator, Sequence

from gpuwhy.record import native

#: These ask a program to end, so a run that got one is taken to be cut short.
INTERRUPTS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGXCPU)
#: These mean whatever the program takes them to mean, such as "save a checkpoint".
NOTICES = (
    *(signal.SIGUSR1, signal.SIGUSR2, signal.SIGALRM),
    *range(signal.SIGRTMIN, signal.SIGRTMAX + 1),
)


def _catch(numbers: Iterable[int]) -> dict[int, "signal._HANDLER"]:
    """Returns the earlier handlers. One that is ignored, as under nohup, must stay so for the
    program too."""
    wanted = [number for number in numbers if signal.getsignal(number) != signal.SIG_IGN]
    return {number: signal.signal(number, lambda *_: None) for number in wanted}


def outlive_notices() -> None:
    """A notice that comes after the program has ended must not cost its profile."""
    _catch(NOTICES)


class Inbox:
    """The signals that have come to this process."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor

    def wait(self, seconds: float) -> list[int]:
        """Those that are new. Returns early when there is one, or when a child has ended."""
        if not select.select([self._descriptor], [], [], seconds)[0]:
            return []
        return [number for number in os.read(self._descriptor, 4096) if number != signal.SIGCHLD]


@contextlib.contextmanager
def caught() -> Iterator[Inbox]:
    with contextlib.ExitStack() as stack:
        reader, writer = os.pipe2(os.O_CLOEXEC | os.O_NONBLOCK)
        stack.callback(os.close, reader)
        stack.callback(os.close, writer)
        stack.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(writer))
        for number, handler in _catch((*INTERRUPTS, *NOTICES, signal.SIGCHLD)).items():
            stack.callback(signal.signal, number, handler)
        yield Inbox(reader)


class Relay:
    """Passes a signal on, unless its sender reached the program too. A terminal signals the whole
    process group and `kill` one process, and only a third process can tell which it was."""

    def __init__(self, command: Sequence[str]) -> None:
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, (*INTERRUPTS, *NOTICES))
        try:
            self._witness = subprocess.Popen(
                ["signal-witness", *command], executable=native.part("signal-witness"), bufsize=0,
                stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL,
            )  # fmt: skip
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def close(self) -> None:
        self._witness.kill()
        self._witness.communicate()

    def _went_to_all(self, number: int) -> bool:
        assert self._witness.stdin and self._witness.stdout
        try:
            self._witness.stdin.write(bytes([number]))
            return bool(self._witness.stdout.read(1) == b"\1")
        except BrokenPipeError:
            return False

    def deliver(self, number: int, program: int) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            if not self._went_to_all(number):
                os.kill(program, number)
            # Alone, it would have led the terminal's group, and stayed in it.
            elif os.getpgid(program) == program:
                os.killpg(program, number)
