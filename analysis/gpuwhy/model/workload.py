"""What one launch asks of the card. A fix is a change to these amounts."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace

SECTOR_BYTES = 32
#: The amounts of a workload that are traffic beyond the L1.
TRAFFIC = (
    "dram_read_bytes", "dram_write_bytes", "l2_read_sectors", "l2_write_sectors",
    "l2_read_requests", "l2_write_requests",
)  # fmt: skip


@dataclass(frozen=True)
class Workload:
    dram_read_bytes: float = 0
    dram_write_bytes: float = 0
    l2_read_sectors: float = 0
    l2_write_sectors: float = 0
    l2_read_requests: float = 0
    l2_write_requests: float = 0
    #: Passes through the L1's data stage, for shared memory and for all else; and tag look-ups.
    shared_wavefronts: float = 0
    cache_wavefronts: float = 0
    tags: float = 0
    #: Warp instructions: all of them, and by pipe. `adu` runs barriers and indexed constants.
    instructions: float = 0
    alu: float = 0
    fma: float = 0
    fp64: float = 0
    xu: float = 0
    adu: float = 0
    tensor_seconds: float = 0
    atomic_seconds: float = 0
    blocks: float = 1
    warps: float = 1
    #: The warps that a multiprocessor can hold.
    warps_per_sm: float = 1
    #: The busy time of the mean multiprocessor, over that of the busiest.
    balance: float = 1
    #: Summed over warps, as if each had the card to itself: cycles waiting for global and local
    #: memory, and all the other cycles of its life.
    memory_cycles: float = 0
    path_cycles: float = 0

    def scaled(self, **factors: float) -> Workload:
        return replace(self, **{name: getattr(self, name) * by for name, by in factors.items()})

    def less(self, **amounts: float) -> Workload:
        return replace(self, **{n: max(getattr(self, n) - by, 0) for n, by in amounts.items()})

    def capped(self, **limits: float) -> Workload:
        return replace(self, **{n: min(getattr(self, n), limit) for n, limit in limits.items()})

    def changed(self, **values: float) -> Workload:
        return replace(self, **values)

    def work_scaled(self, factor: float) -> Workload:
        """Scales the work of the multiprocessors and the L2. DRAM traffic stays, as the caches
        already absorb repeats."""
        return self.scaled(**dict.fromkeys(_WORK, factor))

    def followed_by(self, before: Workload, after: Workload) -> Workload:
        """This workload, changed in the same proportions as `before` was to give `after`."""
        values = {}
        for name in _FIELDS:
            old, new = getattr(before, name), getattr(after, name)
            values[name] = getattr(self, name) * new / old if old else max(getattr(self, name), new)
        values["balance"] = min(values["balance"], 1)
        values["warps_per_sm"] = min(
            values["warps_per_sm"], max(self.warps_per_sm, after.warps_per_sm)
        )
        return Workload(**values)


_FIELDS = [field.name for field in fields(Workload)]
_NOT_WORK = ("dram_read_bytes", "dram_write_bytes", "blocks", "warps", "warps_per_sm", "balance")
_WORK = [name for name in _FIELDS if name not in _NOT_WORK]
