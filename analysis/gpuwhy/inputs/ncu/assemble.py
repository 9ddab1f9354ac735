"""Builds a profile from an export's launches, grouping them into kernels as a trace's are."""

import math
import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from operator import itemgetter

from gpuwhy import __version__, units
from gpuwhy.inputs.ncu import metrics
from gpuwhy.inputs.ncu.cards import card_of
from gpuwhy.inputs.ncu.counters import blocks_per_sm, counters_of
from gpuwhy.inputs.ncu.launches import Export, Launched
from gpuwhy.inputs.ncu.numbers import Numbers
from gpuwhy.inputs.reader import Unusable
from gpuwhy.names import header_library, kernel_name
from gpuwhy.profile import limits
from gpuwhy.profile.cases import Case, Variant
from gpuwhy.profile.format import Kernel, Missing, Profile
from gpuwhy.profile.types import Dim, Launch

COLLECT = "ncu --set full --import-source yes -o report PROGRAM"

_DEVIATIONS_PER_MAD = 1.4826
_MAX_SECONDS = 1e6
# An export does not say which binary a kernel came from, so vendors' kernels are known by name.
# That only decides whether the advice is addressed to the kernel's author or to its caller.
_VENDORS = {
    "cuDNN": re.compile("cudnn"),
    "cuBLAS": re.compile(r"cublas|xmma|^nvjet|^(volta|turing|ampere|hopper)_\w*gemm"),
    "NCCL": re.compile("^nccl"),
}
# The metrics that give a launch's shape. Only the first two have units.
_OF_SHAPE = [
    metrics.STEPS[quantity][0]
    for quantity in ("static_shared", "dynamic_shared", "registers", *metrics.EXTENTS)
]

_Shape = tuple[Dim, Dim, int]


@dataclass
class _Group:
    """The launches of one kernel, in order. `seconds` is NaN for a launch with no duration."""

    launches: list[Launched] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)
    by_shape: dict[_Shape, list[int]] = field(default_factory=dict)


def _word(launch: Launched, numbers: Numbers, name: str) -> int:
    return min(round(numbers.quantity(launch, name) or 0), 2**32 - 1)


def _extent(launch: Launched, numbers: Numbers, part: str) -> Dim:
    """The dimensions of the launch's "grid" or "block", or all zeros if the file lacks them."""
    x, y, z, size = (_word(launch, numbers, f"{part}_{axis}") for axis in ("x", "y", "z", "size"))
    return (x, y, z) if x and y and z else (size, 1, 1) if size else (0, 0, 0)


def _seconds(launch: Launched, numbers: Numbers) -> float:
    seconds = numbers.quantity(launch, "seconds")
    if not seconds and (clock := numbers.quantity(launch, "clock")):
        seconds = (numbers.quantity(launch, "cycles") or 0) / clock
    return seconds if seconds and 1e-12 <= seconds <= _MAX_SECONDS else math.nan


def _groups(
    export: Export, numbers: Numbers, variants: Sequence[Variant]
) -> dict[tuple[str, int, int, str | None], _Group]:
    """Groups the launches by name, registers, static shared memory and variant. Builds of one
    function that differ in those resources count as different kernels."""
    groups: dict[tuple[str, int, int, str | None], _Group] = {}
    in_range = [(v.id, re.compile(f"[:,]{re.escape(v.id)}[:>]")) for v in variants]
    places: dict[tuple[object, ...], tuple[_Group, list[int]]] = {}

    def place(launch: Launched) -> tuple[_Group, list[int]]:
        variant = next((id for id, pattern in in_range if pattern.search(launch.ranges)), None)
        resources = _word(launch, numbers, "registers"), _word(launch, numbers, "static_shared")
        group = groups.setdefault((launch.name, *resources, variant), _Group())
        if len(groups) > limits.MAX_KERNELS:
            raise Unusable(f"holds more than {limits.MAX_KERNELS:,} kernels, the limit")
        shape = (
            launch.grid or _extent(launch, numbers, "grid"),
            launch.block or _extent(launch, numbers, "block"),
            _word(launch, numbers, "dynamic_shared"),
        )
        return group, group.by_shape.setdefault(shape, [])

    for launch in export.launches:
        # Launches that are written alike need not be read twice.
        written = *map(launch.values.get, _OF_SHAPE), *map(launch.units.get, _OF_SHAPE[:2])
        key = (launch.name, launch.ranges, launch.grid, launch.block, written)
        group, alike = places.get(key) or places.setdefault(key, place(launch))
        alike.append(len(group.launches))
        group.launches.append(launch)
        group.seconds.append(_seconds(launch, numbers))
    return groups


def _median(values: list[tuple[float, int]]) -> float:
    """The median of (value, number of launches that have it) pairs."""
    ordered = sorted(values, key=itemgetter(0))
    reached = list(accumulate(count for _, count in ordered))
    middle = (reached[-1] - 1) // 2, reached[-1] // 2
    return sum(ordered[bisect_right(reached, place)][0] for place in middle) / 2


def _total(times: list[tuple[float, int]]) -> float:
    return math.fsum(time * count for time, count in times)


