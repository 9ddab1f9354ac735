"""Real PyTorch on the mock card: its operators are real, and their kernels' times are made up."""

import functools
import os
import shutil
import subprocess
import textwrap
from pathlib import Path

import mock_card
import pytest
from support import ROOT, cli_json

OPENING = "import torch, mock_torch; from torch import nn; import torch.nn.functional as F"


@functools.cache
def python():
    chosen = os.environ.get("TORCH_PYTHON", "python3")
    if subprocess.run([chosen, "-c", "import torch"], capture_output=True).returncode:
        assert "TORCH_PYTHON" not in os.environ
        pytest.skip("needs PyTorch in $TORCH_PYTHON")
    return chosen


class Script:
    """A user's file, train.py, in this folder."""

    def __init__(self, folder, body):
        self._folder, self._text = Path(folder), OPENING + textwrap.dedent(body)
        (self._folder / "train.py").write_text(self._text)
        packages = self._folder / "site-packages"
        packages.mkdir(exist_ok=True)
        for name in ("mock_program.py", "mock_torch.py"):
            shutil.copy(ROOT / "tests/programs" / name, packages)
        environment = mock_card.environment() | {"PYTHONPATH": str(packages)}
        # A build for CUDA warns that the mock is no real driver.
        environment["PYTHONWARNINGS"] = "ignore"
        self._options = {"env": environment, "cwd": folder}
        self.profile = self._folder / "gpuwhy-run.json.gz"

    def line(self, text):
        (number,) = (n for n, own in enumerate(self._text.splitlines(), 1) if text in own)
        return number

    def alone(self):
        command = [python(), "train.py"]
        return subprocess.run(command, capture_output=True, text=True, check=True, **self._options)

    def run(self, *flags, arguments=()):
        """The diagnosis, and what was printed besides."""
        command = ["--no-counters", *flags, "--", python(), "train.py", *arguments]
        return cli_json("run", *command, **self._options)
