"""From instructions to the user's source lines."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from itertools import compress

from gpuwhy.diagnosis.result import HotLine
from gpuwhy.model.code import KernelCode, Op
from gpuwhy.profile.format import Code, Kernel
from gpuwhy.profile.types import Location, Site

MAX_HOT_LINES = 3
_MIN_SAMPLES = 200
_MIN_SHARE = 0.05

_KERNEL_HINTS = {
    "numba": "pass lineinfo=True to @cuda.jit to see the line",
    "cupy": 'pass options=("-lineinfo",) to see the line',
    "triton": "unset TRITON_DISABLE_LINE_INFO to see the line",
}


def kernel_hint(framework: str) -> str:
    return _KERNEL_HINTS.get(framework, "build with -lineinfo to see the line")


def site_hint(site: Site | None) -> str | None:
    if site is None or site.location or site.framework != "cuda":
        return None
    return (f"in {site.function}; " if site.function else "") + "build with -g to see the line"


def _by_location(code: Code, weights: Mapping[Op, float]) -> Counter[Location]:
    totals: Counter[Location] = Counter()
    for op, weight in weights.items():
        if code.lines and (place := code.lines[op.index]) is not None:
            totals[code.locations[place]] += round(weight)
    return totals


def blamed_line(code: Code, blame: Mapping[Op, float]) -> Location | None:
    ranked = _by_location(code, blame).most_common(1)
    return ranked[0][0] if ranked else None


def _sample_weights(kernel: Kernel, joined: KernelCode) -> dict[Op, float]:
    """A warp that waits for memory is sampled at the instruction that needs the value, so those
    samples are passed back to the load."""
    weights: dict[Op, float] = defaultdict(float)
    for reason, samples in kernel.samples.items():
        for op in compress(joined.ops, samples):
            loads = (
                [s for s in joined.inputs(op) if s.reads_memory] if "scoreboard" in reason else []
            )
            weights[loads[-1] if loads else op] += samples[op.index]
    return weights


def is_sampled(kernel: Kernel) -> bool:
    return sum(map(sum, kernel.samples.values())) >= _MIN_SAMPLES


def hot_lines(kernel: Kernel, code: Code, joined: KernelCode) -> list[HotLine]:
    if is_sampled(kernel):
        weights = _sample_weights(kernel, joined)
    else:
        weights = {op: op.executed for op in joined.ran}
    total = max(sum(weights.values()), 1)
    ranked = _by_location(code, weights).most_common(MAX_HOT_LINES)
    return [
        HotLine(at.file, at.line, weight / total)
        for at, weight in ranked
        if weight >= _MIN_SHARE * total
    ]
