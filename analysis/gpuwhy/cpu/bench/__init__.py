"""A case of the bench against its CPU baselines: who wins, and from which size on."""

from collections.abc import Iterator

from gpuwhy import units
from gpuwhy.cpu.bench import wording
from gpuwhy.cpu.bench.sweep import Sweep, TransferMode
from gpuwhy.cpu.result import BreakEven, BreakEvens, VariantComparison
from gpuwhy.profile.cases import Case, Cpu, Variant
from gpuwhy.profile.format import Profile

_MIN_AVAILABILITY = 0.75


def sweeps_of(case: Case, profile: Profile) -> list[tuple[Variant, Sweep]]:
    """The correct variants that were compared with the CPU. The longest sweep comes first."""
    own = [v for v in profile.variants if v.case == case.name and v.sweep and v.correct]
    own.sort(key=lambda variant: (-len(variant.sweep), -variant.size))
    return [(variant, Sweep(variant.sweep, profile.cpu)) for variant in own]


def break_evens(sweep: Sweep, unit: str) -> BreakEvens:
    def of(mode: TransferMode) -> BreakEven:
        crossover = sweep.crossover(mode)
        return BreakEven(
            crossover.status,
            crossover.size,
            sweep.baseline if sweep.results else None,
            None if crossover.status == "unknown" else crossover.measured,
            wording.reason(sweep, mode, crossover, unit),
        )

    return BreakEvens(of("resident"), of("pageable"), of("pinned"), of("first_call"))


def compare(variant: Variant, sweep: Sweep, unit: str) -> VariantComparison:
    at = sweep.near(variant.size)
    return VariantComparison(
        variant=variant.id,
        size=at.sample.size,
        cpu_baseline=sweep.baseline,
        cpu_seconds=at.cpu,
        resident_seconds=at.resident,
        with_copies_seconds=at.pageable.seconds,
        passes_to_repay=at.passes_to_repay,
        verdict=wording.verdict(sweep, at, unit),
    )


def is_poorly_compiled(cpu: Cpu) -> bool:
    """Whether the CPU's measured arithmetic is implausibly slow: under one FLOP in the time that it
    reads four floats from its L1. Any core can do several."""
    return bool(cpu.fp32_flops and cpu.l1_read and cpu.fp32_flops < cpu.l1_read / 4 / 4)


def warnings(cpu: Cpu) -> Iterator[str]:
    """Reasons to think that the CPU was measured below its real speed."""
    if cpu.availability and cpu.availability < _MIN_AVAILABILITY:
        yield (
            f"the CPU's threads had their cores for only {units.percent(cpu.availability)} of the"
            " time, so the CPU comparison may favour the GPU. Is the host busy?"
        )
    if is_poorly_compiled(cpu):
        yield (
            f"the CPU's arithmetic reached only {units.scaled(cpu.fp32_flops or 0, 'FLOP/s')}, so"
            " the compiler made poor code for the CPU: in compute-bound cases, the CPU comparison"
            " favours the GPU"
        )
