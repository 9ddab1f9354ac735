"""A rule is one new file, which scripts/new-rule writes."""

import shutil
import subprocess
import sys

import pytest
from support import ROOT

# Adds the new rule's folder to the package before the rules are listed, and runs the given code.
_WITH_NEW_RULE = """
import sys, gpuwhy.rules
gpuwhy.rules.__path__.append("analysis/gpuwhy/rules")
gpuwhy.rules.RULES.update({rule.id: rule for rule in gpuwhy.rules.declared()})
"""


@pytest.fixture
def checkout(tmp_path):
    """Just enough of a checkout for the script, and for the tests that it writes."""
    tests = "tests/python/rules"
    shutil.copytree(ROOT / tests, tmp_path / tests, ignore=shutil.ignore_patterns("test_*"))
    for folder in ("analysis/gpuwhy/rules", "scripts"):
        (tmp_path / folder).mkdir(parents=True)
    shutil.copy(ROOT / "scripts/new-rule", tmp_path / "scripts")
    return tmp_path


def python(checkout, *arguments):
    command = [sys.executable, *arguments]
    return subprocess.run(command, cwd=checkout, capture_output=True, text=True)


@pytest.mark.parametrize("subject", ["kernel", "program"])
def test_only_the_test_that_it_fires_fails(checkout, subject):
    assert python(checkout, "scripts/new-rule", "new-cause", "--subject", subject).returncode == 0
    run = f"sys.path.append({str(ROOT / 'tests/python')!r}); import pytest; pytest.main(['-q'])"
    said = python(checkout, "-c", _WITH_NEW_RULE + run).stdout
    assert "1 failed, 2 passed" in said
    assert "test_new_cause.py::test_fires - ValueError" in said


def test_no_other_file_need_name_it(checkout):
    python(checkout, "scripts/new-rule", "new-cause", "--subject", "program")
    rule = checkout / "analysis/gpuwhy/rules/new_cause.py"
    filled_in = rule.read_text().replace("return False", "return True")
    rule.write_text(filled_in.replace("saved=0", "saved=program.steady / 2"))
    profile = ROOT / "profiles/examples/host_loop.json.gz"
    run = f"sys.argv[1:] = ['report', {str(profile)!r}]"
    run += "; import runpy; runpy.run_module('gpuwhy', run_name='__main__')"
    said = python(checkout, "-c", _WITH_NEW_RULE + run).stdout
    assert "new-cause: what is wrong, with its main figure" in said


@pytest.mark.parametrize(("id", "said"), [("taken", "already exists"), ("../x", "hyphens")])
def test_a_bad_id_changes_nothing(checkout, id, said):
    (checkout / "tests/python/rules/test_taken.py").write_text("# Someone's work.")
    before = {path: path.read_bytes() for path in checkout.rglob("*.py")}
    refused = python(checkout, "scripts/new-rule", id)
    assert refused.returncode == 2
    assert said in refused.stderr
    assert {path: path.read_bytes() for path in checkout.rglob("*.py")} == before
