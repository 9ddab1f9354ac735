"""The rules. Each is one module here, which declares a `RULE`, and no other file lists them."""

import importlib
import pkgutil

from gpuwhy.rules.base import Rule


def declared() -> list[Rule]:
    names = (module.name for module in pkgutil.iter_modules(__path__) if module.name != "base")
    found = (importlib.import_module(f"{__name__}.{name}").RULE for name in names)
    return sorted(found, key=lambda rule: (rule.order, rule.id))


#: Every rule by its id, in display order.
RULES = {rule.id: rule for rule in declared()}


def invalidates_time(rule: str) -> bool:
    return RULES[rule].invalidates_time
