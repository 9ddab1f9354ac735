"""What the old side measured and the new one did not, which must not count as a speed-up."""

from collections.abc import Iterator
from dataclasses import dataclass

from gpuwhy.comparison import pairs
from gpuwhy.comparison.naming import some
from gpuwhy.comparison.result import Comparison, KernelChange
from gpuwhy.comparison.side import Side
from gpuwhy.diagnosis.kernels import MIN_SHARE


@dataclass(frozen=True)
class Gap:
    text: str
    #: Whether it leaves the gate undecided. If not, it is a note.
    blocks: bool


def _names_and_share(kernels: list[KernelChange], old: Side, total: float) -> tuple[str, float]:
    """Their names, the costliest first, and their share of the old `total`."""
    timed = [(old.kernels[k.old_id or ""].total_seconds, k.old_name or k.name) for k in kernels]
    names = [name for _, name in sorted(timed, reverse=True)]
    return some(names), sum(seconds for seconds, _ in timed) / (total or 1)


def _with_share(names: str, share: float) -> str:
    return f"{names} ({share:.1%} of the old kernels' time)"


def _unmeasured(kernels: list[KernelChange]) -> list[KernelChange]:
    return [kernel for kernel in kernels if kernel.old_seconds and not kernel.new_seconds]


def _fewer_launches(kernels: list[KernelChange], old: Side, new: Side) -> Iterator[Gap]:
    """One launch of each shape is compared, so the gate is blind if the costliest shape is gone."""
    fewer = [k for k in kernels if k.speedup and (k.new_launches or 0) < (k.old_launches or 0)]
    reshaped: list[KernelChange] = []
    alike: list[KernelChange] = []
    for kernel in fewer:
        was, now = old.kernels[kernel.old_id or ""], new.kernels[kernel.new_id or ""]
        (alike if pairs.shape(was) == pairs.shape(now) else reshaped).append(kernel)
    for chosen, blocks in ((reshaped, True), (alike, False)):
        names, share = _names_and_share(chosen, old, old.kernel_seconds)
        if share >= MIN_SHARE:
            how = "fewer launches, and another shape," if blocks else "fewer launches"
            yield Gap(f"the new file has {how} of {_with_share(names, share)}", blocks)


def of_kernels(comparison: Comparison, old: Side, new: Side) -> Iterator[Gap]:
    """The gaps among kernels. The totals of two whole runs include whatever replaced a kernel. In
    other files, a removed kernel looks the same as one that was not recorded."""
    if gone := _unmeasured(comparison.kernels):
        names, share = _names_and_share(gone, old, old.kernel_seconds)
        if comparison.per_launch:
            said = f"the new file has no time for {_with_share(names, share)}"
            yield Gap(f"{said}, and may not hold all the work", share >= MIN_SHARE)
        elif share >= MIN_SHARE:
            yield Gap(
                f"the new run never launches {_with_share(names, share)}: check its result", False
            )
    for kernel in comparison.kernels:
        if kernel.guessed and kernel.old_name != kernel.name:
            yield Gap(f"{kernel.old_name} is gone, and {kernel.name} is taken to replace it", False)
    if comparison.per_launch and not new.is_whole_run:
        yield from _fewer_launches(comparison.kernels, old, new)


def of_variants(comparison: Comparison, old: Side, new: Side) -> Iterator[Gap]:
    """The gaps among variants. A whole case may be left out of a run, but not part of one."""
    exempt = {v.id for side in (old, new) for v in side.profile.variants if v.fails_check}
    cases = {variant.case for variant in new.profile.variants}
    is_whole = new.profile.holds_every_launch
    expected = {v.id for v in old.profile.variants if v.case in cases or not is_whole}
    expected -= exempt
    lost = [
        change.name
        for change in comparison.variants
        if change.old_id in expected and change.old_seconds and not change.new_seconds
    ]
    if lost:
        yield Gap(f"the new run has no time for {some(lost)}", True)
    if is_whole:
        return
    # In an export, a variant's time is the sum of the kernels that were recorded.
    unmeasured = _unmeasured(comparison.kernels)
    for change in comparison.variants:
        own = [kernel for kernel in unmeasured if kernel.variant == change.new_id]
        total = sum(kernel.total_seconds for kernel in old.kernels_of[change.old_id])
        names, share = _names_and_share(own, old, total)
        if change.speedup and share >= MIN_SHARE:
            yield Gap(
                f"{change.name}: the new file has no time for {_with_share(names, share)}", True
            )
