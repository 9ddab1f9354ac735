"""Context switches cost a core, so they are recorded only where the card may be shared."""

import pytest

from gpuwhy.record import other_processes

VARIABLE = "GPUWHY_CONTEXT_SWITCHES"


@pytest.fixture
def mock_nvidia_smi(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    for name in (VARIABLE, "CUDA_VISIBLE_DEVICES"):
        monkeypatch.delenv(name, raising=False)

    def install(script):
        (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "nvidia-smi").chmod(0o755)

    return install


def records_switches():
    return other_processes.environment() == {VARIABLE: "1"}


@pytest.mark.parametrize(
    ("answer", "expected"),
    [("0", False), ("63", False), ("64", True), ("4\\n527", True), ("[N/A]", False)],
)
def test_they_are_recorded_if_a_card_has_memory_in_use(mock_nvidia_smi, answer, expected):
    mock_nvidia_smi(f"printf '{answer}\\n'")
    assert records_switches() == expected


def test_only_the_visible_cards_are_asked(mock_nvidia_smi, monkeypatch):
    mock_nvidia_smi('case "$*" in *--id=1) echo 0;; *) echo 9000;; esac')
    assert records_switches()
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1")
    assert not records_switches()


def test_the_user_can_ask_for_them_where_there_is_no_nvidia_smi(mock_nvidia_smi, monkeypatch):
    assert not records_switches()
    monkeypatch.setenv(VARIABLE, "1")
    assert records_switches()
