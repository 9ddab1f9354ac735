"""Times the CPU baseline that a program runs itself, inside an NVTX range."""

import numpy as np

from gpuwhy.profile.format import Missing
from gpuwhy.profile.program import CPU_TIME, CpuBaseline
from gpuwhy.trace.breakdown import known_ranges
from gpuwhy.trace.events import Ints, Kind, Trace
from gpuwhy.trace.spans import Spans


def time_cpu_range(
    trace: Trace, ranges: dict[str, tuple[Ints, Ints]], name: str
) -> tuple[CpuBaseline | None, list[Missing]]:
    if name not in ranges:
        return None, [Missing(CPU_TIME, f"no NVTX range is named {name!r}", known_ranges(ranges))]
    starts, ends = ranges[name]
    spans = Spans.covering(starts, ends)
    if spans.contain(trace[Kind.LAUNCH].start).any():
        reason = f"the range {name!r} launches kernels, so it does not time the CPU"
        return None, [Missing(CPU_TIME, reason, "Give --cpu-range a range with no GPU work in it.")]
    # The sync that the GPU's range lacks may well be the first thing in this one.
    waits = trace.of(Kind.SYNC, Kind.COPY_CALL)
    waited = Spans.covering(waits.start, waits.end).within(starts, ends)
    first, *later = (1e-9 * np.maximum(ends - starts - waited, 1)).tolist()
    if not later:
        return CpuBaseline("range", first, range_name=name), []
    return CpuBaseline("range", sum(later) / len(later), first, name), []
