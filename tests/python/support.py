"""What the tests share."""

import functools
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

import gpuwhy

ROOT = Path(__file__).resolve().parents[2]
PROFILES = ROOT / "profiles"
H100 = PROFILES / "h100.json.gz"
# Other people's files, which are kept out of the project.
EXPORTS = Path(os.environ.get("GPUWHY_NCU_EXPORTS", ROOT.parent / "shared/ncu-exports"))
needs_exports = pytest.mark.skipif(not EXPORTS.is_dir(), reason="needs GPUWHY_NCU_EXPORTS")
GPUWHY = [sys.executable, "-m", "gpuwhy"]


@functools.cache
def has_gpu():
    try:
        return subprocess.run(["nvidia-smi", "-L"], capture_output=True).returncode == 0
    except FileNotFoundError:
        return False


def cli(*arguments, **options):
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    command = [*GPUWHY, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=600, **options)


def cli_json(command, *arguments, status=0, **options):
    """The diagnosis that a command prints, and what it said on stderr."""
    done = cli(command, "--json", "-", *arguments, **options)
    assert done.returncode == status, done.stderr
    return json.loads(done.stdout), done.stderr


def wait_until(condition):
    """For what another process does in its own time. The limit is only there to end a failure."""
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def assert_refused(done, *words):
    """One clear line, and exit status 2."""
    assert done.returncode == 2, done.stderr
    assert "Traceback" not in done.stderr
    last = done.stderr.splitlines()[-1]
    assert last.startswith("gpuwhy: ")
    for word in words:
        assert word in last


@functools.cache
def explained(path):
    """Shared between tests, so not to be changed."""
    return gpuwhy.diagnose(gpuwhy.load_profile(path))


def rules_of(entries, **wanted):
    return [e["rule"] for e in entries if all(e[key] == value for key, value in wanted.items())]
