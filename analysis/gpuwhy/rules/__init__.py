"""The rules. Each is one module here, which declares a `RULE`, and no other file lists them."""

from gpuwhy.discovery import modules_in
from gpuwhy.rules import base
from gpuwhy.rules.base import Rule


def declared() -> list[Rule]:
    found = (module.RULE for module in modules_in(__name__) if module is not base)
    return sorted(found, key=lambda rule: (rule.order, rule.id))


#: Every rule by its id, in display order.
RULES = {rule.id: rule for rule in declared()}


def invalidates_time(rule: str) -> bool:
    return RULES[rule].invalidates_time
