"""Estimates the cost of analysing machine code, from its text alone."""

import re
from bisect import bisect_right
from collections import Counter

from gpuwhy.profile.format import Code

# Below this, a rough bound will do.
_ROUGH_BOUND_LIMIT = 3_000_000
_JUMP = re.compile(r"\b(?:BRA|CALL|RET|EXIT)\b")
_CALL = re.compile(r"\bCALL\b.*\b(0x[0-9a-f]+)")
_GUARDED_WRITE = re.compile(r"\s*@\S+\s+\S+\s+(?:U?PT,\s*)?(U?[RP]\d+)")


def analysis_cost(code: Code) -> int:
    """The steps that it may take to find where each operand comes from. The search goes back over
    every jump, from a subroutine's returns to all its callers, and past every guarded write."""
    texts, whole = code.instructions, "\n".join(code.instructions)
    marks = sum(map(whole.count, ("@", "BRA", "CALL", "RET", "EXIT")))
    if (
        at_most := len(texts) * (marks + whole.count("CALL") * whole.count("RET"))
    ) < _ROUGH_BOUND_LIMIT:
        return at_most
    jumps = {16 * index: text for index, text in enumerate(texts) if _JUMP.search(text)}
    callers = Counter(int(call[1], 16) for text in jumps.values() if (call := _CALL.search(text)))
    entries = sorted({0, *callers})
    returns = sum(
        callers[entries[bisect_right(entries, at) - 1]] for at in jumps if "RET" in jumps[at]
    )
    writes = Counter(write[1] for write in map(_GUARDED_WRITE.match, texts) if write)
    return len(texts) * (len(jumps) + returns + max(writes.values(), default=0))
