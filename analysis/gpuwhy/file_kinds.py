"""What an existing file holds, as far as that decides whether an output may replace it.

It imports none of the readers, as `gpuwhy doctor` must work without the compiled parts.
"""

import re
import zlib
from enum import Enum
from pathlib import Path

# A tool that sorts a profile's keys puts its machine code before its format.
MAX_BYTES_READ = 16 * 2**20
_GZIP = 16 + zlib.MAX_WBITS


class Kind(Enum):
    """A kind of file. Each value is its description in messages."""

    PROFILE = "a saved profile"
    NCU_REPORT = "an Nsight Compute report"
    NCU_EXPORT = "an Nsight Compute export"
    TRACE = "another profiler's trace"
    PROGRAM = "a program or compiled code"
    SOURCE = "source code"
    BINARY = "a binary file"
    OUTPUT = "an earlier output of gpuwhy"
    OTHER = "an ordinary file"


# The first that matches the file's start decides.
_STARTS = {
    Kind.NCU_REPORT: rb"NVR\0",
    Kind.TRACE: rb"SQLite format 3\0|NVIDIA Tegra Profiler Report",
    Kind.PROGRAM: rb"\x7fELF|!<arch>|!<thin>|\x50\xed\x55\xba|#!",
    Kind.OUTPUT: (
        rb'\{\s*"schema_version"|\{"traceEvents":\[\{"ph":"M","pid":1,"name":"process_name"'
        rb"|(?s:<!doctype html>.{0,4000}gpuwhy</title>)|### gpuwhy: |.{0,3}kind,name,kernel_id,"
    ),
}
# The first that is found anywhere in it decides.
_MARKS = (
    (Kind.PROFILE, rb'"format"\s*:\s*"gpuwhy-profile"'),
    (Kind.TRACE, rb'"(traceEvents|deviceProperties)"\s*:'),
    (Kind.TRACE, rb"Total Time\b.{0,30}\bInstances|Duration\b.{0,30}\bCorrId"),
    (Kind.NCU_EXPORT, rb"==PROF== "),
    (Kind.NCU_EXPORT, rb'Metric (Name|Unit)"?[,;|\s]+"?Metric (Unit|Value)'),
    (Kind.NCU_EXPORT, rb", Context \d+, Stream \d"),
    *(
        (Kind.NCU_EXPORT, title + rb' Name"?([,;|\t]|\r?\n)')
        for title in (b"Kernel", b"Function", b"Demangled")
    ),
)
_CONTROL_BYTE = re.compile(rb"[\x01-\x06\x0e-\x1a\x1c-\x1f]")
_SOURCE_NAME = re.compile(
    r"(?i).*\.(cuh?|ptx|c|cc|cpp|cxx|h|hh|hpp|hxx|py|pyx|ipynb|sh|jl|rs|go|f|f90|cuf|cmake)"
    r"|Makefile|CMakeLists\.txt"
)
_OUTPUT_NAME = re.compile(r"(?i).*\.(json|json\.gz|html|csv|md|svg|png)")


def _content(path: Path, size: int) -> bytes:
    with path.open("rb") as file:
        content = file.read(size)
    try:  # Unlike the gzip module, this gives what there is of a file that is cut off.
        return zlib.decompressobj(_GZIP).decompress(content, size)
    except zlib.error:
        return content


def kind_of(path: Path, size: int = MAX_BYTES_READ) -> Kind:
    """A regular file's kind, by its first `size` bytes. Raises OSError if it cannot be read."""
    content, name = _content(path, size), path.resolve().name
    for kind, start in _STARTS.items():
        if re.match(start, content):
            return kind
    if not content.strip():
        return Kind.OTHER
    if _SOURCE_NAME.fullmatch(name):
        return Kind.SOURCE
    if name.endswith(".ncu-repz"):
        return Kind.NCU_REPORT
    letters = content.replace(b"\0", b"")  # The marks are ASCII, which UTF-16 pads with zeros.
    for kind, mark in _MARKS:
        if re.search(mark, letters):
            return kind
    is_binary = _CONTROL_BYTE.search(letters) and not _OUTPUT_NAME.fullmatch(name)
    return Kind.BINARY if is_binary else Kind.OTHER
