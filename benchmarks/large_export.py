"""Time `gpuwhy report` on a synthetic export of 100 MB in each layout. No GPU is needed.

Usage: large_export.py [EXPORT...]

Real exports that are named are repeated up to that size too. Exits with 1 unless each is explained
in under 10 s of processor time and 1 GB.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests/python"))
import ncu_exports as synthetic

SIZE = 100e6
MAX_SECONDS = 10
MAX_BYTES = 1e9
# As long as a framework's names are.
NAME = "void at::native::elementwise_kernel<4, Functor{}<float>, Array<char *, 3>>(int, T2, T3)"


def pieces(exports: list[str]) -> dict[str, bytes]:
    launches = [synthetic.Launch(NAME.format(i % 200), 20_000 + 10 * i) for i in range(20_000)]
    layouts = (synthetic.details, synthetic.raw, synthetic.gui, synthetic.text)
    made = {layout.__name__: layout(launches, synthetic.Style()).encode() for layout in layouts}
    return made | {Path(name).name: Path(name).read_bytes() for name in exports}


def main(exports: list[str]) -> int:
    failed = False
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "export")
        for name, piece in pieces(exports).items():
            with path.open("wb") as file:
                while file.tell() < SIZE:
                    file.write(piece)
            command = [sys.executable, "-m", "gpuwhy", "report", str(path)]
            process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
            said = process.stdout.read().decode().splitlines()
            _, status, usage = os.wait4(process.pid, 0)
            seconds, peak = usage.ru_utime + usage.ru_stime, 1024 * usage.ru_maxrss
            print(f"{name}: {seconds:.1f} s, {peak / 1e6:.0f} MB; {said[1].split(' took')[0]}")
            failed |= status != 0 or seconds >= MAX_SECONDS or peak >= MAX_BYTES
    return int(failed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
