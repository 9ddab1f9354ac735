"""What a compiled file holds. It is read afresh, and never saved."""

from dataclasses import dataclass
from typing import Literal

from gpuwhy.profile.format import Code

#: Why code that was asked for was not checked.
Reason = Literal[
    "ptx-only", "other-architecture", "too-old", "opaque", "not-disassembled", "too-long",
    "not-followed",
]  # fmt: skip


@dataclass(frozen=True)
class CompiledKernel:
    name: str
    #: As in sm_90.
    architecture: int
    code: Code
    registers: int
    #: Bytes: of static shared memory a block, and of stack a thread.
    shared: int
    stack: int
    #: Its launch bounds' limit on a block.
    max_threads: int | None
    #: Offset -> size.
    parameters: dict[int, int]
    #: The header library that it comes from.
    library: str | None


@dataclass(frozen=True)
class Binary:
    name: str
    #: All that it has machine code for, whether or not that was read.
    architectures: list[int]
    kernels: list[CompiledKernel]
    #: The names of the kernels that were asked for, and not read.
    left_out: dict[Reason, list[str]]
    #: The modules whose kernels cannot even be listed.
    opaque_modules: int
