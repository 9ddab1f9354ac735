"""Formats and parses numbers with their units."""

import re
from decimal import Decimal

from gpuwhy.errors import GpuwhyError

_PREFIXES = ((1e15, "P"), (1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k"))
_MULTIPLES = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "ki": 2**10, "mi": 2**20, "gi": 2**30}
_LARGEST_SIZE = 2**62
_TIME_UNITS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1, "sec": 1, "min": 60, "h": 3600}


def figure(value: float) -> str:
    """About three significant digits, with no exponent."""
    if abs(value) >= 99.95:
        return f"{value:,.0f}"
    return f"{value:.1f}" if abs(value) >= 9.995 else f"{value:.2f}"


def seconds(value: float) -> str:
    if value >= 0.9995:
        return f"{figure(value)} s"
    return f"{figure(value * 1e3)} ms" if value >= 0.9995e-3 else f"{figure(value * 1e6)} us"


def scaled(value: float, unit: str) -> str:
    for scale, prefix in _PREFIXES:
        if value >= scale:
            return f"{figure(value / scale)} {prefix}{unit}"
    return f"{value:.0f} {unit}"


def size(value: float) -> str:
    return f"{value:,.0f} bytes" if value < 1e6 else scaled(value, "B")


def bandwidth(value: float) -> str:
    return f"{figure(value / 1e9)} GB/s"


def count(value: float) -> str:
    return f"{value:,.0f}"


def counted(value: float, noun: str, plural: str = "") -> str:
    return f"{count(value)} {noun if round(value) == 1 else plural or noun + 's'}"


def first_few(names: list[str], limit: int, total: int | None = None) -> str:
    """Up to `limit` names, and how many more there are: of `names`, unless a total is given."""
    more = (total or len(names)) - limit
    return ", ".join(names[:limit]) + (f" and {more:,} more" if more > 0 else "")


def percent(fraction: float) -> str:
    return f"{100 * fraction:.0f}%"


def times(ratio: float) -> str:
    if ratio >= 20:
        return f"{ratio:,.0f}x"
    return f"{ratio:.1f}x" if ratio >= 1.5 else f"{ratio:.2f}x"


def parse_seconds(text: str) -> float:
    """Read 0.5ms, 8 us, 1.2e-3s or 2min."""
    plain = re.sub("[\u00b5\u03bc]", "u", text.strip().lower())
    found = re.fullmatch(r"((?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)\s*([a-z]+)", plain[:100])
    if not found or found[2] not in _TIME_UNITS:
        raise GpuwhyError(f"{text!r} is not a time: write it with its unit, as in 8us, 0.5ms or 2s")
    value = float(found[1]) * _TIME_UNITS[found[2]]
    if not 1e-9 <= value <= 1e7:
        raise GpuwhyError(f"the time {text} is not between 1 ns and 10,000,000 s")
    return value


def parse_size(text: str) -> int:
    """Read 4096, 1,000,000, 1e6, 2^20, 10M or 4Ki."""
    plain = text.strip().lower().replace("_", "")
    if re.fullmatch(r"\d{1,3}(,\d{3})+", plain):
        plain = plain.replace(",", "")
    value = Decimal(0)
    if power := re.fullmatch(r"(\d{1,6})(?:\^|\*\*)(\d{1,2})", plain):
        value = Decimal(int(power[1]) ** int(power[2]))
    elif number := re.fullmatch(r"(\d{1,30}(?:\.\d{1,9})?(?:e\d{1,2})?)\s*([kmg]i?)?", plain):
        value = Decimal(number[1]) * _MULTIPLES[number[2] or ""]
    if value > _LARGEST_SIZE:
        raise GpuwhyError(f"size {text} is too large for any card")
    if value < 1 or value != value.to_integral_value():
        raise GpuwhyError(
            f"{text!r} is not a size: write a whole number, such as 4096, 1e6 or 2^20"
        )
    return int(value)
