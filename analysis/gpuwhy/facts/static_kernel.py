"""What can be known of a kernel that has no launch: no shape, no parameters and no time."""

from functools import cached_property
from itertools import pairwise

import msgspec

from gpuwhy import _sass
from gpuwhy.facts import curand
from gpuwhy.hardware.architectures import architecture
from gpuwhy.model.code import THREAD_AXES, FirstAddresses, KernelCode, Op
from gpuwhy.model.emulation import Uncertainty, emulate
from gpuwhy.model.occupancy import Occupancy, occupancy
from gpuwhy.profile.binary import CompiledKernel
from gpuwhy.profile.format import Card, Code
from gpuwhy.profile.types import Dim, Launch

_THREADS = 256
_BLOCK_SIZES = (256, 128, 512, 64, 1024, 32)
# The code is emulated with every parameter set to each of these values. Whatever differs between
# the two results depends on the parameters.
_PLACEHOLDERS = (4096, 6144)
# A stride is taken from this many lanes, so that it holds in narrow blocks too.
_LANES = 8
_NEARBY_BYTES = 512
_POINTER_BYTES = 8
# Each pointer parameter is moved by this times its offset, so that the buffers seldom overlap.
_POINTER_SPACING = 1009 * 16


class StaticKernel:
    """The facts of a kernel in a binary, from its machine code alone."""

    def __init__(self, kernel: CompiledKernel, code: Code) -> None:
        self._kernel, self._code, self._architecture = kernel, code, kernel.architecture
        self.registers = kernel.launch.registers
        self.may_take_pointers = any(
            size >= _POINTER_BYTES for size in kernel.parameter_sizes.values()
        )
        self.fp32_to_fp64_ratio = architecture(kernel.architecture).fp32_to_fp64_ratio
        #: The code, without counts.
        self.code = KernelCode(code, {}, None)
        rows, layers = (
            any(mask & axis for mask in self.code.dependences) for axis in THREAD_AXES[1:]
        )
        threads = min(kernel.max_threads or _THREADS, _THREADS)
        y, z = (2 if used and threads >= 128 else 1 for used in (rows, layers))
        self._block: Dim = (32, y, z) if y * z > 1 else (threads, 1, 1)

    def _launch(self, placeholder: int | None, spacing: int = 0) -> _sass.Launch:
        values = {
            offset + word: 0 if (size, word) == (_POINTER_BYTES, 4) else placeholder
            for offset, size in self._kernel.parameter_sizes.items()
            for word in range(0, size, 4)
            if placeholder
        }
        for offset, size in self._kernel.parameter_sizes.items() if spacing else ():
            for word in range(offset, offset + size - _POINTER_BYTES + 1, _POINTER_BYTES):
                values[word] += spacing * word
        return _sass.Launch(
            self._architecture, (1, 1, 1), self._block, values, {}, self._code.literals
        )

    def _emulated(self, placeholder: int | None) -> KernelCode | None:
        emulated = emulate(self._code, self._launch(placeholder))
        return emulated.code if emulated else None

    @cached_property
    def ordinary(self) -> KernelCode | None:
        """The code emulated with unknown parameters, so that all paths run except those for special
        values. None if it cannot be emulated."""
        return self._emulated(None)

    @cached_property
    def large(self) -> KernelCode | None:
        """The code emulated for one block of a large problem."""
        return self._emulated(_PLACEHOLDERS[0])

    @cached_property
    def _addresses(self) -> list[FirstAddresses]:
        codes = (KernelCode(self._code, {}, self._launch(value)) for value in _PLACEHOLDERS)
        return [code.first_addresses() for code in codes]

    @cached_property
    def generator_states(self) -> set[int]:
        """The indices of the accesses to cuRAND's states, where each thread has its own."""
        launch = self._launch(_PLACEHOLDERS[0], _POINTER_SPACING)
        by_stride: dict[int, dict[Op, int]] = {}
        for index, used in KernelCode(self._code, {}, launch).first_addresses().items():
            op = self.code.ops[index]
            if op.space in ("global", "generic") and (stride := _stride(used)):
                by_stride.setdefault(stride, {})[op] = used[0][0]
        return curand.state_accesses(self.code, by_stride)

    @property
    def only_seeds_generators(self) -> bool:
        """Whether all that it writes to global memory is the result of `curand_init`."""
        emulated = emulate(self._code, self._launch(_PLACEHOLDERS[0], _POINTER_SPACING))
        if emulated is None:
            return False
        writes = [op for op in emulated.code.ran if op.is_global and op.access != "load"]
        if any(
            emulated.is_uncertain(op, Uncertainty.ADDRESS) or op.index not in emulated.extents
            for op in writes
        ):
            return False
        stores = {self.code.ops[op.index]: emulated.extents[op.index].first for op in writes}
        return curand.are_all_seeding(self.code, stores)

    def plain_stride(self, op: Op) -> tuple[int, bool] | None:
        """The bytes between neighbouring lanes' addresses in `large`, and whether that is fixed.

        A stride that is set at run time might be one element. It is returned only where another
        index already steps by elements: threadIdx.y or z, or a loop's counter.
        """
        used, otherwise = (addresses.get(op.index, {}) for addresses in self._addresses)
        stride = _stride(used)
        if not stride:
            return None
        if stride == _stride(otherwise):
            return stride, True
        fixed = self._other_steps(used) & self._other_steps(otherwise)
        return (
            (stride, False)
            if any(0 < step < min(stride, _NEARBY_BYTES) for step in fixed)
            else None
        )

    def _other_steps(self, used: dict[int, list[int]]) -> set[int]:
        """How far the first thread's address moves in one iteration, along y and along z."""
        x, y, _ = self._block
        start, *later = used.get(0, [0])
        later += [used[thread][0] for thread in (x, x * y) if thread in used]
        return {abs(address - start) for address in later}

    @property
    def best_occupancy(self) -> Occupancy | None:
        """Of the best block size that it allows, with no dynamic shared memory."""
        kernel, (major, minor) = self._kernel, divmod(self._architecture, 10)
        fields = {"name": "", "major": major, "minor": minor, "sms": 1, "l2_bytes": 1}
        try:
            card = msgspec.convert(fields | architecture(self._architecture).card_limits(), Card)
        except msgspec.ValidationError:
            return None
        max_threads = kernel.max_threads
        sizes = (
            [max_threads]
            if max_threads
            else [n for n in _BLOCK_SIZES if n * self.registers <= card.registers_per_sm]
        )
        launches = (
            Launch((1, 1, 1), (n, 1, 1), self.registers, kernel.launch.shared) for n in sizes
        )
        return max(
            (occupancy(launch, card) for launch in launches),
            key=lambda o: o.theoretical,
            default=None,
        )


def _stride(used: dict[int, list[int]]) -> int | None:
    if any(lane not in used for lane in range(_LANES)):
        return None
    steps = {used[b][0] - used[a][0] for a, b in pairwise(range(_LANES))}
    return abs(steps.pop()) if len(steps) == 1 else None
