"""Times `gpuwhy inspect` on the toolkit's libraries, and prints the table in docs/speed.md.

Usage: inspect_libraries.py [FOLDER]

It needs no card. It fails if a library takes over 10 s to be listed or refused.
"""

import os
import subprocess
import sys
import time
from pathlib import Path

from speed import GPUWHY, table

MAX_SECONDS = 10
#: Each library, with a pattern that picks a few of its kernels.
LIBRARIES = {
    "libcufft.so": r"^void regular_fft<1024u",
    "libcublas.so": r"\bscal_kernel<",
    "libcublasLt.so": "sgemm_largek_lds64",
    "libcusparse.so": "spmm_op_fixup_kernel",
    "libcusolver.so": "pegasus_Imemset",
    "libcudnn_engines_precompiled.so": "dgrad_1x1_stride_2x2",
    "libcurand.so": "generate_seed_pseudo",
    "libnccl.so": "ncclDevKernel_Generic",
}


def measure(library: Path, *flags: str) -> tuple[str, float]:
    """The table's cell, and the wall time."""
    start = time.monotonic()
    command = [*GPUWHY, "inspect", str(library), *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        assert process.stdout
        words = process.stdout.read().decode().split()
        usage = os.wait4(process.pid, 0)[2]
    seconds, cpu = time.monotonic() - start, usage.ru_utime + usage.ru_stime
    outcome = f"{words[1]} read" if words else "refused"
    return f"{outcome}, {seconds:.1f} s ({cpu:.1f} s), {usage.ru_maxrss // 1024} MiB", seconds


def main(folder: Path) -> int:
    rows, slowest = [], 0.0
    for name, pattern in LIBRARIES.items():
        if (folder / name).exists():
            whole, seconds = measure(folder / name)
            listed, listing_seconds = measure(folder / name, "--kernel", "^$")
            picked, _ = measure(folder / name, "--kernel", pattern)
            slowest = max(slowest, listing_seconds, seconds if "refused" in whole else 0)
            rows.append((f"`{name}`", whole, listed.removeprefix("refused, "), picked))
    print(table("Library|All kernels|Listing alone|A few, by `--kernel`", rows))
    return int(slowest > MAX_SECONDS)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1] if len(sys.argv) > 1 else "/usr/local/cuda/lib64")))
