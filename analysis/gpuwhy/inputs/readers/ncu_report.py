"""Nsight Compute's own report: a .ncu-rep, or a .ncu-repz, which is compressed with Zstandard."""

from gpuwhy.inputs.reader import InputFile, Match, Options, Reader
from gpuwhy.profile.format import Profile

_SUFFIX_BY_MAGIC = {b"NVR\0": ".ncu-rep", b"\x28\xb5\x2f\xfd": ".ncu-repz"}


def match(file: InputFile) -> Match:
    return Match.CERTAIN if file.start[:4] in _SUFFIX_BY_MAGIC else Match.NO


def read(file: InputFile, options: Options) -> Profile:
    from gpuwhy.inputs.ncu import subprocess_reader

    suffix = _SUFFIX_BY_MAGIC[file.start[:4]]
    return subprocess_reader.read(file.content, suffix, options.decimal, options.variants)


READER = Reader("an export of Nsight Compute", match, read)
