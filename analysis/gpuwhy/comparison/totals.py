"""How the totals changed: all the kernels, a program's job, and its wall time."""

from collections import Counter
from dataclasses import dataclass

from gpuwhy import units
from gpuwhy.comparison import noise
from gpuwhy.comparison.kernels import times
from gpuwhy.comparison.pairs import Pair
from gpuwhy.comparison.result import Change, KernelChange
from gpuwhy.comparison.side import Side
from gpuwhy.profile.format import Kernel, Profile
from gpuwhy.profile.program import CallKind

_COUNTED: dict[CallKind, str] = {
    "launch": "launch calls",
    "copy_to_device": "copies",
    "copy_to_host": "copies",
    "copy_on_device": "copies",
    "allocate": "allocations",
    "sync": "waits for the GPU",
    "compile": "compilations",
}
# A program that polls, or a framework's cache, makes a few calls more or fewer by chance.
_MIN_RATIO = 1.05
_MIN_CALLS = 5
_MIN_BYTES = 2**20


@dataclass(frozen=True)
class CallChange:
    """A count that moved. Unlike the host's times, these have next to no noise."""

    text: str
    rose: bool


def _counts(profile: Profile) -> Counter[str]:
    counts: Counter[str] = Counter()
    for calls in profile.program.calls if profile.program else []:
        if label := _COUNTED.get(calls.kind):
            counts[label] += calls.count
        if calls.kind in ("copy_to_device", "copy_to_host"):
            counts["bytes copied"] += int(calls.bytes)
            counts["pageable bytes"] += int(calls.bytes) * calls.pageable
    return counts


def call_changes(old: Profile, new: Profile) -> list[CallChange]:
    before, after, changes = _counts(old), _counts(new), []
    for label in dict.fromkeys([*_COUNTED.values(), "bytes copied", "pageable bytes"]):
        is_bytes = "bytes" in label
        fewer, more = sorted((before[label], after[label]))
        min_difference = _MIN_BYTES if is_bytes else _MIN_CALLS
        if more >= max(_MIN_RATIO * fewer, fewer + min_difference):
            start, end = (
                units.scaled(count, "B") if is_bytes else units.count(count)
                for count in (before[label], after[label])
            )
            changes.append(CallChange(f"{label} went from {start} to {end}", more == after[label]))
    return changes


def overlap(profile: Profile) -> float:
    """The mean number of kernels that run at once, while any does."""
    busy = profile.program.ledger.get("kernels", 0) if profile.program else 0
    return sum(kernel.total_seconds for kernel in profile.kernels) / busy if busy else 1


def _outside_kernels(side: Side) -> dict[str, float]:
    facts = side.diagnosis.program_facts
    if facts is None:
        return {}
    kernels = facts.seconds("kernels")
    return {"job": facts.steady - kernels, "wall": max(facts.wall - kernels, 0)}


def of_runs(
    paired: list[Pair[Kernel]], kernels: list[KernelChange], old: Side, new: Side
) -> list[Change]:
    """The totals of two whole runs. Time in which kernels overlap is counted once."""
    both = [times(pair, old, new, per_launch=False) for pair in paired]
    before = noise.total(time for time, _ in both if time).scaled(1 / (overlap(old.profile) or 1))
    after = noise.total(time for _, time in both if time).scaled(1 / (overlap(new.profile) or 1))
    totals = [noise.between("kernels", before, after)]
    was, now = _outside_kernels(old), _outside_kernels(new)
    for name in was:
        start = noise.total([before, noise.on_host(was[name])])
        totals.append(noise.between(name, start, noise.total([after, noise.on_host(now[name])])))
        if name == "job":
            rose = totals[-1].verdict != "faster"
            calls = call_changes(old.profile, new.profile)
            totals[-1].remarks = [each.text for each in calls if each.rose == rose]
    objections = [f"the {s.label} run has no kernels" for s in (new, old) if not s.profile.kernels]
    for kernel in kernels:
        one, other = old.objection(kernel.old_id or ""), new.objection(kernel.new_id or "")
        if not (one and other):
            objections += filter(None, (other, one))
    for change in totals if objections else []:
        noise.disqualify(change, objections[0])
    return totals


def of_launches(
    paired: list[Pair[Kernel]], kernels: list[KernelChange], old: Side, new: Side
) -> list[Change]:
    """The total of the kernels paired by name, as if each ran as often as on the new side."""
    before, after = [], []
    for pair, change in zip(paired, kernels, strict=True):
        was, now = times(pair, old, new, per_launch=True)
        if pair.new and was and now and change.speedup and not pair.guessed:
            launches = round(pair.new.shape_seconds / (now.seconds or 1)) or 1
            before.append(was.scaled(launches))
            after.append(now.scaled(launches))
    if len(after) < 2:
        return []
    return [noise.between("kernels", noise.total(before), noise.total(after))]
