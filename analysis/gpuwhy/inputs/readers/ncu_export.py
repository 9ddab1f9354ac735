"""The text or CSV that Nsight Compute prints or exports."""

from gpuwhy.inputs.reader import InputFile, Match, Options, Reader, Unusable
from gpuwhy.profile.format import Profile


def match(_: InputFile) -> Match:
    """Any amount of the profiled program's own output can come before the first table."""
    return Match.POSSIBLE


def read(file: InputFile, options: Options) -> Profile:
    from gpuwhy.inputs.ncu import exports
    from gpuwhy.inputs.ncu.assemble import assemble

    if file.content.startswith(b"PK\x03\x04"):
        raise Unusable("is a workbook or a zip archive: save the export in it as CSV")
    # A log that was truncated while the program still wrote to it begins with a run of zeros.
    content = file.content.lstrip(b"\0") if file.start.startswith(b"\0\0") else file.content
    return assemble(exports.read(content), options.decimal, options.variants)


READER = Reader("an export of Nsight Compute", match, read)
