"""Saving the profile of a command that measures."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from gpuwhy.cli.console import say
from gpuwhy.cli.outputs import STDOUT, Outputs, check_destinations
from gpuwhy.cli.overwrites import files_of, require_replaceable
from gpuwhy.errors import GpuwhyError
from gpuwhy.file_kinds import Kind
from gpuwhy.profile import io
from gpuwhy.profile.format import Profile


def _tagged(path: Path, tag: str) -> Path:
    stem, dot, suffixes = path.name.partition(".")
    return path.with_name(f"{stem}.{tag}{dot}{suffixes}")


def for_rank(name: str, rank: int | None) -> str:
    """`run.json.gz` becomes `run.rank3.json.gz`."""
    if rank is None or name == STDOUT or Path(name).is_char_device():
        return name
    return str(_tagged(Path(name), f"rank{rank}"))


def check_outputs(
    profile_path: str,
    outputs: Outputs,
    command: Sequence[str] = (),
    inputs: Sequence[Path] = (),
    ncu_report: Path | None = None,
) -> None:
    """`command` is the program that is to be run, with its arguments."""
    if profile_path == STDOUT:
        raise GpuwhyError("the profile needs a file: use --json - for a result on stdout")
    kept = None if ncu_report is None else str(ncu_report)
    kinds = {profile_path: Kind.PROFILE} | ({kept: Kind.NCU_REPORT} if kept else {})
    destinations = [profile_path, kept, *outputs.destinations]
    check_destinations(destinations, [*inputs, *files_of(command, destinations)], kinds)


def write(profile: Profile, path: Path, no_source: bool) -> None:
    io.save(io.without_source(profile) if no_source else profile, path)


def _rescue(profile: Profile, name: str, no_source: bool) -> str:
    """Saves to a temporary folder, as when the disk has filled. Returns text for the error."""
    try:
        path = Path(tempfile.mkdtemp(prefix="gpuwhy-kept-"), name)
        write(profile, path, no_source)
    except (OSError, GpuwhyError):
        return ""
    return f"; the profile was saved as {path}"


def save(profile: Profile, name: str, no_source: bool) -> Path:
    """A run that was cut short never replaces an earlier profile."""
    path = Path(name)
    if not profile.complete and path.is_file() and path.stat().st_size:
        path = _tagged(path, "incomplete")
    try:
        require_replaceable(path, Kind.PROFILE)  # The run may have made the file.
        write(profile, path, no_source)
    except GpuwhyError as error:
        raise GpuwhyError(f"{error}{_rescue(profile, path.name, no_source)}") from None
    say(f"saved the profile as {path}")
    return path
