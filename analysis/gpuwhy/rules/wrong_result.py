"""The output differs from the CPU reference.

Why it matters: a kernel that skips work is easily the fastest. A wrong variant is never ranked as a
win.

How it is checked: the output buffer is poisoned, the variant runs on random data, and every element
is compared, at the timed size and at awkward ones. A NaN fails.

Stays quiet: where `dead-code` explains the failure. A program has no reference, and is not checked.
"""

from collections.abc import Iterator

from gpuwhy.profile.cases import Check
from gpuwhy.rules.base import Cause, Evidence, Fix, Rule

RULE = Rule("wrong-result", "run", order=30, invalidates_time=True, is_seldom_checked=True)


@RULE.detector(needs=Check)
def detect(result: Check) -> Iterator[Cause]:
    if result.mismatch is not None:
        yield Cause(
            "the result is wrong, so the time cannot be compared with the other variants'",
            [Evidence(result.mismatch)],
            Fix("make it write every element, at the edges too, before you tune it"),
        )
