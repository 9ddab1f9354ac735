"""The work that a kernel gives the tensor cores, and how long they need for it."""

from collections import defaultdict

from gpuwhy.hardware.ceilings import CardCeilings
from gpuwhy.hardware.tensor_cores import UNITS, Instruction, Type, Unit
from gpuwhy.model.code import KernelCode, Op

_TYPES: dict[str, Type] = {"D": "fp64", "H": "f16", "Q": "fp8", "I": "int8", "O": "fp4"}
# Filling a product's pipeline and writing its last tile.
_RAMP_SECONDS = 3e-6
# With their fastest instruction, the tensor cores draw too much power for the card to hold the
# clock at which their peak is quoted.
_SUSTAINED = 0.85


def unit_of(op: Op) -> Unit | None:
    """None for other instructions, and for products of single bits."""
    type = _TYPES.get(op.opcode.removeprefix("UTC")[0]) if op.pipe == "tensor" else None
    if type is None:
        return None
    instruction: Instruction = "wgmma" if op.opcode.endswith("GMMA") else "mma"
    if op.opcode.startswith("UTC"):
        instruction = "tcgen05"
    return Unit(instruction, "tf32" if "TF32" in op.modifiers else type)


def flops_by_unit(code: KernelCode) -> dict[Unit, float]:
    totals: dict[Unit, float] = defaultdict(float)
    for op in code.ran:
        if op.flops and (unit := unit_of(op)):
            totals[unit] += op.total_flops
    return totals


def best_unit(type: Type, ceilings: CardCeilings) -> Unit | None:
    """The card's fastest instruction for a type, if it has tensor cores for that."""
    own = [unit for unit in UNITS if unit.type == type and unit.ceiling in ceilings]
    return max(own, key=lambda unit: getattr(ceilings, unit.ceiling), default=None)


def tensor_seconds(code: KernelCode, ceilings: CardCeilings) -> float:
    """The time of its products at their instructions' ceilings."""
    return sum(
        flops / getattr(ceilings, unit.ceiling)
        for unit, flops in flops_by_unit(code).items()
        if unit.ceiling in ceilings
    )


def tuned_seconds(flops: float, unit: Unit, ceilings: CardCeilings) -> float:
    """The tensor cores' time for a product that is written as well as a library's."""
    is_quoted = not ceilings.is_measured(unit.ceiling) and unit.instruction != "mma"
    rate: float = getattr(ceilings, unit.ceiling) * (_SUSTAINED if is_quoted else 1)
    return flops / rate + _RAMP_SECONDS
