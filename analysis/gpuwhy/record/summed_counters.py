"""Totals that follow from a kernel's instruction counts and PC samples.

The hardware's counters for these are usually left out, as they would take five more passes.
"""

from collections import Counter

from gpuwhy import _sass
from gpuwhy.hardware.architectures import PASSES_TO_START, SECTORS_PER_LINE
from gpuwhy.profile.format import MIN_SAMPLES, Code, Kernel
from gpuwhy.record.disassemble import Cubins

_PIPES = ("alu", "fma", "xu")
_STALLS = (
    "barrier", "branch_resolving", "lg_throttle", "long_scoreboard", "math_pipe_throttle",
    "mio_throttle", "selected", "short_scoreboard", "wait",
)  # fmt: skip


def _of_counts(kernel: Kernel, code: Code) -> dict[str, float]:
    rows = _sass.Function(code.instructions).rows()
    kinds = [(opcode, access, pipe) for _, opcode, _, _, access, _, pipe, *_ in rows]

    def total(column: str, kind: str | None = None) -> float:
        pairs = zip(kernel.counts.get(column, ()), kinds, strict=False)
        return sum(count for count, own in pairs if kind is None or kind in own)

    totals = {
        "lane_instructions": total("lanes"),
        "lane_instructions_on": total("lanes_on"),
        "l1_tag_lookups": total("tags") + total("local_sectors") / SECTORS_PER_LINE,
    }
    for access in ("load", "store"):
        totals[f"global_{access}_sectors"] = total("sectors", access)
        totals[f"local_{access}_sectors"] = total("local_sectors", access)
    totals |= {f"pipe_{pipe}": total("executed", pipe) for pipe in _PIPES}
    starts = PASSES_TO_START * kernel.launch.warps
    totals["pipe_adu"] = total("executed", "BAR") + total("executed", "LDC") + starts
    # A card with slow FP64 converts doubles on that pipe, and not on the special-function pipe.
    conversions = max(kernel.counters.get("pipe_fp64", 0) - total("executed", "fp64"), 0)
    return totals | {"pipe_xu": max(totals["pipe_xu"] - conversions, 0)}


def _of_samples(kernel: Kernel) -> dict[str, float]:
    by_reason = Counter({reason: sum(samples) for reason, samples in kernel.samples.items()})
    for of_callee in kernel.callee_samples.values():
        by_reason.update(of_callee)
    if (every := by_reason.total()) < MIN_SAMPLES:
        return {}
    cycles = kernel.counters["warp_cycles"]
    return {f"stall_{reason}": round(cycles * by_reason[reason] / every) for reason in _STALLS}


def needs_all_counters(cubins: Cubins, symbol: str, is_library: bool) -> bool:
    """The totals need the kernel's code. And only a counter shows that the lanes of a warp ask for
    different constants, which a library's user could not fix."""
    resources = cubins.resources(symbol) if cubins.nvdisasm else None
    return resources is None or (resources.indexes_constants and not is_library)


def add_to(kernel: Kernel, code: Code) -> None:
    """A counter that the hardware gave stays as it is."""
    if "warp_cycles" in kernel.counters:
        summed = _of_counts(kernel, code) if kernel.counts else {}
        kernel.counters = summed | _of_samples(kernel) | kernel.counters
