"""Which points and roofs a roofline shows."""

from gpuwhy.diagnosis.result import Diagnosis
from gpuwhy.diagnosis.variants import main_kernel
from gpuwhy.facts.kernel import KernelFacts
from gpuwhy.hardware.ceilings import ceilings_of
from gpuwhy.hardware.tensor_cores import Unit
from gpuwhy.model import totals
from gpuwhy.model.tensor_work import best_unit
from gpuwhy.plots.roofline import MAX_POINTS, Point, Roofline
from gpuwhy.profile.cases import usual_size
from gpuwhy.profile.format import Kernel
from gpuwhy.report import measurements

# A precision gets its roof when it holds this share of some kernel's arithmetic.
_MIN_SHARE = 0.1


def _dram_bytes(diagnosis: Diagnosis, kernel: Kernel) -> float:
    return totals.dram_bytes(measurements.counters_of(kernel, diagnosis.analyses[kernel.id])) or 0


def _flops(diagnosis: Diagnosis, kernel: Kernel) -> dict[str, float]:
    return measurements.flops(kernel, diagnosis.analyses[kernel.id])


def _tensor_units(diagnosis: Diagnosis, kernel: Kernel) -> list[Unit]:
    """The tensor instruction and type that its matrix product uses, and the best that it could."""
    for facts in diagnosis.analyses[kernel.id].facts_of(KernelFacts):
        if product := facts.matrix_product:
            ceilings = facts.model.ceilings
            both = (product.unit, best_unit(product.type, ceilings))
            return [unit for unit in both if unit and unit.ceiling in ceilings]
    return []


def _chart(
    diagnosis: Diagnosis, kernels: list[Kernel], points: list[Point], work: str
) -> Roofline | None:
    ceilings = ceilings_of(diagnosis.profile)
    if not (points and ceilings.can_model_kernels):
        return None
    # The L2 has no published rate.
    measured = ceilings.is_measured("l2_read")
    slopes = {"DRAM": ceilings.dram_read} | ({"L2": ceilings.l2_read} if measured else {})
    if "FLOP" not in work:
        return Roofline("B", work, points[:MAX_POINTS], slopes, {"L1": ceilings.shared_read})
    counts = [_flops(diagnosis, kernel) for kernel in kernels]
    used = {
        name
        for flops in counts
        for name, count in flops.items()
        if count and count >= _MIN_SHARE * sum(flops.values())
    }
    flats = {"FP32": ceilings.fp32_flops}
    if "fp64" in used:
        flats["FP64"] = ceilings.fp64_flops
    roofs = {unit for kernel in kernels for unit in _tensor_units(diagnosis, kernel)}
    flats |= {unit.label: getattr(ceilings, unit.ceiling) for unit in sorted(roofs)}
    if "tensor" in used and not roofs and "tensor_flops" in ceilings:
        flats["tensor (mma.sync)" if measured else "tensor"] = ceilings.tensor_flops
    return Roofline("FLOP", work, points[:MAX_POINTS], slopes, flats)


def of_case(diagnosis: Diagnosis, case: str) -> Roofline | None:
    """A point for each variant of a case. It counts the work that the problem needs, and not the
    work that was done, so that higher is always faster."""
    profile, result = diagnosis.profile, diagnosis.result
    variants = [v for v in profile.variants if v.case == case and v.timing and v.correct]
    usual = usual_size(variants)
    by_flops = all(variant.timing and variant.timing.least_flops for variant in variants)
    points, kernels = [], []
    for variant in variants:
        own = [kernel for kernel in profile.kernels if kernel.variant == variant.id]
        main = main_kernel([row for row in result.kernels if row.variant == variant.id])
        traffic = sum(kernel.launches * _dram_bytes(diagnosis, kernel) for kernel in own)
        timing = variant.timing
        work = timing and (timing.least_flops if by_flops else timing.least_bytes)
        if not (timing and work and traffic and main) or variant.size != usual:
            continue
        first = next(
            (finding for finding in result.findings if finding.variant == variant.id), None
        )
        fixes = [row for row in result.kernels if first and row.variant == first.fixed_by]
        fix = main_kernel(fixes)
        kind = "library" if variant.peer else "flawed" if first else "healthy"
        points.append(
            Point(
                main.id,
                variant.name,
                work / traffic,
                work / timing.seconds,
                kind,
                fix.id if fix else None,
            )
        )
        kernels += own
    if profile.ceilings is None:
        return None
    return _chart(diagnosis, kernels, points, "useful FLOPs" if by_flops else "useful bytes")


def of_program(diagnosis: Diagnosis) -> Roofline | None:
    """A point for each kernel. It counts the arithmetic that was done, as only a case declares
    how much is needed."""
    profile, result = diagnosis.profile, diagnosis.result
    names = {row.id: row.name for row in result.kernels}
    flawed = {finding.kernel_id for finding in result.findings}
    kernels = sorted(profile.kernels, key=lambda kernel: -kernel.total_seconds)
    points = [
        Point(
            k.id,
            names[k.id],
            flops / _dram_bytes(diagnosis, k),
            flops / k.typical_seconds,
            "flawed" if k.id in flawed else "library" if k.library else "healthy",
        )
        for k in kernels
        if k.timed and _dram_bytes(diagnosis, k) and (flops := sum(_flops(diagnosis, k).values()))
    ]
    return _chart(diagnosis, kernels, points, "FLOPs")


def caption(diagnosis: Diagnosis, opening: str) -> str:
    """`opening`, then what the markers mean, and which of the figures were measured."""
    profile = diagnosis.profile
    if any(measurements.is_estimated(diagnosis, kernel) for kernel in profile.kernels):
        basis = "Roofs and times are measured; traffic and work are estimated from the machine code"
    elif profile.ceilings:
        basis = "Points and roofs are measured"
    else:
        basis = "Points are measured; the roofs are theoretical peaks"
    markers = "Crosses have a finding, circles have none, and squares are a library's"
    return f"{opening} {markers}. {basis}."
