"""Finds a line that makes launch after launch, each on data of its own."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from gpuwhy.profile.program import Calls
from gpuwhy.profile.types import MemoryUse

MIN_BATCH = 16
# The share of all the launches that must be from the one line.
_MIN_SHARE = 0.9


def _are_independent(launches: list[MemoryUse]) -> bool:
    """Whether some pointer is new in each launch of a batch, and none passes from one parameter to
    another, as a result does that is the next launch's input."""
    batch = launches[:MIN_BATCH]
    by_offset: dict[int, set[int]] = defaultdict(set)
    for use in batch:
        for offset, buffer in use.buffers.items():
            by_offset[offset].add(buffer)
    # A product that accumulates is given its result twice.
    varying = {frozenset(buffers) for buffers in by_offset.values() if len(buffers) > 1}
    are_apart = len(frozenset().union(*varying)) == sum(map(len, varying))
    return are_apart and any(len(buffers) == MIN_BATCH for buffers in varying)


def batchable_sites(uses: Sequence[MemoryUse], groups: Sequence[Calls]) -> frozenset[int]:
    by_group: dict[int, list[MemoryUse]] = defaultdict(list)
    for use in uses:
        if use.group is not None:
            by_group[use.group].append(use)
    launches: Counter[int | None] = Counter()
    for group, own in by_group.items():
        launches[groups[group].site] += len(own)
    return frozenset(
        site
        for site, count in launches.items()
        if site is not None and count >= _MIN_SHARE * len(uses)
        if all(_are_independent(own) for n, own in by_group.items() if groups[n].site == site)
    )
