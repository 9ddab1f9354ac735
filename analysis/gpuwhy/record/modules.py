"""Finds the modules in an executable, library, archive, object, fatbin or cubin.

A module is what the driver loads as one piece: the device code of one source file, or of one device
link. Each has its own set of architectures, and its own static kernels.
"""

import os
import re
import struct
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from gpuwhy.errors import GpuwhyError
from gpuwhy.record import fatbin
from gpuwhy.record.fatbin import Image

_ELF, _ARCHIVE, _THIN_ARCHIVE = b"\x7fELF", b"!<arch>\n", b"!<thin>\n"
_CUDA_MACHINE = 190
_MEMBER_HEADER_BYTES = 60
_CHUNK_BYTES = 2**22
# FATBINC_MAGIC and FATBINC_LINK_VERSION, from the toolkit's fatbinary_section.h.
_DEVICE_LINK = struct.pack("<II", 0x466243B1, 2)


def _read(file: BinaryIO, start: int, size: int) -> bytes:
    file.seek(start)
    return file.read(size)


def _is_cubin(head: bytes) -> bool:
    return head.startswith(_ELF) and int.from_bytes(head[18:20], "little") == _CUDA_MACHINE


def _members(file: BinaryIO, size: int) -> Iterator[range]:
    """The range of bytes that each member of an archive occupies."""
    at = len(_ARCHIVE)
    while at < size:
        start = at + _MEMBER_HEADER_BYTES
        end = start + int(_read(file, at, _MEMBER_HEADER_BYTES)[48:58])
        if not start <= end <= size:
            raise ValueError("a member is cut off")
        yield range(start, end)
        at = end + end % 2


def _inputs_of_device_link(file: BinaryIO) -> range:
    """The range of bytes to skip in a program built with -rdc, which also keeps its code from
    before the device link. That code never runs."""
    try:
        elf = ELFFile(file)
        if elf["e_type"] == "ET_REL":
            elf.get_section(elf.num_sections() - 1)  # Fails if the file is cut off.
            return range(0)
        inputs, wrappers = map(elf.get_section_by_name, ("__nv_relfatbin", ".nvFatBinSegment"))
        if inputs is None or wrappers is None or _DEVICE_LINK not in wrappers.data():
            return range(0)
    except (ELFError, OSError, OverflowError) as error:  # The last two from a wild offset.
        raise ValueError(error) from None
    return range(inputs["sh_offset"], inputs["sh_offset"] + inputs["sh_size"])


def _fatbins(file: BinaryIO, within: range, reached: Callable[[int], None]) -> Iterator[range]:
    """The range of each fatbin. Every byte is searched, as libraries also keep fatbins among their
    ordinary data."""
    end = 0
    for chunk in within[::_CHUNK_BYTES]:
        reached(max(chunk, end))
        if end >= chunk + _CHUNK_BYTES:
            continue
        length = min(_CHUNK_BYTES + len(fatbin.MAGIC) - 1, within.stop - chunk)
        content = _read(file, chunk, length)
        at = max(end - chunk, 0)
        while (found := content.find(fatbin.MAGIC, at)) >= 0:
            start, at = chunk + found, found + 1
            if size := fatbin.size_of(_read(file, start, fatbin.HEAD_BYTES), within.stop - start):
                end, at = start + size, found + size
                reached(start)
                yield range(start, end)


def _open(path: Path) -> BinaryIO:
    try:
        if path.exists() and not path.is_file():
            raise GpuwhyError(f"{path} is not a regular file")
        return path.open("rb")
    except OSError as error:
        raise GpuwhyError(f"cannot read {path}: {error.strerror}") from None


def _why_not_a_binary(head: bytes) -> str:
    if head.startswith(_THIN_ARCHIVE):
        return "is a thin archive, which only names its objects: inspect those"
    return "is not an executable, library, object or cubin" if head else "is empty"


def modules(
    path: Path, folder: Path, progress: Callable[[int, int], None]
) -> Iterator[Iterator[Image]]:
    """The images of each module. `progress` is told how many of the file's bytes are done.

    `folder` is for temporary files. Raises ValueError for a file that is cut off or damaged.
    """
    with _open(path) as file:
        head, size = file.read(4096), os.fstat(file.fileno()).st_size
        if not head.startswith((_ELF, _ARCHIVE, fatbin.MAGIC)):
            if not re.search(rb"^\.target\s+sm_", head, re.MULTILINE):
                raise GpuwhyError(f"{path} {_why_not_a_binary(head)}")
            yield iter([Image("ptx", _read(file, 0, size))])
            return
        is_host_elf = head.startswith(_ELF) and not _is_cubin(head)
        unused = _inputs_of_device_link(file) if is_host_elf else range(0)
        for part in _members(file, size) if head.startswith(_ARCHIVE) else [range(size)]:
            if _is_cubin(_read(file, part.start, 20)):
                yield iter([Image("cubin", _read(file, part.start, len(part)))])
                continue
            for span in _fatbins(file, part, lambda done: progress(done, size)):
                if span.start not in unused:
                    yield fatbin.images(_read(file, span.start, len(span)), folder)
