"""The images in a fatbin: one module's code, as cubins and PTX for several architectures.

NVIDIA does not document the layout. The common entries are unpacked here, because a library holds
up to tens of thousands of fatbins. A fatbin with any other entry is left to cuobjdump.
"""

import re
import struct
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import lz4.block  # type: ignore[import-untyped]
import zstandard

from gpuwhy.record import native

#: A fatbin's magic number, version and header size. The size of its entries follows.
MAGIC = bytes.fromhex("50ed55ba01001000")
#: Enough of a fatbin for `size_of`: its header, and the start of its first entry.
HEAD_BYTES = 24
MAX_IMAGE_BYTES = 2**31 - 1

_HEADER_BYTES = 16
# Kind, header size, padded size, compressed size, architecture, flags and unpacked size.
_ENTRY = struct.Struct("<H2xIQI8xI8xQ8xQ")
_ENTRY_VERSION = b"\x01\x01"
_PTX, _CUBIN, _LTO_IR = 1, 2, 8
_LZ4, _ZSTD = 0x2000, 0x8000
_OTHER_COMPRESSION = 0x5000


@dataclass(frozen=True)
class Image:
    #: An opaque image is code whose kernels cannot even be listed, such as LTO IR.
    kind: Literal["cubin", "ptx", "opaque"]
    content: bytes = b""


@dataclass(frozen=True)
class _Entry:
    kind: int
    architecture: int
    flags: int
    payload: memoryview
    unpacked_size: int


def size_of(head: bytes, room: int) -> int | None:
    """The size of the fatbin that begins with `head`, `room` bytes before the end of its file.

    None if this is host code that merely contains the magic number. Raises ValueError if the fatbin
    is truncated.
    """
    size = _HEADER_BYTES + int.from_bytes(head[len(MAGIC) : _HEADER_BYTES], "little")
    if size <= room:
        return size
    if room < HEAD_BYTES or head[_HEADER_BYTES + 2 :].startswith(_ENTRY_VERSION):
        raise ValueError("a fatbin is cut off")
    return None


def _entries(fatbin: bytes) -> Iterator[_Entry]:
    at = _HEADER_BYTES
    while at < len(fatbin):
        if at + _ENTRY.size > len(fatbin):
            raise ValueError("an entry's header is cut off")
        kind, header, size, packed, architecture, flags, unpacked = _ENTRY.unpack_from(fatbin, at)
        start, at = at + header, at + header + size
        if header < _ENTRY.size or at > len(fatbin) or unpacked > MAX_IMAGE_BYTES:
            raise ValueError("an entry's sizes are impossible")
        payload = memoryview(fatbin)[start:at]
        yield _Entry(kind, architecture, flags, payload[: packed or size], unpacked)


def _unpacked(entry: _Entry) -> bytes:
    try:
        if entry.flags & _ZSTD:
            reader = zstandard.ZstdDecompressor().stream_reader(entry.payload)
            content = reader.read(entry.unpacked_size)
        elif entry.flags & _LZ4:
            content = lz4.block.decompress(entry.payload, uncompressed_size=entry.unpacked_size)
        else:
            return bytes(entry.payload)
    except (zstandard.ZstdError, lz4.block.LZ4BlockError) as error:
        raise ValueError(error) from None
    if len(content) != entry.unpacked_size:
        raise ValueError("an entry is shorter than it says")
    return content


def _through_cuobjdump(fatbin: bytes, folder: Path) -> Iterator[Image]:
    """Extracts images with cuobjdump, for entries that are not unpacked here, such as those of
    `nvcc --concat`."""

    def architecture(file: Path) -> int:
        named = re.search(r"\.sm_(\d+)\w?\.cubin$", file.name)
        return int(named[1]) if named else 0

    tool = native.tool("cuobjdump")
    with tempfile.TemporaryDirectory(dir=folder) as name:
        Path(name, "module.fatbin").write_bytes(fatbin)
        command = [tool or "", "-xelf", "all", "-xptx", "all", "module.fatbin"]
        failed = not tool or subprocess.run(command, capture_output=True, cwd=name).returncode != 0
        cubins = sorted(Path(name).glob("*.cubin"), key=architecture, reverse=True)
        if failed or not cubins:
            yield Image("opaque")
        yield from (Image("cubin", file.read_bytes()) for file in cubins)
        yield from (Image("ptx", file.read_bytes()) for file in Path(name).glob("*.ptx"))


def images(fatbin: bytes, folder: Path) -> Iterator[Image]:
    """Yields a fatbin's images, with the cubins from the newest architecture to the oldest.

    `folder` is for temporary files. Raises ValueError for a damaged fatbin.
    """
    entries = sorted(_entries(fatbin), key=lambda entry: -entry.architecture)
    if any(e.kind not in (_PTX, _CUBIN, _LTO_IR) or e.flags & _OTHER_COMPRESSION for e in entries):
        yield from _through_cuobjdump(fatbin, folder)
        return
    # Any one cubin or PTX names the kernels that the other entries hold.
    is_listed = not entries
    for entry in entries:
        if entry.kind == _CUBIN:
            is_listed = True
            yield Image("cubin", _unpacked(entry))
        # PTX may be obfuscated.
        elif entry.kind == _PTX and b".target" in (content := _unpacked(entry)):
            is_listed = True
            yield Image("ptx", content)
    if not is_listed:
        yield Image("opaque")
