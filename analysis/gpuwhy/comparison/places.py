"""How the GPU's time changed on each of the user's lines, and in each operator."""

from collections import Counter
from collections.abc import Iterator

from gpuwhy.comparison import noise
from gpuwhy.comparison.result import Change, Comparison
from gpuwhy.comparison.side import Side
from gpuwhy.profile.types import Location

#: A time, and the number of steps that it is the mean of.
_Time = tuple[float, int]


def _change(name: str, old: _Time | None, new: _Time | None) -> Change:
    if old and new:
        return noise.between(name, *(noise.sampled(s, None, steps) for s, steps in (old, new)))
    return Change(
        name=name,
        verdict="added" if new else "removed",
        old_seconds=old[0] if old else None,
        new_seconds=new[0] if new else None,
    )


def _texts(side: Side, lines: dict[Location, _Time]) -> dict[str, Location]:
    """The lines whose text no other has."""
    sources = side.profile.sources
    texts = {at: sources.get(at.file, {}).get(at.line, "").strip() for at in lines}
    counts = Counter(texts.values())
    return {text: at for at, text in texts.items() if text and counts[text] == 1}


def _line_changes(old: Side, new: Side, steps: list[int]) -> Iterator[Change]:
    """An edit moves the lines below it, so they are paired by their text first."""
    before, after = (
        {
            Location(r.file, r.line): (r.seconds / n, n)
            for r in side.result.lines
            if r.file and r.line
        }
        for side, n in zip((old, new), steps, strict=True)
    )
    was = _texts(old, before)
    moved = {at: was[text] for text, at in _texts(new, after).items() if text in was}
    paired = {at: before.pop(source) for at, source in moved.items()}
    for at, time in after.items():
        change = _change(f"{at.file}:{at.line}", paired.get(at) or before.pop(at, None), time)
        if moved.get(at, at) != at:
            change.remarks = [f"it was {moved[at].file}:{moved[at].line}"]
        yield change
    yield from (_change(f"{at.file}:{at.line}", time, None) for at, time in before.items())


def _operator_changes(old: Side, new: Side, steps: list[int]) -> Iterator[Change]:
    before: dict[str, _Time] = {}
    after = before.copy()
    for times, side, count in zip((before, after), (old, new), steps, strict=True):
        for row in side.result.operators:
            times[row.name] = times.get(row.name, (0, 0))[0] + row.seconds / count, count
    if before and after:
        yield from (_change(name, before.get(name), after.get(name)) for name in before | after)


def add_to(comparison: Comparison, old: Side, new: Side) -> None:
    """For two runs whose loops have the same step."""
    steps = [side.result.loop.iterations for side in (old, new) if side.result.loop]

    def moved(change: Change) -> float:
        return -abs((change.new_seconds or 0) - (change.old_seconds or 0))

    comparison.lines = sorted(_line_changes(old, new, steps), key=moved)
    comparison.operators = sorted(_operator_changes(old, new, steps), key=moved)
