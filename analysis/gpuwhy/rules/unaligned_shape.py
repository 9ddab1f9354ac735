"""A size or an address that is not a multiple of 16 bytes makes cuBLAS choose a slow kernel.

Why it is slow: cuBLAS's fast kernels load 16 bytes at a time, or use TMA, and both need every row
to start at a multiple of 16 bytes. For a vocabulary of 50,257 in bf16 it falls back on a kernel
that loads two bytes at a time, with an older tensor instruction.

Stays quiet: on FP32 and FP64 products on the ordinary lanes, which hardly mind; and where the
product is too small or too thin for a better kernel to matter.
"""

from collections.abc import Iterator

from gpuwhy import units
from gpuwhy.facts.kernel import KernelFacts, ProductFacts
from gpuwhy.facts.tuned_product import tuned
from gpuwhy.hardware.tensor_cores import ELEMENT_BYTES, Type
from gpuwhy.model.tensor_work import best_unit
from gpuwhy.model.totals import BusyTimes
from gpuwhy.model.workload import Workload
from gpuwhy.profile.format import Product
from gpuwhy.rules.base import AT_LAUNCH, Evidence, Fix, KernelCause, Rule

RULE = Rule(
    "unaligned-shape", "kernel", order=40, supersedes=("uncoalesced-access", "tensor-cores-unused")
)

ALIGNMENT = 16
#: This share of the bytes that it loads must come by narrower loads.
MIN_SHARE = 0.4


def _narrow_width(kernel: KernelFacts) -> int | None:
    loads = [op for op in kernel.code.ran if op.is_global and op.access == "load"]
    narrow = [op for op in loads if op.width < ALIGNMENT]
    if any(op.moves_uncounted_bytes for op in kernel.code.ran) or not narrow:
        return None
    is_most = sum(op.bytes for op in narrow) >= MIN_SHARE * sum(op.bytes for op in loads)
    return max(narrow, key=lambda op: op.bytes).width if is_most else None


def _of_sizes(known: Product, type: Type) -> tuple[str, str, Evidence] | None:
    """The summary, the fix and the sizes, unless all is aligned."""
    multiple, matrices = int(ALIGNMENT / ELEMENT_BYTES[type]), (known.a, known.b, known.result)
    m, n, k = map(units.count, (known.result.rows, known.result.columns, known.depth))
    batch = f", in a batch of {units.count(known.batch)}" * (known.batch > 1)
    sizes = Evidence(f"cuBLAS's m, n and k are {m}, {n} and {k}{batch}")
    if odd := sorted({n for own in matrices for n in (own.leading, own.rows) if n % multiple}):
        padded = (f"{units.count(n)} to {units.count(-(-n // multiple) * multiple)}" for n in odd)
        rows = f"rows of {' and '.join(map(units.count, odd))} elements"
        return (
            f"{rows} are not aligned to 16 bytes, so cuBLAS chose a slow kernel",
            f"pad {', and '.join(padded)}, or to any larger multiple of {multiple}",
            sizes,
        )
    if any(matrix.alignment < ALIGNMENT for matrix in matrices):
        return (
            "a matrix does not start at a multiple of 16 bytes, so cuBLAS chose a slow kernel",
            f"start each slice at a multiple of {multiple} elements, or copy it first",
            sizes,
        )
    return None


def _cause(
    summary: str, fix: str, evidence: list[Evidence], after: Workload | BusyTimes
) -> KernelCause:
    padding = Fix(fix, {"library": fix}, places=AT_LAUNCH)
    of_several = f"have the same cause: {summary}"
    return KernelCause(summary, evidence, padding, after=after, summary_of_several=of_several)


@RULE.detector(needs=KernelFacts)
def detect(kernel: KernelFacts) -> Iterator[KernelCause]:
    if kernel.library not in ("cuBLAS", "CUTLASS") or not (product := kernel.matrix_product):
        return
    width, unit = _narrow_width(kernel), best_unit(product.type, kernel.model.ceilings)
    if not (width and unit and (product.unit or product.type == "f16")):
        return
    rate = units.scaled(product.flops / kernel.model.seconds, "FLOP/s")
    loads = Evidence(f"the kernel loads {width} bytes at a time, and runs at {rate}")
    if kernel.product is None:
        multiple = int(ALIGNMENT / ELEMENT_BYTES[product.type])
        yield _cause(
            "the library chose a kernel for matrices whose rows are not aligned to 16 bytes",
            f"pad the product's sizes and leading dimensions to multiples of {multiple}",
            [loads],
            tuned(kernel, product, unit),
        )
    elif found := _of_sizes(kernel.product, product.type):
        summary, fix, sizes = found
        yield _cause(summary, fix, [sizes, loads], tuned(kernel, product, unit))


@RULE.detector(needs=ProductFacts)
def detect_from_sizes(facts: ProductFacts) -> Iterator[KernelCause]:
    model = facts.model
    unit = best_unit(model.type, model.ceilings)
    if unit is None or model.is_on_lanes or model.type == "fp64" or not model.is_wide:
        return
    if found := _of_sizes(model.product, model.type):
        summary, fix, sizes = found
        rate = Evidence(f"the kernel runs at {units.scaled(model.flops / model.seconds, 'FLOP/s')}")
        yield _cause(summary, fix, [sizes, rate], model.tuned(unit))
