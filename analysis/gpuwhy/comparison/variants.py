"""How each benchmark variant's time changed."""

from gpuwhy import units
from gpuwhy.comparison import noise, pairs
from gpuwhy.comparison.kernels import kernel_changes, time_of
from gpuwhy.comparison.pairs import Pair
from gpuwhy.comparison.result import KernelChange, PairedChange
from gpuwhy.comparison.side import Side
from gpuwhy.profile.cases import Variant


def _time(variant: Variant, side: Side, of_kernels: bool) -> noise.Time | None:
    """An export times only a variant's kernels, and not its fills and copies."""
    timing, kernels = variant.timing, side.kernels_of[variant.id]
    if not of_kernels:
        return noise.sampled(timing.seconds, timing.spread, timing.samples) if timing else None
    if kernels and all(kernel.timed for kernel in kernels):
        return noise.total(time_of(kernel, side, per_launch=False) for kernel in kernels)
    return None


def _other_size(old: Variant, new: Variant) -> str | None:
    if old.size == new.size:
        return None
    sizes = f"the size went from {units.count(old.size)} to {units.count(new.size)}"
    if not (old.timing and new.timing):
        return sizes
    rates = (units.bandwidth(t.least_bytes / t.seconds) for t in (old.timing, new.timing))
    return f"{sizes}, and the useful bandwidth from {' to '.join(rates)}"


def _explain_by_kernels(change: PairedChange, kernels: list[KernelChange]) -> None:
    """Takes the reason from the kernel whose time moved most in the variant's direction."""
    sign = 1 if change.verdict == "faster" else -1
    mover = max(
        kernels, key=lambda k: sign * ((k.old_seconds or 0) - (k.new_seconds or 0)), default=None
    )
    if mover and mover.verdict == change.verdict:
        change.reason, change.remarks = mover.reason, mover.remarks
    elif mover and mover.verdict in ("added", "removed"):
        change.remarks = [f"the kernel {mover.name} was {mover.verdict}"]


def variant_change(
    pair: Pair[Variant], old: Side, new: Side
) -> tuple[PairedChange, list[KernelChange]]:
    """A variant's change, with those of its kernels if both sides have it."""
    change = PairedChange(name="", verdict="added" if pair.new else "removed", guessed=pair.guessed)
    if before := pair.old:
        change.name = change.old_name = change.old_id = before.id
        row = next(row for row in old.result.variants if row.id == before.id)
        change.old_seconds, change.old_bound = row.seconds, row.bound
    if after := pair.new:
        change.name = change.new_id = after.id
        row = next(row for row in new.result.variants if row.id == after.id)
        change.new_seconds, change.new_bound = row.seconds, row.bound
    if not (before and after):
        return change, []
    paired = pairs.of_kernels(old.kernels_of[before.id], new.kernels_of[after.id])
    kernels = kernel_changes(paired, old, new, per_launch=False)
    for kernel in kernels:
        kernel.variant = after.id
    of_kernels = not (old.profile.holds_every_launch and new.profile.holds_every_launch)
    was, now = _time(before, old, of_kernels), _time(after, new, of_kernels)
    why = new.objection(after.id) or old.objection(before.id) or _other_size(before, after)
    if why or not (was and now):
        for each in (change, *(k for k in kernels if k.speedup)):
            noise.disqualify(each, why or f"it was not timed in the {'new' if was else 'old'} run")
    else:
        noise.judge(change, was, now)
        if change.verdict != "same":
            _explain_by_kernels(change, kernels)
    return change, kernels
