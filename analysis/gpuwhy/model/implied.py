"""Ceilings for a list of kernels that came with none: the peaks that its figures imply."""

import math

from msgspec.structs import replace

from gpuwhy.model.demands import Resource
from gpuwhy.model.kernel import KernelModel
from gpuwhy.model.usage import FLOOR_SECONDS
from gpuwhy.profile.format import Ceilings, Kernel, Profile
from gpuwhy.profile.peaks import theoretical_peaks

# No file gives these, so they are an H100's: latencies in cycles, and rates for each cycle.
_LATENCIES = {
    "arithmetic": 4, "fp64": 8, "special": 17, "shared": 23, "barrier": 28, "l1": 32, "l2": 276,
    "dram": 680,
}  # fmt: skip
_OF_A_MULTIPROCESSOR = {
    "integer_ops": 64, "special_ops": 16, "fp64_conversions": 16, "atomics_spread": 0.34,
    "warp_dispatches": 0.1,
}  # fmt: skip
_OF_THE_CARD = {"atomics_one_address": 0.29, "block_dispatches": 0.84}
# The L2's bytes a cycle for each multiprocessor, on cards for data centres and on the others.
_WIDE_L2, _NARROW_L2 = 32, 20
_L2_RATES = ("l2_read", "l2_write", "l2_read_requests", "l2_write_requests")


def _seen(profile: Profile, counter: str) -> float | None:
    """In the longest launch. A profiler may hold the clocks below the card's highest."""
    kernels = [kernel for kernel in profile.kernels if kernel.counters.get(counter)]
    return max(kernels, key=lambda k: k.typical_seconds).counters[counter] if kernels else None


def _tensor_peak(profile: Profile) -> float:
    """The tensor cores' rate while they were busy, for the fastest type that was used."""
    return max(
        (
            k.counters["flops_tensor"] / k.typical_seconds / (busy / 100)
            for k in profile.kernels
            if k.timed
            and k.counters.get("flops_tensor")
            and (busy := k.counters.get("tensor_busy_percent", 0)) >= 1
        ),
        default=math.nan,
    )


def ceilings_of(profile: Profile) -> Ceilings | None:
    """The measured ones where there are any. What nothing implies, as of the host, is NaN."""
    card = profile.card
    if profile.ceilings or card is None or not profile.is_listing:
        return profile.ceilings
    clock = _seen(profile, "clock") or 1e3 * (card.clock_khz or 0)
    peaks = theoretical_peaks(card, clock)
    dram = _seen(profile, "dram_peak") or peaks.get("dram_read")
    if not clock or not dram or "fp64_flops" not in peaks:
        return None
    cycles = card.sms * clock
    l2 = cycles * (_WIDE_L2 if peaks["fp32_flops"] <= 4 * peaks["fp64_flops"] else _NARROW_L2)
    values = dict.fromkeys(Ceilings.__struct_fields__, math.nan) | peaks
    values |= dict.fromkeys(("dram_read", "dram_write", "dram_mixed"), dram)
    values |= {f"{name}_latency": latency for name, latency in _LATENCIES.items()}
    values |= {name: rate * cycles for name, rate in _OF_A_MULTIPROCESSOR.items()}
    values |= {name: rate * clock for name, rate in _OF_THE_CARD.items()}
    values |= {"clock": clock, "kernel_floor_seconds": FLOOR_SECONDS}
    values["tensor_flops"] = _tensor_peak(profile)
    values |= {"l2_read": l2, "l2_write": l2 / 2}
    values |= {"l2_read_requests": l2 / 64, "l2_write_requests": l2 / 128}
    return Ceilings(**values)


def fitted(ceilings: Ceilings, model: KernelModel, counters: dict[str, float]) -> Ceilings:
    """With the two rates that differ most among cards set by how busy the file says they were."""
    needs = model.demands_of(model.workload.changed(balance=1))

    def overstated(resource: Resource, counter: str) -> float:
        busy = counters.get(counter, 0) / 100 * model.seconds
        return needs[resource] / busy if busy and needs[resource] else 1

    l2 = max(overstated("l2", "l2_percent"), 1)
    rates = {name: l2 * getattr(ceilings, name) for name in _L2_RATES}
    # Where FP64 is slow, the conversions run on its pipe too.
    fp64 = ceilings.fp64_flops * min(overstated("fp64", "pipe_fp64_percent"), 1)
    return replace(ceilings, fp64_flops=fp64, **rates)


def with_busiest(kernel: Kernel, ceilings: Ceilings) -> Kernel:
    """Older exports lack the busiest multiprocessor, which works for all but the launch itself."""
    counters = kernel.counters
    if "active_cycles_max" in counters or not {"cycles", "active_cycles_mean"} <= counters.keys():
        return kernel
    busiest = counters["cycles"] - 2 * ceilings.kernel_floor_seconds * ceilings.clock
    estimate = {"active_cycles_max": max(busiest, counters["active_cycles_mean"])}
    return replace(kernel, counters=counters | estimate)
