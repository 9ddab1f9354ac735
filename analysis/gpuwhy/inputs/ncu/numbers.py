"""Numbers as any locale writes them, in any of Nsight Compute's units."""

import re
from collections.abc import Iterable
from functools import cached_property, lru_cache

from gpuwhy.inputs.decimals import (
    AMBIGUOUS,
    EITHER_WAY,
    GROUPING,
    MARKS,
    SECONDS,
    as_float,
    mark_in,
    other_mark,
)
from gpuwhy.inputs.ncu import metrics
from gpuwhy.inputs.ncu.launches import Launched
from gpuwhy.inputs.reader import Unusable

MAX_VALUE = 1e21

_MAX_LENGTH = 100
# A count of instances, or their list, may follow the value.
_NUMBER = re.compile(rf"\s*\+?(\d[\d.,{GROUPING}]*?)([eE][+-]?\d\d?)?\s*%?(?:\s[({{].*)?\s*")
_PLAIN = re.compile(r"\d{1,20}(?:[.,](?:\d\d?|\d{4,20}))?")
_MULTIPLES = {"": 1.0, "k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12, "p": 1e15}
_FRACTIONAL = re.compile(r"\.avg|\.ratio|per_cycle|per_second|waves|pct")


def _scale_of_part(part: str) -> float | None:
    if time := re.fullmatch(r"(.?)s(?:ec(?:ond)?s?)?", part):
        return SECONDS.get(time[1])
    if multiple := re.fullmatch(r"([kmgtp]?)(?:bytes?|b|hz)", part):
        return _MULTIPLES[multiple[1]]
    return None if re.search(r"byte|second|hz", part) else 1


@lru_cache(maxsize=4096)
def _scale(metric: str, unit: str) -> float | None:
    """The factor that converts `unit` to seconds and bytes. None if the unit is unknown, or if the
    metric needs one and has none."""
    unit = unit.strip().lower()
    if metric.startswith("gpu__time") or metric in (metrics.SHORTEST, metrics.LONGEST):
        return _scale_of_part(unit) if re.fullmatch(r".?s(ec(ond)?s?)?", unit) else None
    if not unit and re.search(r"bytes|per_second|shared_mem_per", metric):
        return None
    above, _, below = unit.partition("/")
    numerator, denominator = _scale_of_part(above), _scale_of_part(below)
    return numerator / denominator if numerator and denominator else None


def _mark_by_kind(digits: str, metric: str, unit: str) -> str | None:
    """The decimal mark of an ambiguous number, if the kind of metric decides it: no percentage
    reaches 1,000, and a count in its base unit is a whole number."""
    if not EITHER_WAY.fullmatch(digits):
        return None
    if metrics.is_percent(metric):
        return digits[-4]
    scale = _scale(metric, unit)
    if metric.startswith("gpu__time"):
        is_whole = scale == SECONDS["n"]
    else:
        is_whole = scale == 1 and not _FRACTIONAL.search(metric)
    return other_mark(digits[-4]) if is_whole else None


class Numbers:
    """Parses the values of one file. An ambiguous number such as 31.872 is resolved by the kind of
    its metric, then by the user's --decimal, and then by the file's other numbers."""

    def __init__(self, launches: Iterable[Launched], decimal: str | None) -> None:
        self._launches, self._given = launches, MARKS.get(decimal or "")

    @cached_property
    def _marks(self) -> dict[str, set[str]]:
        """For each metric, the decimal marks that its unambiguous values use. They are kept by
        metric because Nsight Compute's GUI can use different marks in different columns."""
        marks: dict[str, set[str]] = {}
        cells = {
            (metric, launch.units[metric], value)
            for launch in self._launches
            for metric, value in launch.values.items()
        }
        for metric, unit, value in cells:
            number = _NUMBER.fullmatch(value[:_MAX_LENGTH]) if isinstance(value, str) else None
            if number and (mark := mark_in(number[1]) or _mark_by_kind(number[1], metric, unit)):
                marks.setdefault(metric, set()).add(mark)
        return marks

    def _settled(self, digits: str, metric: str, unit: str) -> str:
        if mark := _mark_by_kind(digits, metric, unit) or self._given:
            return mark
        marks = self._marks.get(metric) or set().union(*self._marks.values())
        if len(marks) == 1:
            return next(iter(marks))
        raise Unusable(f"gives {metric} as {digits} {unit}, {AMBIGUOUS}")

    def value(self, launch: Launched, metric: str) -> float | None:
        """A metric's value in seconds and bytes, or None if it is absent, "n/a" or "nan"."""
        written = launch.values.get(metric)
        if written is None:
            return None
        unit = launch.units[metric]
        if isinstance(written, str) and _PLAIN.fullmatch(written):
            written = float(written.replace(",", "."))
        elif isinstance(written, str):
            number = _NUMBER.fullmatch(written[:_MAX_LENGTH])
            if number is None:
                return None
            digits = number[1]
            if EITHER_WAY.fullmatch(digits):
                mark = digits[-4] if number[2] else self._settled(digits, metric, unit)
            else:
                mark = mark_in(digits) or "."
            if (written := as_float(digits, mark, number[2] or "")) is None:
                return None
        scale = _scale(metric, unit)
        if scale is None and metric == metrics.DURATION:
            raise Unusable(
                f"gives durations in {f'{unit!r}, an unknown unit' if unit else 'no unit'}: export"
                " it again, and keep its units"
            )
        return written * scale if scale and 0 <= written * scale <= MAX_VALUE else None

    def quantity(self, launch: Launched, name: str) -> float | None:
        for metric in metrics.QUANTITIES[name]:
            if metric in launch.values and (value := self.value(launch, metric)) is not None:
                return value
        return None
