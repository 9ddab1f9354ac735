"""The tensor cores' instructions and types, and the rate of each on a card."""

from typing import Literal, NamedTuple

from gpuwhy.hardware.architectures import architecture_of
from gpuwhy.profile.format import Card

#: mma.sync, which WMMA also compiles to; Hopper's wgmma; and Blackwell's tcgen05.mma.
Instruction = Literal["mma", "wgmma", "tcgen05"]
#: bf16 runs at the rate of FP16.
Type = Literal["fp64", "tf32", "f16", "fp8", "int8", "fp4"]

INSTRUCTION_NAMES: dict[Instruction, str] = {
    "mma": "mma.sync",
    "wgmma": "wgmma",
    "tcgen05": "tcgen05",
}
TYPE_NAMES: dict[Type, str] = {
    "fp64": "FP64",
    "tf32": "TF32",
    "f16": "FP16 or bf16",
    "fp8": "FP8",
    "int8": "int8",
    "fp4": "FP4",
}
ELEMENT_BYTES: dict[Type, float] = {"fp64": 8, "tf32": 4, "f16": 2, "fp8": 1, "int8": 1, "fp4": 0.5}

# The first architecture that has each type.
_SINCE: dict[Type, int] = {"f16": 70, "int8": 72, "tf32": 80, "fp8": 89, "fp4": 100}
# Where a card has a newer instruction, mma.sync reaches this many FP16 FLOPs a cycle in each
# multiprocessor. It was measured on the H100.
_MMA_BESIDE_NEWER = 2400


class Unit(NamedTuple):
    instruction: Instruction
    type: Type

    @property
    def ceiling(self) -> str:
        return f"{self.instruction}_{self.type}"

    @property
    def label(self) -> str:
        """Short enough for a plot's legend."""
        return f"{TYPE_NAMES[self.type].split()[0]} {INSTRUCTION_NAMES[self.instruction]}"

    def __str__(self) -> str:
        return f"{TYPE_NAMES[self.type]} by {INSTRUCTION_NAMES[self.instruction]}"


UNITS = [Unit(instruction, type) for instruction in INSTRUCTION_NAMES for type in TYPE_NAMES]


def tensor_peaks(card: Card, clock: float) -> dict[str, float]:
    """Ceiling name -> its peak at `clock`, for dense products that are summed in FP32."""
    row, cycles = architecture_of(card), card.sms * clock
    if not row.tensor_flops_a_cycle or "GTX" in card.name:
        return {}
    f16 = {row.tensor_instruction: row.tensor_flops_a_cycle}
    f16.setdefault("mma", _MMA_BESIDE_NEWER)
    # GeForce cards sum in FP32 at half of the rate.
    kept = 0.5 if "GeForce" in card.name else 1
    peaks = {
        f"{instruction}_{type}": cycles
        * rate
        * 2
        / ELEMENT_BYTES[type]
        * (1 if type == "int8" else kept)
        for instruction, rate in f16.items()
        for type, since in _SINCE.items()
        if card.architecture >= since
        and (instruction == row.tensor_instruction or type not in ("fp8", "fp4"))
    }
    return peaks | (
        {"mma_fp64": cycles * row.fp64_tensor_flops_a_cycle}
        if row.fp64_tensor_flops_a_cycle
        else {}
    )
