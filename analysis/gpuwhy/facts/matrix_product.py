"""Recognises a matrix product that runs on the ordinary lanes."""

from gpuwhy.model.code import KernelCode, Op, executions
from gpuwhy.profile.format import Card

_MULTIPLY_ADDS = ("FFMA", "FFMA2", "HFMA2", "DFMA")
# Instructions that only move a value or change its format.
_COPIES = ("MOV", "PRMT", "SHF", "LOP3", "IMAD", "F2F", "HADD2")
#: The share of the floating-point instructions that must be the product's.
MIN_SHARE = 0.6
# A matrix times a vector uses each element once, and tensor cores do nothing for it.
_MIN_FLOPS_A_BYTE = 4
_WITH_FP64_TENSOR_CORES = (80, 90, 100)


def has_tensor_cores(card: Card, precision: str) -> bool:
    if precision == "fp64":
        return card.architecture in _WITH_FP64_TENSOR_CORES
    return card.architecture >= 70 and "GTX" not in card.name


def _multiplies_loaded_values(code: KernelCode, op: Op) -> bool:
    """Whether it is `sum += a * b`, where both factors were loaded."""
    sources = list(code.ancestors(code.inputs(op), lambda step: step.opcode in _COPIES))
    computed = {step.opcode for step in sources if step.flops and step.opcode not in _COPIES}
    return sum(step.reads_memory for step in sources) >= 2 and computed == {op.opcode}


def could_use_tensor_cores(code: KernelCode, card: Card, dram_bytes: float) -> bool:
    """Whether most of its arithmetic is a matrix product or a convolution, for which the card has
    tensor cores that the kernel does not use."""
    if any(op.pipe == "tensor" for op in code.ran):
        return False
    arithmetic = [op for op in code.ran if op.flops and "F32" not in op.modifiers]
    candidates = [
        op
        for op in arithmetic
        if op.opcode in _MULTIPLY_ADDS and has_tensor_cores(card, op.precision)
    ]
    enough = MIN_SHARE * executions(arithmetic)
    flops = sum(op.flops * op.lanes_on for op in candidates)
    if not candidates or executions(candidates) < enough or flops < _MIN_FLOPS_A_BYTE * dram_bytes:
        return False
    return executions(op for op in candidates if _multiplies_loaded_values(code, op)) >= enough
