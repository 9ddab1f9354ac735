import importlib
import inspect

import pytest

from gpuwhy.rules import RULES

each_rule = pytest.mark.parametrize("rule", RULES)


def module_of_tests(rule):
    return importlib.import_module(f"{__package__}.test_{rule.replace('-', '_')}")


@each_rule
def test_a_rule_is_shown_firing_staying_quiet_and_nearly_firing(rule):
    names = list(vars(module_of_tests(rule)))
    kinds = ("test_fires", "test_stays_quiet", "test_nearly_fires")
    assert [kind for kind in kinds if not any(name.startswith(kind) for name in names)] == []


@each_rule
def test_each_of_a_rules_detectors_is_called(rule):
    source = inspect.getsource(module_of_tests(rule))
    names = [detector.detect.__name__ for detector in RULES[rule].detectors]
    assert [name for name in names if f"{name}(" not in source] == []
