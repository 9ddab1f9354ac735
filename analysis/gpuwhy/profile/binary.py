"""The profile of a compiled file. It is read afresh each time, and never saved."""

from typing import Literal

from gpuwhy.profile.format import Kernel, Profile

#: Why code that was asked for was not checked.
Reason = Literal[
    "ptx-only", "other-architecture", "too-old", "opaque", "not-disassembled", "too-long",
    "not-followed",
]  # fmt: skip


class CompiledKernel(Kernel, kw_only=True):
    """A kernel that was never launched. Its `launch` has its registers and memory, and no shape."""

    #: As in sm_90.
    architecture: int
    #: Its launch bounds' limit on a block.
    max_threads: int | None
    #: Offset -> size.
    parameter_sizes: dict[int, int]


class BinaryProfile(Profile, kw_only=True):
    name: str
    #: All that it has machine code for, whether or not that was read.
    architectures: list[int]
    #: The names of the kernels that were asked for, and not read.
    left_out: dict[Reason, list[str]]
    #: The modules whose kernels cannot even be listed.
    opaque_modules: int

    @property
    def compiled(self) -> list[CompiledKernel]:
        return [kernel for kernel in self.kernels if isinstance(kernel, CompiledKernel)]
