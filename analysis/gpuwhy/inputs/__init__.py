"""Reading a file as a profile, whatever wrote it. A file is known by its content."""

import gc
from collections.abc import Sequence
from contextlib import ExitStack
from os import PathLike
from pathlib import Path

from gpuwhy.errors import GpuwhyError
from gpuwhy.inputs import exports, reports, subprocess_reader
from gpuwhy.inputs.assemble import assemble
from gpuwhy.inputs.launches import Export, Unusable
from gpuwhy.profile.cases import Variant
from gpuwhy.profile.format import Profile
from gpuwhy.profile.io import decode, read_bytes


def _parse(path: Path, content: bytes) -> Export | Profile:
    if content.startswith(b"PK\x03\x04"):
        raise Unusable("is a workbook or a zip archive: save the export in it as CSV")
    if not exports.is_json(content):
        return exports.read(content)
    try:
        return decode(content, path)
    except GpuwhyError as error:  # A program's own output may be JSON, with an export after it.
        try:
            return exports.read(content)
        except (exports.Unknown, exports.TooLong):
            raise error from None


def read(
    path: str | PathLike[str], decimal: str | None = None, variants: Sequence[Variant] = ()
) -> Profile:
    """`decimal` is "point" or "comma", for an export whose numbers could be read either way.
    Launches inside an NVTX range that is named after one of `variants` are given to it."""
    try:
        with ExitStack() as cleanup:
            if gc.isenabled():  # It would walk through all of a large file's launches many times.
                gc.disable()
                cleanup.callback(gc.enable)
            content = read_bytes(Path(path))
            if reports.is_report(content):
                return subprocess_reader.read(content, decimal, variants)
            parsed = _parse(Path(path), content)
            return parsed if isinstance(parsed, Profile) else assemble(parsed, decimal, variants)
    except Unusable as error:
        raise GpuwhyError(f"{path} {error}") from None
