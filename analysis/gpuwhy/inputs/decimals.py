"""Numbers as any locale writes them."""

import re

#: Locales group digits with these. The last is what is left of a space in an unknown encoding.
GROUPING = " '\u00a0\u202f\u2009\u2019\ufffd"
#: By the values of --decimal.
MARKS = {"point": ".", "comma": ","}
EITHER_WAY = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
#: By the prefix of a unit of time.
SECONDS = {"n": 1e-9, "u": 1e-6, "\u00b5": 1e-6, "\u03bc": 1e-6, "m": 1e-3, "": 1.0}
AMBIGUOUS = (
    "which is ambiguous, as nothing in it shows whether its decimal mark is a point or a comma: add"
    " --decimal point or --decimal comma"
)

_WITHOUT_GROUPING = str.maketrans("", "", GROUPING)


def other_mark(mark: str) -> str:
    return "," if mark == "." else "."


def mark_in(digits: str) -> str | None:
    """The decimal mark that this number alone shows, or None if it is ambiguous. A separator that
    is repeated, as in 1,024,000, shows that the decimal mark is the other one."""
    last = max(digits.rfind("."), digits.rfind(","))
    if last < 0 or EITHER_WAY.fullmatch(digits):
        return None
    return digits[last] if digits.count(digits[last]) == 1 else other_mark(digits[last])


def as_float(digits: str, mark: str, exponent: str = "") -> float | None:
    if digits.count(mark) > 1:
        return None
    plain = digits.translate(_WITHOUT_GROUPING).replace(other_mark(mark), "")
    return float(plain.replace(mark, ".") + exponent)
