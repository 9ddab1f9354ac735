"""What a kernel's workload would be, if its matrix product were as good as a library's.

Such a product has the largest tiles that leave every multiprocessor some, and a pipeline that hides
its loads. The kernel's other arithmetic, such as a softmax between two products, stays.
"""

import math

from gpuwhy.facts.kernel import KernelFacts
from gpuwhy.facts.matrix_product import MatrixProduct
from gpuwhy.hardware.tensor_cores import ELEMENT_BYTES, Unit
from gpuwhy.model.code import Op
from gpuwhy.model.tensor_work import tuned_seconds
from gpuwhy.model.workload import SECTOR_BYTES, Workload

# The side of the square of results that shares its loads. With wgmma, two blocks of a cluster do.
_MIN_SIDE, _MAX_SIDE_OF_MMA, _MAX_SIDE = 32, 128, 256
# From cuBLAS on the H100, in FP16: FLOPs for each warp instruction, and each pass through the L1.
_FLOPS_AN_INSTRUCTION, _FLOPS_A_WAVEFRONT = 8000, 5000
# DRAM supplies the inputs about this many times over, and nothing is saved on data that is no more
# than this many times the L2's size.
_DRAM_REREADS, _FITS_IN_L2 = 2.5, 3
_WARPS_PER_SM = 12


def results_of(kernel: KernelFacts, product: MatrixProduct) -> float:
    """The number of elements that it computes."""
    if known := kernel.product:
        return known.result.rows * known.result.columns * known.batch
    stored = sum(op.bytes for op in kernel.code.ran if op.is_global and op.access != "load")
    written = stored or SECTOR_BYTES * kernel.model.workload.l2_write_sectors
    return max(written / max(ELEMENT_BYTES[product.type], 2), 1)


def depth_of(kernel: KernelFacts, product: MatrixProduct) -> float:
    """The number of terms in each of its sums."""
    return (
        kernel.product.depth if kernel.product else product.flops / 2 / results_of(kernel, product)
    )


def _side(kernel: KernelFacts, product: MatrixProduct, unit: Unit) -> float:
    most = _MAX_SIDE_OF_MMA if unit.instruction == "mma" else _MAX_SIDE
    return min(max(math.sqrt(2 * results_of(kernel, product) / kernel.card.sms), _MIN_SIDE), most)


def l2_bytes(kernel: KernelFacts, product: MatrixProduct, unit: Unit) -> float:
    """What such tiles read of the kernel's present type. No tile reads less than DRAM supplies."""
    now, element = kernel.model.workload, ELEMENT_BYTES[product.type]
    tiled = product.flops * element / _side(kernel, product, unit)
    return min(max(tiled, now.dram_read_bytes), SECTOR_BYTES * now.l2_read_sectors)


def _replaced(kernel: KernelFacts, product: MatrixProduct) -> list[Op]:
    """The product, and all that moves its data: whatever is not other arithmetic."""
    return [op for op in kernel.code.ran if op in product.ops or not (op.flops or op.pipe == "xu")]


def tuned(kernel: KernelFacts, product: MatrixProduct, unit: Unit) -> Workload:
    """With `unit`, whose type may be narrower than the product's. The data then shrinks too."""
    now, card, ceilings = kernel.model.workload, kernel.card, kernel.model.ceilings
    element = ELEMENT_BYTES[product.type]
    shrunk = ELEMENT_BYTES[unit.type] / element
    from_l2 = l2_bytes(kernel, product, unit)
    if_square = _DRAM_REREADS * product.flops * element / math.sqrt(results_of(kernel, product))
    in_proportion = now.dram_read_bytes * from_l2 / max(SECTOR_BYTES * now.l2_read_sectors, 1)
    from_dram = min(now.dram_read_bytes, max(_FITS_IN_L2 * card.l2_bytes, if_square, in_proportion))
    written = min(SECTOR_BYTES * now.l2_write_sectors, 2 * element * results_of(kernel, product))
    as_f16 = product.flops * ELEMENT_BYTES[unit.type] / 2
    rest = kernel.model.without(_replaced(kernel, product))
    return Workload(
        dram_read_bytes=shrunk * from_dram,
        dram_write_bytes=shrunk * min(now.dram_write_bytes, written),
        l2_read_sectors=shrunk * from_l2 / SECTOR_BYTES,
        l2_write_sectors=shrunk
        * min(written, max(now.dram_write_bytes, written / 2))
        / SECTOR_BYTES,
        shared_wavefronts=as_f16 / _FLOPS_A_WAVEFRONT,
        instructions=rest.instructions + as_f16 / _FLOPS_AN_INSTRUCTION,
        fma=rest.fma,
        fp64=rest.fp64,
        xu=rest.xu,
        tensor_seconds=tuned_seconds(product.flops, unit, ceilings),
        blocks=card.sms,
        warps=card.sms * _WARPS_PER_SM,
        warps_per_sm=_WARPS_PER_SM,
    )
