"""Nsight Systems' own report, a .nsys-rep or a .qdrep, which `nsys` must export."""

import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

from gpuwhy.inputs.reader import InputFile, Match, Options, Reader, Unusable
from gpuwhy.profile.format import Profile


def match(file: InputFile) -> Match:
    return Match.CERTAIN if file.start.startswith(b"NVIDIA Tegra Profiler Report") else Match.NO


def read(file: InputFile, options: Options) -> Profile:
    from gpuwhy.inputs.nsys import export  # NumPy is slow to import.

    command = ["nsys", "export", "--type", "sqlite", "--output"]
    if not shutil.which("nsys") or not file.is_plain:
        by_hand = shlex.join([*command, f"{file.path.stem}.sqlite", str(file.path)])
        raise Unusable(
            f"is a report of Nsight Systems, which only `nsys` reads. Export it with: {by_hand}"
        )
    with tempfile.TemporaryDirectory() as folder:
        # nsys goes by the suffix, which the user's file may lack.
        report, exported = Path(folder, "report.nsys-rep"), Path(folder, "report.sqlite")
        report.symlink_to(file.path.resolve())
        done = subprocess.run(
            [*command, exported, report],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )
        if done.returncode or not exported.exists():
            said = (done.stderr.strip() or done.stdout.strip()).rpartition("\n")[2][:300]
            raise Unusable(
                f"is a report of Nsight Systems that `nsys export` could not read: {said}"
            )
        return export.read(InputFile(exported), options)


READER = Reader("an export of Nsight Systems", match, read)
