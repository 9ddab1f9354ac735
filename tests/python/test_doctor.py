"""gpuwhy doctor: on this machine, on a mock card, and with parts missing."""

import json
import os
import subprocess
import sys
from types import SimpleNamespace

import mock_card
import psutil
import pytest
from support import assert_refused, cli, has_gpu

from gpuwhy.record import doctor, machine, native


def statuses(health):
    return {check["name"]: check["status"] for check in health["checks"]}


@pytest.mark.skipif(has_gpu(), reason="needs a machine with no GPU")
def test_with_no_driver_it_says_so_and_what_still_works():
    done = cli("doctor")
    assert_refused(done, "driver", "saved profiles")
    lines = {line.split()[0]: line.split()[1] for line in done.stdout.splitlines()}
    assert (lines["driver"], lines["cupti"], lines["counters"]) == ("failed", "ok", "skipped")
    assert "driver 580" in done.stdout


@pytest.mark.parametrize(("counters", "status"), [(0, "ok"), (mock_card.PRIVILEGES, "limited")])
def test_closed_counters_are_a_limit_and_no_failure(counters, status):
    done = cli("doctor", "--json", "-", env=mock_card.environment(counters))
    health = json.loads(done.stdout)
    assert (done.returncode, health["can_trace"], health["can_count"]) == (0, True, not counters)
    assert (statuses(health)["card"], statuses(health)["counters"]) == ("ok", status)
    assert ("NVreg_RestrictProfilingToAdminUsers" in done.stdout) == bool(counters)


def test_it_works_without_the_compiled_module():
    script = "import sys; sys.modules['gpuwhy._sass'] = None; import gpuwhy.__main__"
    command = [sys.executable, "-c", script, "doctor", "--json", "-"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert_refused(done, "installation")
    health = json.loads(done.stdout)
    assert (health["can_explain"], statuses(health)["installation"]) == (False, "failed")


def test_a_damaged_collector_and_nvdisasm_are_named(tmp_path, monkeypatch):
    (tmp_path / "broken").write_text("neither a library nor a program")
    monkeypatch.setattr(native, "part", lambda name: tmp_path / "broken")
    monkeypatch.setattr(native, "nvdisasm", lambda: str(tmp_path / "broken"))
    checks = {check.name: check for check in doctor.examine().checks}
    assert (checks["cupti"].status, checks["nvdisasm"].status) == ("failed", "limited")
    assert "broken" in checks["cupti"].detail
    assert all(check.remedy for check in checks.values() if check.status in ("failed", "limited"))


@pytest.mark.parametrize(
    ("caller", "reason"),
    [("import os; os.kill(os.getpid(), 9)", "signal 9"), ("while True: pass", "no answer")],
)
def test_a_check_that_dies_or_hangs_is_no_refusal(tmp_path, monkeypatch, caller, reason):
    monkeypatch.setattr(machine, "_CALLER", caller)
    monkeypatch.setattr(machine, "MAX_SECONDS", 0.1 if "while" in caller else 60)
    found = machine.check(tmp_path, tmp_path)
    assert reason in found.failure.reason
    assert found.refusal() is None


def test_other_profilers_come_with_their_remedies(monkeypatch):
    names = ["bash", "nv-hostengine", "nvidia-cuda-mps-server"]
    processes = [SimpleNamespace(info={"name": name}) for name in names]
    monkeypatch.setattr(psutil, "process_iter", lambda _: processes)
    busy = doctor._profilers(doctor.Check("counters", "limited", ""))
    assert (busy.status, busy.detail) == ("limited", "running: DCGM, MPS")
    assert "dcgmi profile --pause" in busy.remedy
    assert doctor._profilers(doctor.Check("counters", "ok", "")).status == "ok"
    monkeypatch.setitem(os.environ, "NSYS_PROFILING_SESSION_ID", "1")
    assert doctor._profilers(doctor.Check("counters", "ok", "")).status == "failed"
