"""Picks the kernels to analyse in detail, and the launches that the later runs probe."""

import re
from collections.abc import Collection, Sequence

import msgspec

from gpuwhy.library_names import collective_of_kernel
from gpuwhy.names import matches
from gpuwhy.record import journal
from gpuwhy.trace.launches import Traced

MAX_TARGETS = 24
# The costliest kernels are probed until they cover COVERED_SHARE of the time, but none that has
# less than MIN_SHARE.
COVERED_SHARE = 0.98
MIN_SHARE = 0.005
# PC samples are taken of the costliest kernel, and of the others that have this share of the time.
MIN_SAMPLED_SHARE = 0.03
# The sampler takes one sample every 2,048 cycles, so a shorter launch gives too few to use.
MIN_SAMPLED_SECONDS = 5e-6
# A kernel of the set-up counts only if it is the user's own, and has this share of the loops' time.
MIN_SHARE_OF_LOOPS = 0.5


def costs(traced: Sequence[Traced]) -> dict[str, float]:
    """For each kernel's id, the time by which it is ranked: that in the program's loops, if there
    are any. So an autotuner's trials do not use up the probes."""
    in_loops = sum(entry.loop_seconds or 0 for entry in traced)

    def cost(entry: Traced) -> float:
        seconds = entry.kernel.total_seconds
        if entry.loop_seconds is None:
            return seconds
        is_large = not entry.kernel.library and seconds >= MIN_SHARE_OF_LOOPS * in_loops
        return entry.loop_seconds or min(seconds, in_loops) * is_large

    return {entry.kernel.id: cost(entry) for entry in traced}


def _obstacle(traced: Traced, to_probe: bool) -> str | None:
    if traced.from_device:
        return "CUPTI does not trace kernels that are launched from the device"
    if not traced.launch.blocks:
        return "it was launched in too many different shapes"
    name = traced.kernel.name
    is_named_so = re.match(r"(void )?(nccl|nvshmem)", name) or collective_of_kernel(name)
    if traced.kernel.library in ("NCCL", "NVSHMEM") or is_named_so:
        return "it talks to other ranks, and cannot be replayed safely"
    if not to_probe:
        return None
    if traced.launches_work:
        return "it launches kernels from the device, whose counts would pass for its own"
    if traced.kernel.occurrence is None:
        return "the call that launched it was not traced"
    return None


def choose(
    traced: Sequence[Traced], pattern: re.Pattern[str] | None, to_probe: bool = True
) -> list[Traced]:
    """The kernels to analyse, costliest first. Sets `skipped` on each of the others to say why."""
    wanted = []
    for entry in traced:
        if pattern and not matches(pattern, entry.kernel.name):
            entry.kernel.skipped = "it does not match --kernel"
        else:
            wanted.append(entry)
    cost = costs(traced)
    total, covered = sum(cost[entry.kernel.id] for entry in wanted), 0.0
    chosen: list[Traced] = []
    for entry in sorted(wanted, key=lambda e: (-cost[e.kernel.id], -e.kernel.total_seconds)):
        minor = covered >= COVERED_SHARE * total or cost[entry.kernel.id] < MIN_SHARE * total
        covered += cost[entry.kernel.id]
        if len(chosen) >= MAX_TARGETS or (minor and chosen and not pattern):
            is_set_up = entry.loop_seconds == 0
            why = "it runs only outside the loop" if is_set_up else "it holds little of the time"
            entry.kernel.skipped = f"{why}; name it with --kernel"
        elif obstacle := _obstacle(entry, to_probe):
            entry.kernel.skipped = obstacle
        else:
            chosen.append(entry)
    return chosen


def are_all_in_libraries(traced: Sequence[Traced]) -> bool:
    """Whether the kernels that are not a library's hold too little time for a finding."""
    cost = costs(traced)
    own = sum(cost[entry.kernel.id] for entry in traced if not entry.kernel.library)
    return own < MIN_SAMPLED_SHARE * sum(cost.values())


def worth_sampling(probed: Sequence[Traced], traced: Sequence[Traced]) -> list[Traced]:
    """Those of the `probed` kernels, which come costliest first, that get PC samples. `traced` is
    all of the program's kernels."""
    cost = costs(traced)
    least = MIN_SAMPLED_SHARE * sum(cost.values())
    return [
        entry
        for rank, entry in enumerate(probed)
        if (rank == 0 or cost[entry.kernel.id] >= least)
        and entry.kernel.typical_seconds >= MIN_SAMPLED_SECONDS
    ]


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


def can_take_all_probes(targets: Sequence[Traced]) -> bool:
    """Whether the run for counters can go on to the other probes. A sampler that starts after a
    graph was instantiated cannot name its kernels."""
    return not any(target.kernel.in_graph for target in targets)


def as_json_lines(
    targets: Sequence[Traced], sampled: Collection[str] = (), in_full: Collection[str] = ()
) -> bytes:
    """The file from which the collector learns what to probe in a later run. `sampled` are the
    scopes of those that are to get PC samples, and `in_full` of those that need all counters."""
    goes_on = can_take_all_probes(targets)
    records: dict[str, journal.Target] = {}
    for target in targets:
        kernel = target.kernel
        assert kernel.occurrence is not None  # `choose` passes over the others.
        launch, name = target.launch.as_called(), scope(target)
        alike = target.alike if goes_on else []
        records.setdefault(
            name,
            journal.Target(
                name,
                kernel.occurrence,
                launch,
                kernel.in_graph,
                alike,
                name in sampled,
                kernel.typical_seconds,
                name in in_full,
            ),
        )
    return msgspec.json.Encoder().encode_lines(records.values())
