"""The rows and sentences that all three forms of a comparison share."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from gpuwhy import units
from gpuwhy.comparison import noise
from gpuwhy.comparison.naming import TOTAL_NAMES, some
from gpuwhy.comparison.result import (
    Change,
    Comparison,
    FindingChange,
    Gate,
    PairedChange,
    Recording,
    Verdict,
)
from gpuwhy.report.words import sentence
from gpuwhy.rules import invalidates_time

_VERDICTS: dict[Verdict, str] = {
    "slower": "slower",
    "faster": "faster",
    "incomparable": "not comparable",
    "added": "only in the new",
    "removed": "only in the old",
    "same": "within the noise",
}
_FATES = {
    ("finding", "absent"): "gone",
    ("finding", "note"): "now only a note",
    ("finding", "unchecked"): "not checked in the new",
    ("finding", "finding"): "stays",
    ("absent", "finding"): "new",
    ("note", "finding"): "grew from a note",
    ("unchecked", "finding"): "not checked in the old",
}


@dataclass(frozen=True)
class Row:
    name: str
    old: str
    new: str
    verdict: Verdict
    change: str
    range: str
    why: str
    is_total: bool
    speedup: float | None


def about(side: Recording) -> str:
    what = " on ".join(filter(None, (side.program, side.card)))
    return ", ".join(filter(None, (side.file, what, side.recorded and f"recorded {side.recorded}")))


def _amount(change: Change) -> str:
    if change.speedup and change.verdict != "same":
        return f"{units.times(max(change.speedup, 1 / change.speedup))} {change.verdict}"
    return "too noisy to tell" if noise.is_inconclusive(change) else _VERDICTS[change.verdict]


def _range(change: Change) -> str:
    low, high = change.speedup_low, change.speedup_high
    if not (low and high):
        return ""
    if change.verdict == "same":
        digits = int(high / low < 1.15)
        return f"{1 / high - 1:+.{digits}%} to {1 / low - 1:+.{digits}%}"
    return " to ".join(map(units.times, (low, high) if low > 1 else (1 / high, 1 / low)))


def name_of(change: PairedChange) -> str:
    renamed = change.guessed and change.old_name != change.name
    return f"{change.old_name} -> {change.name}" if renamed else change.name


def _row(change: Change, name: str, is_total: bool = False) -> Row:
    old, new = (
        "" if seconds is None else units.seconds(seconds)
        for seconds in (change.old_seconds, change.new_seconds)
    )
    guess = ["paired by a guess"] if isinstance(change, PairedChange) and change.guessed else []
    why = "; ".join(filter(None, (change.reason, *change.remarks, *guess)))
    said = (_amount(change), _range(change), why)
    return Row(name, old, new, change.verdict, *said, is_total, change.speedup)


def by_weight(comparison: Comparison) -> list[PairedChange]:
    """The variants by the ratio of their change, or else the kernels by the time that changed."""
    if comparison.variants:
        order = list(_VERDICTS)
        return sorted(
            comparison.variants,
            key=lambda v: (order.index(v.verdict), min(v.speedup or 1, 1 / (v.speedup or 1))),
        )
    return [
        *sorted(
            comparison.kernels,
            key=lambda k: (
                comparison.per_launch and not (k.old_id and k.new_id),
                k.verdict == "same",
                -k.share * max(k.speedup or 1, 1),
            ),
        )
    ]


def _tally(changes: Sequence[Change]) -> str:
    counts = Counter(change.verdict for change in changes)
    return ", ".join(f"{counts[key]:,} {text}" for key, text in _VERDICTS.items() if counts[key])


def subject(comparison: Comparison) -> str:
    return "variant" if comparison.variants else "kernel"


def rows(comparison: Comparison, max_rows: int) -> tuple[list[Row], str | None]:
    """The rows of the largest changes and of the totals, and a summary of the other changes."""
    names = TOTAL_NAMES | ({"kernels": "the paired kernels"} if comparison.per_launch else {})
    changes = by_weight(comparison)
    shown = [_row(change, name_of(change)) for change in changes[:max_rows]]
    rest = changes[max_rows:]
    totals = [c for c in comparison.totals if c.name != "kernels" or len(changes) > 1]
    totals[:0] = filter(None, [comparison.loop])
    return (
        shown + [_row(change, names[change.name], is_total=True) for change in totals],
        f"{len(rest):,} more: {_tally(rest)}" if rest else None,
    )


def of_a_step(comparison: Comparison, max_rows: int) -> Iterator[tuple[str, list[Row]]]:
    """For a program with operators, a title and the largest changes, by line and by operator."""
    for title, changes in (("line", comparison.lines), ("operator", comparison.operators)):
        moved = [_row(change, change.name) for change in changes if change.verdict != "same"]
        if moved and comparison.operators:
            yield f"{title}, in a step", moved[:max_rows]


def _distrust(comparison: Comparison) -> str | None:
    for found in comparison.findings:
        if invalidates_time(found.rule) and found.old == "absent":
            return f"A new time is not to be trusted: {finding_name(found)}."
        if invalidates_time(found.rule) and found.new == "absent" and not found.variant:
            return f"An old time was not to be trusted: {finding_name(found)}, which is gone."
    if not (comparison.old.complete and comparison.new.complete):
        return "A run or its file was cut short, so only a part of it is compared."
    return None


def headline(comparison: Comparison) -> str:
    if distrust := _distrust(comparison):
        return distrust
    totals = {change.name: change for change in comparison.totals if not comparison.per_launch}
    order = ["job", "kernels", "wall"]
    if (loop := comparison.loop) and loop.verdict != "same":
        totals[loop.name], order = loop, [loop.name, "job"]
    moved = [
        f"{TOTAL_NAMES[name]} {'are' if name == 'kernels' else 'is'} {_amount(totals[name])}"
        for name in order
        if name in totals and totals[name].verdict in ("faster", "slower")
    ]
    changes = comparison.variants or comparison.kernels
    if moved:
        return sentence(", and ".join(moved[:2]))
    if not changes:
        return "Neither run has a kernel."
    if all(change.verdict == "same" for change in changes):
        if any(noise.is_inconclusive(change) for change in changes):
            return "Some times moved far, but vary too much to tell whether they changed."
        return "No time changed beyond the noise."
    if len(changes) == 1:
        return f"{name_of(changes[0])} is {_amount(changes[0])}."
    return f"Of {units.counted(len(changes), subject(comparison))}: {_tally(changes)}."


def fate(found: FindingChange) -> str:
    return _FATES[found.old, found.new]


def finding_name(found: FindingChange) -> str:
    where = found.variant or found.kernel
    return f"{found.rule} in {where}" if where else found.rule


def finding_detail(found: FindingChange) -> str:
    """The predicted and the measured gain of a finding that was fixed, or else its summary."""
    if found.speedup and found.speedup_low and found.speedup_high and found.measured_speedup:
        return (
            f"{units.times(found.speedup)} predicted ({units.times(found.speedup_low)} to"
            f" {units.times(found.speedup_high)}), {units.times(found.measured_speedup)} measured"
        )
    here = found.file and found.new == "finding"
    return f"{found.summary} ({found.file}:{found.line})" if here else found.summary


def staying(comparison: Comparison) -> str:
    return some([finding_name(found) for found in comparison.findings if found.old == found.new])


def gate_line(gate: Gate) -> str:
    status = "could not be decided" if gate.status == "undecided" else gate.status
    return f"The {100 * gate.limit:g}% gate {status}"


def footnotes(comparison: Comparison) -> Iterator[str]:
    changes = comparison.variants or comparison.kernels
    if comparison.per_launch and changes:
        yield "A kernel's time is that of one launch."
    if any(change.spread_assumed for change in changes):
        yield (
            "Where a file holds no spread, launches are assumed to vary by"
            f" {units.percent(noise.ASSUMED_SPREAD)}."
        )
    moved = [change for change in changes if change.verdict in ("faster", "slower")]
    if any(not (c.reason or (c.old_bound and c.new_bound)) for c in moved):
        yield "A reason needs counts for a kernel in both files: measured, or sure from its code."
