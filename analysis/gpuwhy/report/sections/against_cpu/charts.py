"""The plots of a comparison with the CPU: waterfalls, times by size, and both rooflines."""

from dataclasses import dataclass
from functools import partial

from gpuwhy.cpu.bench import is_poorly_compiled
from gpuwhy.cpu.bench.sweep import Sweep
from gpuwhy.cpu.result import ScopeComparison
from gpuwhy.diagnosis.result import CaseRow
from gpuwhy.facts.cpu_result import CpuResult
from gpuwhy.hardware.ceilings import ceilings_of
from gpuwhy.plots import figures, sweep
from gpuwhy.plots.roofline import Point, Roofline
from gpuwhy.profile.cases import SweepSample
from gpuwhy.profile.format import Profile
from gpuwhy.profile.program import Category
from gpuwhy.report import plot
from gpuwhy.report.plot import Plot
from gpuwhy.report.sections.against_cpu.case import CaseComparison, sample_times
from gpuwhy.report.words import CATEGORY_NAMES

#: The steps of a program's waterfall, roughly in the order in which they happen.
_STEPS: tuple[Category, ...] = (
    "host_once", "context", "compile", "allocation", "copy_to_device", "host_recurring", "launch",
    "kernels", "copy_on_device", "waiting", "copy_to_host", "shutdown",
)  # fmt: skip
#: A step with a smaller share of the time joins "all else".
_MIN_STEP = 0.01
#: The name, colour and marker of each of `sample_times`.
_CURVES = (
    ("CPU, plain loop", figures.ORANGE, "v"),
    ("CPU, good", figures.RED, "D"),
    ("GPU, kernel alone", figures.SKY, "x"),
    ("GPU, data resident", figures.BLUE, "o"),
    ("GPU, pinned copies", figures.GREEN, "s"),
    ("GPU, pageable copies", figures.PINK, "^"),
    ("GPU, first call", figures.FAINT, "P"),
)


@dataclass(frozen=True)
class CaseCharts:
    comparison: CaseComparison
    #: By variant id.
    waterfalls: dict[str, Plot]
    sweep: Plot | None
    roofline: Plot | None

    @property
    def plots(self) -> list[Plot | None]:
        return [*self.waterfalls.values(), self.sweep, self.roofline]


def of_program(result: ScopeComparison) -> Plot:
    """A waterfall of the program's time breakdown, against the CPU's time."""
    min_seconds = _MIN_STEP * result.gpu_seconds
    lines = [(c, result.breakdown[c]) for c in _STEPS if c in result.breakdown]
    steps = [(CATEGORY_NAMES[c], s) for c, s in lines if s >= min_seconds or c == "kernels"]
    if rest := sum(s for c, s in lines if s < min_seconds and c != "kernels"):
        steps.append(("all else", rest))
    return plot.of_waterfall(f"waterfall-{result.scope}", steps, [("the CPU", result.cpu_seconds)])


def _waterfall(variant: str, at: CpuResult) -> Plot:
    sample, pageable = at.sample, at.pageable
    kernel = min(sample.kernel or pageable.run, pageable.run)
    steps = [
        ("pageable copy to the GPU", pageable.to_device),
        ("launching and waiting", pageable.run - kernel),
        ("the kernel" if sample.kernel else "launch to result", kernel),
        ("pageable copy to the host", pageable.to_host),
    ]
    baselines = [("the CPU, good", sample.good), ("the CPU, plain loop", sample.plain)]
    shown = [[(name, time) for name, time in rows if time] for rows in (steps, baselines)]
    return plot.of_waterfall(f"waterfall-{variant}", *shown)


def _sweep(samples: list[SweepSample], measured: Sweep, row: CaseRow, unit: str) -> Plot | None:
    curves = []
    for i, (name, colour, marker) in enumerate(_CURVES):
        points = [(sample.size, time) for sample in samples if (time := sample_times(sample)[i])]
        is_first_call = i == len(_CURVES) - 1
        line = [
            (at.sample.size, time) for at, time in measured.times("first_call") if is_first_call
        ]
        if points:
            curves.append(sweep.Curve(name, colour, marker, points, is_first_call, line))
    if len(samples) < 2 or not curves:
        return None
    even = row.break_even
    break_evens = [
        (at.size, colour)
        for at, (_, colour, _) in zip(
            (even.resident, even.with_pinned_copies, even.with_copies), _CURVES[3:], strict=False
        )
        if at.size and at.measured
    ]
    description = "The GPU's times and the CPU's at each size, as in the table that follows."
    return Plot(f"sweep-{row.name}", partial(sweep.draw, curves, break_evens, unit), description)


def _roofline(sample: SweepSample, profile: Profile) -> Roofline | None:
    cpu, card, work = profile.cpu, ceilings_of(profile), sample.least_flops or sample.least_bytes
    if not (cpu and cpu.memory and sample.least_bytes):
        return None
    sides = (
        ("GPU", sample.kernel, "healthy"),
        ("CPU, good", sample.good, "cpu"),
        ("CPU, plain loop", sample.plain, "cpu"),
    )
    points = [
        Point(name, name, work / sample.least_bytes, work / time, kind)
        for name, time, kind in sides
        if time
    ]
    name, top = ("FP32", cpu.fp32_flops) if sample.least_flops else ("L1", cpu.l1_read)
    if not (points and top) or (sample.least_flops and is_poorly_compiled(cpu)):
        return None
    slopes, flats = {"CPU memory": cpu.memory}, {f"CPU {name}": top}
    if card.is_measured("dram_read") and card.can_model_kernels:
        slopes = {"GPU DRAM": card.dram_read, **slopes}
        flats = {
            f"GPU {name}": card.fp32_flops if sample.least_flops else card.shared_read,
            **flats,
        }
    unit, what = ("FLOP", "useful FLOPs") if sample.least_flops else ("B", "useful bytes")
    return Roofline(unit, what, points, slopes, flats, machines=True)


def of_case(comparison: CaseComparison, profile: Profile) -> CaseCharts:
    case, row = comparison.case, comparison.row
    by_id = {variant.id: measured for variant, measured in comparison.sweeps}
    waterfalls = {
        r.variant: _waterfall(r.variant, by_id[r.variant].near(r.size)) for r in row.comparisons
    }
    variant, measured = comparison.sweeps[0]
    sample = measured.near(variant.size).sample if measured.results else variant.sweep[-1]
    chart = _roofline(sample, profile)
    return CaseCharts(
        comparison,
        waterfalls,
        _sweep(variant.sweep, measured, row, case.unit),
        plot.of_roofline(f"machines-{case.name}", chart, targets=()) if chart else None,
    )