def _spread(typical: Launched, times: list[tuple[float, int]], numbers: Numbers) -> float | None:
    """A robust standard deviation of the launches' times, or None for fewer than three. For a
    summary it is estimated from the minimum and the maximum."""
    if typical.count >= 3:
        least, most = (
            numbers.quantity(typical, end) for end in (metrics.SHORTEST, metrics.LONGEST)
        )
        return abs(most - least) / min(typical.count**0.5, 5) if least and most else None
    if len(times) < 3:
        return None
    median = _median(times)
    return _DEVIATIONS_PER_MAD * _median([(abs(time - median), count) for time, count in times])


def _library(name: str) -> str | None:
    vendors = (library for library, pattern in _VENDORS.items() if pattern.search(name[:200]))
    return next(vendors, None) or header_library(name)


def _kernel(
    number: int, key: tuple[str, int, int, str | None], group: _Group, numbers: Numbers
) -> tuple[Kernel, Launched]:
    """The kernel, and the typical launch of its costliest shape."""

    def times(members: Sequence[int]) -> list[tuple[float, int]]:
        return [
            (group.seconds[i], group.launches[i].count) for i in members if group.seconds[i] > 0
        ]

    name, registers, static_shared, variant = key
    name = kernel_name(name) if name.startswith("_Z") and name.isascii() else name
    shape, alike = max(group.by_shape.items(), key=lambda entry: _total(times(entry[1])))
    kernel = Kernel(
        id=f"k{number}",
        name=name,
        launches=sum(launch.count for launch in group.launches),
        launch=Launch(shape[0], shape[1], registers, static_shared, shape[2]),
        variant=variant,
        library=_library(name),
    )
    chosen = alike[0]
    if own := times(alike):
        median, every = _median(own), times(range(len(group.launches)))
        timed = [i for i in alike if group.seconds[i] > 0]
        chosen = min(timed, key=lambda i: abs(group.seconds[i] - median))
        kernel.first_seconds, kernel.median_seconds = every[0][0], _median(every)
        kernel.total_seconds, kernel.shape_seconds = _total(every), _total(own)
        kernel.typical_seconds = group.seconds[chosen]
        kernel.spread_seconds = _spread(group.launches[chosen], own, numbers)
    kernel.counters = counters_of(group.launches[chosen], numbers, kernel.launch.blocks)
    kernel.blocks_per_sm = blocks_per_sm(kernel.counters)
    return kernel, group.launches[chosen]


def _has_failed(launch: Launched) -> bool:
    """ncu gives "nan" for a launch that it could not measure."""
    return "nan" in str(launch.values.get(metrics.DURATION, "")).lower()


def _missing(export: Export, profile: Profile, untimed: int, failed: int) -> Iterator[Missing]:
    kernels = profile.kernels
    if export.damage:
        yield Missing("the end of the run", export.damage)
    if failed:
        reason = f"ncu could not measure {units.counted(failed, 'launch', 'launches')}"
        yield Missing("durations", reason, "Look for a fault with compute-sanitizer.")
    if untimed:
        reason = f"the file has none for {units.counted(untimed, 'launch', 'launches')}"
        yield Missing("durations", reason, f"Add {metrics.DURATION} to ncu's --metrics.")
    if not all(kernel.counts for kernel in kernels) or not profile.card:
        remedy = f"run `{COLLECT}`, and give gpuwhy report.ncu-rep"
        yield Missing("instructions", "the file has no counts for each instruction", remedy)
    has = {
        "FLOP counts": any(k.counts or any("flops" in c for c in k.counters) for k in kernels),
        "DRAM bytes": any("dram_bytes" in kernel.counters for kernel in kernels),
        "description of the card": profile.card is not None,
    }
    if lacking := [what for what, there in has.items() if not there]:
        reason = f"the file has no {', no '.join(lacking)}"
        yield Missing("roofline", reason, "Collect with `ncu --set roofline --csv --page raw`.")


def assemble(export: Export, decimal: str | None, variants: Sequence[Variant]) -> Profile:
    numbers = Numbers(export.launches, decimal)
    profile = Profile("gpuwhy-profile", 1, __version__, "", export.damage is None)
    profile.origin = f"Nsight Compute {export.layout}"
    groups = _groups(export, numbers, variants)
    codes: dict[int, int] = {}
    for number, (key, group) in enumerate(groups.items(), 1):
        kernel, typical = _kernel(number, key, group, numbers)
        if typical.instructions and (found := typical.instructions()):
            if id(found.code) not in codes:
                codes[id(found.code)] = len(profile.codes)
                profile.codes.append(found.code)
            kernel.code, kernel.counts = codes[id(found.code)], found.counts
            kernel.samples = {reason: row for reason, row in found.samples.items() if any(row)}
        profile.card = profile.card or card_of(typical, numbers, kernel.counters.get("sms"))
        profile.kernels.append(kernel)
    ran = {kernel.variant for kernel in profile.kernels}
    profile.variants = [variant for variant in variants if variant.id in ran]
    profile.cases = [Case(name) for name in dict.fromkeys(v.case for v in profile.variants)]
    profile.sources = export.sources
    untimed = [
        launch
        for group in groups.values()
        for launch, time in zip(group.launches, group.seconds, strict=True)
        if math.isnan(time)
    ]
    failed = sum(map(_has_failed, untimed))
    profile.complete &= not failed
    profile.missing = list(_missing(export, profile, len(untimed) - failed, failed))
    if excess := limits.excess(profile):
        raise Unusable(excess)
    return profile
