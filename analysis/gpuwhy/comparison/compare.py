"""From two diagnoses to a comparison."""

from collections.abc import Iterator

from gpuwhy import units
from gpuwhy.comparison import gate, pairs, places, totals
from gpuwhy.comparison.findings import finding_changes
from gpuwhy.comparison.kernels import kernel_changes
from gpuwhy.comparison.loops import loop_change
from gpuwhy.comparison.naming import some
from gpuwhy.comparison.result import Comparison, KernelChange, Recording
from gpuwhy.comparison.side import Side
from gpuwhy.comparison.variants import variant_change
from gpuwhy.diagnosis.kernels import MIN_SHARE
from gpuwhy.diagnosis.result import Diagnosis
from gpuwhy.errors import GpuwhyError

# A gain beyond this is as likely to be lost work as a fix.
_SUSPICIOUS_GAIN = 10


def _recording(file: str, side: Side) -> Recording:
    profile = side.profile
    return Recording(
        file,
        profile.program.name if profile.program else None,
        profile.card.name if profile.card else None,
        profile.recorded,
        profile.complete,
    )


def _kind(side: Side) -> str:
    if side.profile.program:
        only = side.profile.program.only_range
        return f"the range {only} of a program" if only else "a program's trace"
    return "a run of the bench" if side.profile.holds_every_launch else "an export"


def _contents(side: Side) -> str:
    kernels = sorted(side.profile.kernels, key=lambda kernel: -kernel.total_seconds)
    names = list(dict.fromkeys([v.id for v in side.profile.variants] or map(side.name, kernels)))
    return some(names) or "no kernels"


def _add_variants(comparison: Comparison, old: Side, new: Side) -> None:
    for pair in pairs.of_variants(old.profile.variants, new.profile.variants):
        change, kernels = variant_change(pair, old, new)
        comparison.variants.append(change)
        comparison.kernels += kernels


def _add_kernels(comparison: Comparison, old: Side, new: Side) -> None:
    """Totals are compared only if both sides hold every launch."""
    whole = old.is_whole_run and new.is_whole_run and _kind(old) == _kind(new)
    paired = pairs.of_kernels(old.profile.kernels, new.profile.kernels)
    comparison.per_launch = not whole
    comparison.kernels = kernels = kernel_changes(paired, old, new, per_launch=not whole)
    comparison.totals = (
        totals.of_runs(paired, kernels, old, new)
        if whole
        else totals.of_launches(paired, kernels, old, new)
    )
    if whole and comparison.totals[0].verdict != "incomparable":
        comparison.loop = loop_change(paired, old, new)
    if comparison.loop and comparison.loop.name == "step":
        places.add_to(comparison, old, new)


def _may_be_emptied(kernel: KernelChange, comparison: Comparison, old: Side, new: Side) -> bool:
    """Whether a kernel sped up implausibly, with nothing to show that it still does its work."""
    predicted = [f.speedup_high or 0 for f in old.result.findings if f.kernel_id == kernel.old_id]
    return (
        (kernel.speedup or 0) > max([_SUSPICIOUS_GAIN, *predicted])
        and (comparison.per_launch or kernel.old_launches == kernel.new_launches)
        and old.kernels[kernel.old_id or ""].total_seconds >= MIN_SHARE * old.kernel_seconds
        and not new.can_show_lost_work(kernel.new_id or "")
        and not any(variant.check for variant in new.profile.variants)
    )


def _warnings(comparison: Comparison, old: Side, new: Side) -> Iterator[str]:
    was, now = comparison.old, comparison.new
    if old.profile == new.profile:
        yield "both files hold the same recording"
    same_card = old.has_card_of(new)
    if same_card is False:
        yield f"the cards differ ({was.card}, then {now.card}): a change may not be the code's"
    elif same_card is None:
        yield "a file does not name its card, so the cards may differ"
    if same_card is not False and (clocks := old.clocks_if_unlike(new)):
        before, after = (units.scaled(clock, "Hz") for clock in clocks)
        yield f"the clocks differ ({before}, then {after}): a change may not be the code's"
    if _kind(old) != _kind(new):
        yield (
            f"the old file is {_kind(old)} and the new one {_kind(new)}: only kernels are"
            " compared, and their caches may have been warm in one and cold in the other"
        )
    paired = [kernel for kernel in comparison.kernels if kernel.old_id and kernel.new_id]
    share = sum(kernel.share for kernel in paired if not kernel.guessed)
    known = comparison.variants or comparison.is_one_program
    if not known and new.kernel_seconds and share < gate.MIN_PAIRED:
        yield (
            f"the kernels that were paired by name hold {units.percent(share)} of the new time: are"
            " these runs of the same program?"
        )
    for kernel in paired:
        if kernel.speedup and _may_be_emptied(kernel, comparison, old, new):
            yield (
                f"{kernel.name} is {units.times(kernel.speedup)} faster, and the new file cannot"
                " show that it still does its work: check its result"
            )
    for warning in dict.fromkeys(old.result.warnings + new.result.warnings):
        sides = [side.label for side in (old, new) if warning in side.result.warnings]
        yield f"{' and '.join(sides)}: {warning}"


def compare(
    before: Diagnosis, after: Diagnosis, files: tuple[str, str], limit: float | None = None
) -> Comparison:
    """With a `limit`, a slowdown of more than that fraction fails the gate."""
    old, new = Side("old", before), Side("new", after)
    comparison = Comparison(old=_recording(files[0], old), new=_recording(files[1], new))
    if old.profile.variants and new.profile.variants:
        _add_variants(comparison, old, new)
    else:
        _add_kernels(comparison, old, new)
    changes = comparison.variants or comparison.kernels
    if not comparison.is_one_program and not any(
        change.old_id and change.new_id for change in changes
    ):
        raise GpuwhyError(
            f"nothing to compare: {files[0]} has {_contents(old)}, and {files[1]} has"
            f" {_contents(new)}"
        )
    comparison.findings = finding_changes(comparison, old, new)
    comparison.warnings = list(_warnings(comparison, old, new))
    if limit is not None:
        comparison.gate = gate.decide(comparison, old, new, limit)
    return comparison
