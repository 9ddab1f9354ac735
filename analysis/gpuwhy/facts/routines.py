"""Finds the calls of those of CUDA's own device routines that can take most of a kernel's time."""

from collections import defaultdict

from gpuwhy.model.code import KernelCode, Op
from gpuwhy.profile.format import Code

#: For each of the vendor's functions, the routine that it is a part of.
_CALLED = {"malloc": "malloc", "free": "malloc", "printf": "printf"}
_INLINED = {"curand_init": "curand_init"}


def routines(stored: Code, code: KernelCode) -> dict[str, list[Op]]:
    """For each routine: its calls that ran, or its own instructions if it was inlined."""
    found: dict[str, list[Op]] = defaultdict(list)
    for index, name in stored.callees.items():
        op = code.ops[index]
        if name in _CALLED and op.executed and op.target is None:
            found[_CALLED[name]].append(op)
    inside: list[str | None] = []
    for call in stored.inlined_calls:
        outer = None if call.caller is None else inside[call.caller]
        inside.append(outer or _INLINED.get(call.function or ""))
    for op in code.ran if any(inside) and stored.inlined_from else ():
        if (at := stored.inlined_from[op.index]) is not None and (routine := inside[at]):
            found[routine].append(op)
    return dict(found)
