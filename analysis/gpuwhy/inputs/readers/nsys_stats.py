"""The text or CSV that `nsys stats` prints."""

import re

from gpuwhy.inputs.reader import Declined, InputFile, Match, Options, Reader
from gpuwhy.profile.format import Profile

#: A heading of its summaries or of its traces.
_MARK = re.compile(rb"(?i)total.time|corr.?id|api dur|durchild")


def match(_: InputFile) -> Match:
    """Any amount of the profiled program's own output can come before the first table."""
    return Match.POSSIBLE


def read(file: InputFile, options: Options) -> Profile:
    if not _MARK.search(file.content.replace(b"\0", b"")):  # UTF-16 pads letters with zeros.
        raise Declined
    from gpuwhy.inputs.nsys import stats  # NumPy is slow to import.

    return stats.read(file, options)


READER = Reader("an export of Nsight Systems", match, read)
