"""What was measured of a kernel and of the card, in rows for people."""

from collections.abc import Iterator

from gpuwhy import units
from gpuwhy.diagnosis import engine
from gpuwhy.diagnosis.result import Diagnosis
from gpuwhy.facts.analysis import Analysis
from gpuwhy.facts.kernel import ProductFacts
from gpuwhy.hardware.architectures import theoretical_peaks
from gpuwhy.hardware.ceilings import CardCeilings
from gpuwhy.hardware.tensor_cores import UNITS
from gpuwhy.model import totals
from gpuwhy.model.emulated import Guess
from gpuwhy.model.workload import SECTOR_BYTES
from gpuwhy.profile.format import Card, Kernel
from gpuwhy.profile.types import Launch

Row = tuple[str, str]

_SECTORS = {
    "L2 traffic": ("l2_read_sectors", "l2_write_sectors"),
    "L1 traffic": (
        "global_load_sectors",
        "global_store_sectors",
        "local_load_sectors",
        "local_store_sectors",
    ),
}
_MAX_LOOPS = 3
_STALLS = {
    "long_scoreboard": "global memory",
    "short_scoreboard": "shared memory or special functions",
    "lg_throttle": "a full load queue",
    "mio_throttle": "a full shared-memory queue",
    "math_pipe_throttle": "a busy pipe",
    "not_selected": "the scheduler",
    "wait": "an earlier result",
    "barrier": "a barrier",
}


def _against_ideal(kernel: Kernel, analysis: Analysis, name: str) -> str | None:
    emulated = analysis.emulated
    counts = emulated.emulation.columns if emulated and not emulated.is_partial else kernel.counts
    actual, ideal = (
        sum(counts.get(column, [])) or kernel.counters.get(column, 0)
        for column in (name, f"{name}_ideal")
    )
    return f"{units.count(actual)}, {units.times(actual / ideal)} the ideal" if ideal else None


def flops(kernel: Kernel, analysis: Analysis) -> dict[str, float]:
    """One launch's FLOPs by precision, from its instruction counts or else from its counters."""
    if analysis.emulated and Guess.PATHS in analysis.emulated.guesses:
        return {}
    for facts in analysis.facts_of(ProductFacts):
        return {"fp32" if facts.model.is_on_lanes else "tensor": facts.model.flops}
    return (analysis.code.flops() if analysis.code else {}) or totals.flops(kernel.counters)


def _launch(launch: Launch) -> str:
    shape = f"grid {launch.grid}, block {launch.block}"
    if not launch.registers:  # An export may give the shape alone.
        return shape
    return f"{shape}, {launch.registers} registers, {units.size(launch.shared)} shared"


def _traffic(counters: dict[str, float]) -> Iterator[tuple[str, float]]:
    if (moved := totals.dram_bytes(counters)) is not None:
        yield "DRAM traffic", moved
    for label, names in _SECTORS.items():
        if all(name in counters for name in names):
            yield label, SECTOR_BYTES * sum(counters[name] for name in names)


def counters_of(kernel: Kernel, analysis: Analysis) -> dict[str, float]:
    """The kernel's counters: the emulated ones if they explain its time, or else the measured."""
    emulated = analysis.emulated
    return emulated.counters if emulated and emulated.knows_bound else kernel.counters


def _loops(analysis: Analysis) -> Iterator[str]:
    code, emulated = analysis.code, analysis.emulated
    heads = [code.ops[first] for first, _ in code.loops] if code else []
    for head in sorted(heads, key=lambda op: -op.executed)[:_MAX_LOOPS]:
        if code and head.executed and (entries := code.entries(head.index)):
            known = emulated is None or emulated.emulation.claim(head, "executed") is not None
            yield units.count(head.executed / entries) if known else "unknown"


