"""gpuwhy explain."""

import difflib

from gpuwhy.errors import GpuwhyError
from gpuwhy.rules import RULES


def explain(rule: str | None) -> None:
    if rule is None:
        width = max(map(len, RULES))
        for name in RULES:
            print(f"{name:{width}}  {RULES[name].page.splitlines()[0]}")
        return
    if rule not in RULES:
        close = difflib.get_close_matches(rule, RULES, n=1)
        hint = f"did you mean {close[0]}?" if close else "`gpuwhy explain` lists them"
        raise GpuwhyError(f"there is no rule named {rule!r}: {hint}")
    print(f"{rule}: {RULES[rule].page}")
