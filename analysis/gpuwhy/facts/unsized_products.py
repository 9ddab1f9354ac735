"""Finds cuBLAS's FP32 products on the ordinary lanes, where a file gives only kernels' names."""

from dataclasses import dataclass

from gpuwhy.hardware.ceilings import CardCeilings
from gpuwhy.library_names import fp32_product_unit
from gpuwhy.profile.format import Kernel, Profile

#: A shorter product may be limited by its launch or its memory, which its sizes would show.
MIN_SECONDS = 50e-6


@dataclass(frozen=True)
class UnsizedProducts:
    kernels: int
    #: Of all the kernels' time.
    share: float
    ceilings: CardCeilings


def _is_one(kernel: Kernel) -> bool:
    is_unknown = not (kernel.product or kernel.counters or kernel.code is not None)
    is_long = kernel.library == "cuBLAS" and kernel.typical_seconds >= MIN_SECONDS
    return is_long and is_unknown and fp32_product_unit(kernel.name) == "lanes"


def unsized_products(
    kernel: Kernel, profile: Profile, ceilings: CardCeilings
) -> UnsizedProducts | None:
    """All of them, if this kernel is the costliest. One setting concerns them all."""
    if not (profile.origin and _is_one(kernel)):
        return None
    every = list(filter(_is_one, profile.kernels))
    if kernel.id != max(every, key=lambda own: own.total_seconds).id:
        return None
    seconds, whole = (sum(k.total_seconds for k in own) for own in (every, profile.kernels))
    return UnsizedProducts(len(every), seconds / (whole or 1), ceilings)
