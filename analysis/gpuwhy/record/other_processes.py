"""Decides whether a run must record context switches, which show other processes' time slices.

While CUPTI records them, one of its threads spins on a core. That would slow a program that needs
every core, so they are recorded only if another process is on the card when the run starts.
"""

import os
import subprocess

#: A CUDA context holds several times as much, and a card that nobody uses a few MiB at most.
MIN_USED_MIB = 64
_TIMEOUT_SECONDS = 10


def _is_memory_in_use() -> bool:
    """A container hides other processes from nvidia-smi, but not the memory that they hold."""
    command = ["nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
    if visible := os.environ.get("CUDA_VISIBLE_DEVICES"):
        command.append(f"--id={visible}")
    try:
        asked = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_TIMEOUT_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired):
        return False
    used = (int(line) for line in asked.stdout.splitlines() if line.strip().isdigit())
    return any(mib >= MIN_USED_MIB for mib in used)


def environment() -> dict[str, str]:
    """The variable that tells the collector. A user who sets it decides for themselves."""
    name = "GPUWHY_CONTEXT_SWITCHES"
    return {name: os.environ.get(name) or str(int(_is_memory_in_use()))}
