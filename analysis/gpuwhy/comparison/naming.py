"""How a comparison's sentences name things."""

TOTAL_NAMES = {"kernels": "the kernels", "job": "the job", "wall": "the whole run"}
_MAX_NAMES = 3


def some(names: list[str]) -> str:
    rest = len(names) - _MAX_NAMES
    return ", ".join(names[:_MAX_NAMES]) + (f" and {rest:,} more" if rest > 0 else "")
