"""Picks the kernels to analyse in detail, and the launches that the later runs probe."""

import re
from collections.abc import Sequence

import msgspec

from gpuwhy.names import short_name
from gpuwhy.record import journal
from gpuwhy.trace.launches import Traced
from gpuwhy.trace.shape import Launch

MAX_TARGETS = 24
# The costliest kernels are probed until they cover COVERED_SHARE of the time, but none that has
# less than MIN_SHARE.
COVERED_SHARE = 0.98
MIN_SHARE = 0.005


def _obstacle(traced: Traced, to_probe: bool) -> str | None:
    if traced.from_device:
        return "CUPTI does not trace kernels that are launched from the device"
    if not traced.launch.blocks:
        return "it was launched in too many different shapes"
    if traced.kernel.library in ("NCCL", "NVSHMEM") or re.match(
        r"(void )?(nccl|nvshmem)", traced.kernel.name
    ):
        return "it talks to other ranks, and cannot be replayed safely"
    if not to_probe:
        return None
    if traced.launches_work:
        return "it launches kernels from the device, whose counts would pass for its own"
    if traced.occurrence is None:
        return "the call that launched it was not traced"
    return None


def choose(
    traced: Sequence[Traced], pattern: re.Pattern[str] | None, to_probe: bool = True
) -> list[Traced]:
    """The kernels to analyse, costliest first. Sets `skipped` on each of the others to say why."""
    wanted = []
    for entry in traced:
        name = entry.kernel.name
        if pattern and not (pattern.search(name) or pattern.search(short_name(name))):
            entry.kernel.skipped = "it does not match --kernel"
        else:
            wanted.append(entry)
    total, covered = sum(entry.kernel.total_seconds for entry in wanted), 0.0
    chosen: list[Traced] = []
    for entry in sorted(wanted, key=lambda entry: -entry.kernel.total_seconds):
        minor = covered >= COVERED_SHARE * total or entry.kernel.total_seconds < MIN_SHARE * total
        covered += entry.kernel.total_seconds
        if len(chosen) >= MAX_TARGETS or (minor and chosen and not pattern):
            entry.kernel.skipped = "it holds little of the time; name it with --kernel"
        elif obstacle := _obstacle(entry, to_probe):
            entry.kernel.skipped = obstacle
        else:
            chosen.append(entry)
    return chosen


def scope(traced: Traced) -> str:
    """The id of a target in the journals. Ranks that run the same kernel share one."""
    return "/".join(
        map(
            str,
            (
                *traced.launch.grid,
                *traced.launch.block,
                traced.launch.registers,
                traced.launch.dynamic_shared,
                traced.launch.symbol.replace(" ", ""),
            ),
        )
    )


def as_json_lines(targets: Sequence[Traced]) -> bytes:
    """The file from which the collector learns what to probe in a later run."""
    records: dict[str, journal.Target] = {}
    for target in targets:
        assert target.occurrence is not None  # `choose` passes over the others.
        # The collector compares it with the arguments of a launch call, which tell no more.
        symbol, grid, block, dynamic_shared = target.launch.key
        launch = Launch(grid, block, dynamic_shared=dynamic_shared, symbol=symbol)
        name = scope(target)
        records.setdefault(name, journal.Target(name, target.occurrence, launch, target.in_graph))
    return msgspec.json.Encoder().encode_lines(records.values())
