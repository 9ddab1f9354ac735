"""The SQLite export of Nsight Systems."""

from gpuwhy.inputs.reader import InputFile, Match, Options, Reader
from gpuwhy.profile.format import Profile


def match(file: InputFile) -> Match:
    return Match.CERTAIN if file.start.startswith(b"SQLite format 3\0") else Match.NO


def read(file: InputFile, options: Options) -> Profile:
    from gpuwhy.inputs.nsys import export  # NumPy is slow to import.

    return export.read(file, options)


READER = Reader("an export of Nsight Systems", match, read)
