"""Reads a file as a profile, with whichever module in `readers/` recognises its content."""

import gc
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from os import PathLike
from pathlib import Path

from gpuwhy.discovery import modules_in
from gpuwhy.errors import GpuwhyError
from gpuwhy.inputs import readers
from gpuwhy.inputs.reader import Declined, InputFile, Options, Reader, Unusable
from gpuwhy.profile.cases import Variant
from gpuwhy.profile.format import Profile


def _read(file: InputFile, options: Options) -> Profile:
    known: list[Reader] = [module.READER for module in modules_in(readers.__name__)]
    matches = [(match, reader) for reader in known if (match := reader.match(file))]
    reason = None
    for _, reader in sorted(matches, key=lambda pair: -pair[0]):
        try:
            return reader.read(file, options)
        except Declined as declined:
            reason = reason or declined.reason
    formats = dict.fromkeys(reader.format for reader in known)
    raise reason or Unusable(f"is not {', nor '.join(formats)}")


def read(
    path: str | PathLike[str],
    decimal: str | None = None,
    variants: Sequence[Variant] = (),
    card: str | None = None,
    on_progress: Callable[[float], None] = lambda _: None,
) -> Profile:
    """Raises GpuwhyError if no reader can use the file. `Options` explains the other arguments."""
    try:
        with ExitStack() as cleanup:
            if gc.isenabled():  # It would walk through all of a large file's launches many times.
                gc.disable()
                cleanup.callback(gc.enable)
            return _read(InputFile(Path(path)), Options(decimal, variants, card, on_progress))
    except Unusable as error:
        raise GpuwhyError(f"{path} {error}") from None