def of_kernel(kernel: Kernel, analysis: Analysis) -> Iterator[Row]:
    counters, seconds, launch = counters_of(kernel, analysis), kernel.typical_seconds, kernel.launch
    if kernel.timed:
        yield "Time", units.seconds(seconds)
    if launch.blocks:
        yield "Launch", _launch(launch)
    for label, moved in _traffic(counters):
        rate = f", at {units.bandwidth(moved / seconds)}" if kernel.timed else ""
        yield label, units.size(moved) + rate
    for precision, work in flops(kernel, analysis).items():
        if work:
            rate = f", at {units.scaled(work / seconds, 'FLOP/s')}" if kernel.timed else ""
            yield f"{precision.upper()} work", units.scaled(work, "FLOP") + rate
    if analysis.totals and {"occupancy_percent", "occupancy_limit_percent"} <= counters.keys():
        achieved, most = counters["occupancy_percent"], counters["occupancy_limit_percent"]
        yield "Occupancy", f"{achieved:.0f}% of a possible {most:.0f}%"
    if model := analysis.counted:
        limit = model.occupancy
        of = "" if analysis.emulated else f"{units.percent(model.achieved_occupancy)} of "
        yield (
            "Occupancy",
            f"{of}a possible {units.percent(limit.theoretical)}, limited by {limit.limiter}",
        )
    if iterations := ", ".join(_loops(analysis)):
        yield "Iterations of the busiest loops", iterations
    for label, name in (("Global sectors", "sectors"), ("Shared wavefronts", "wavefronts")):
        if comparison := _against_ideal(kernel, analysis, name):
            yield label, comparison
    if counters.get("instructions") and "lane_instructions_on" in counters:
        yield (
            "Lanes in use",
            f"{counters['lane_instructions_on'] / counters['instructions']:.1f} of 32",
        )
    stalls = {
        name.removeprefix("stall_"): value
        for name, value in counters.items()
        if name.startswith("stall_")
    }
    if stalls and (total := max(sum(stalls.values()), counters.get("warp_cycles", 0))):
        stalls.pop("selected", None)
        largest = sorted(stalls.items(), key=lambda stall: -stall[1])[:3]
        yield (
            "Warps wait for",
            ", ".join(
                f"{_STALLS.get(name, name.replace('_', ' '))} {units.percent(value / total)}"
                for name, value in largest
            ),
        )


def is_estimated(diagnosis: Diagnosis, kernel: Kernel) -> bool:
    """Whether the kernel's counts come from emulating its machine code."""
    return diagnosis.analyses[kernel.id].emulated is not None


def was_checked(diagnosis: Diagnosis, kernel: Kernel) -> bool:
    """Whether enough is known of the kernel for any rule to check it."""
    return engine.was_checked(diagnosis.analyses[kernel.id])


def rows_by_label(diagnosis: Diagnosis, kernel: Kernel) -> dict[str, str]:
    return dict(of_kernel(kernel, diagnosis.analyses[kernel.id]))


def of_card(card: Card, ceilings: CardCeilings) -> Iterator[Row]:
    peaks = theoretical_peaks(card, ceilings.clock) if "clock" in ceilings else {}
    rates = {
        "dram_read": "DRAM, reading",
        "dram_write": "DRAM, writing",
        "device_copy": "cudaMemcpy on the card",
        "l2_read": "L2, reading",
        "shared_read": "Shared memory",
        "fp32_flops": "FP32",
        "fp64_flops": "FP64",
        **{unit.ceiling: f"Tensor cores, {unit}" for unit in UNITS},
        "tensor_flops": "Tensor cores, FP16 by Turing's mma.sync",
        "pinned_to_device": "Pinned copy to the card",
        "pinned_to_host": "Pinned copy to the host",
        "pageable_to_device": "Pageable copy to the card",
        "pageable_to_host": "Pageable copy to the host",
    }
    for name, label in rates.items():
        if not ceilings.is_measured(name):
            continue
        value = getattr(ceilings, name)
        figure = units.bandwidth(value)
        if name.endswith("flops") or label.startswith("Tensor"):
            figure = units.scaled(value, "OP/s" if "int8" in name else "FLOP/s")
        yield (
            label,
            figure
            + (
                f", {units.percent(value / peaks[name])} of its theoretical peak"
                if name in peaks
                else ""
            ),
        )
    if all(map(ceilings.is_measured, ("launch_seconds", "launch_and_sync_seconds"))):
        alone = units.seconds(ceilings.launch_and_sync_seconds)
        yield (
            "A launch",
            f"{units.seconds(ceilings.launch_seconds)} back to back, {alone} with a sync",
        )
    if all(map(ceilings.is_measured, ("l1_latency", "l2_latency", "dram_latency", "clock"))):
        cycles = f"L1 {ceilings.l1_latency:.0f}, L2 {ceilings.l2_latency:.0f}"
        cycles += f" and DRAM {ceilings.dram_latency:.0f}"
        yield "Latency", f"{cycles} cycles, at {ceilings.clock / 1e9:.2f} GHz"


def of_peaks(implied: CardCeilings) -> Iterator[Row]:
    yield "DRAM", units.bandwidth(implied.dram_read)
    yield "FP32", units.scaled(implied.fp32_flops, "FLOP/s")
    yield "FP64", units.scaled(implied.fp64_flops, "FLOP/s")
    yield "Clock", f"{implied.clock / 1e9:.2f} GHz"
