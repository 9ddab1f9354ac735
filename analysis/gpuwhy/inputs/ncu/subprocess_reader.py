"""Reads a .ncu-rep in a process of its own, as NVIDIA's reader aborts on some damaged files."""

import resource
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import msgspec

from gpuwhy.errors import GpuwhyError
from gpuwhy.inputs.ncu import reports
from gpuwhy.inputs.ncu.assemble import assemble
from gpuwhy.inputs.reader import Unusable
from gpuwhy.profile.cases import Variant
from gpuwhy.profile.format import Profile

#: A compressed report is inflated by the reader, which has no limit of its own.
MAX_MEMORY = 8 * 2**30
MAX_SECONDS = 300

_CALLER = f"import sys; sys.path[:] = sys.argv[2:]; import {__name__} as m; m.serve(sys.argv[1])"
_Request = tuple[str | None, list[Variant]]


def serve(name: str) -> None:
    """Runs in the child process. Writes the profile, or the reason that there is none, to a file
    named `answer` beside the report."""
    with suppress(ValueError):  # There is a lower limit already.
        resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY, MAX_MEMORY))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    decimal, variants = msgspec.json.decode(sys.stdin.buffer.read(), type=_Request)
    answer: Profile | str
    try:
        answer = assemble(reports.read(Path(name)), decimal, variants)
    except (Unusable, GpuwhyError) as error:
        answer = str(error)
    Path(name).with_name("answer").write_bytes(msgspec.json.encode(answer))


def _ask(report: Path, request: _Request) -> Profile | str:
    done = subprocess.run(
        [sys.executable, "-c", _CALLER, report, *sys.path],
        input=msgspec.json.encode(request),
        capture_output=True,
        timeout=MAX_SECONDS,
    )
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        why = "it is damaged, and crashes NVIDIA's reader" if done.returncode < 0 else said
        return f"{reports.UNREADABLE}: {why}"
    return msgspec.json.Decoder(Profile | str).decode(report.with_name("answer").read_bytes())


def read(content: bytes, suffix: str, decimal: str | None, variants: Sequence[Variant]) -> Profile:
    if find_spec("ncu_report") is None:
        raise Unusable(
            "is an Nsight Compute report, which needs NVIDIA's reader: pip install ncu-report, or"
            " export it with ncu --import FILE --csv --page raw"
        )
    try:
        with tempfile.TemporaryDirectory(prefix="gpuwhy-") as folder:
            # The reader wants a file with the right ending, and this may have been a pipe.
            copy = Path(folder, "report" + suffix)
            copy.write_bytes(content)
            answer = _ask(copy, (decimal, list(variants)))
    except subprocess.TimeoutExpired:
        answer = f"{reports.UNREADABLE} in {MAX_SECONDS} s, the limit"
    except (OSError, msgspec.ValidationError) as error:
        answer = f"{reports.UNREADABLE}: {error}"
    if isinstance(answer, str):
        raise Unusable(answer)
    return answer
