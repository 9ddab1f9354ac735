"""A profile that gpuwhy saved."""

from gpuwhy.errors import GpuwhyError
from gpuwhy.files import open_text
from gpuwhy.inputs.reader import Declined, InputFile, Match, Options, Reader
from gpuwhy.profile.format import Profile
from gpuwhy.profile.io import decode


def match(file: InputFile) -> Match:
    """Any JSON object. An empty file matches too, so that `decode` can say that it is empty."""
    return Match.LIKELY if open_text(file.start).read().lstrip()[:1] in ("{", "") else Match.NO


def read(file: InputFile, _: Options) -> Profile:
    content = file.content
    try:
        return decode(content, file.path)
    except GpuwhyError as error:  # A program's own output may be JSON, with an export after it.
        raise Declined(error) from None


READER = Reader("a gpuwhy profile", match, read)
