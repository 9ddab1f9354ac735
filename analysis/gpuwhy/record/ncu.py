"""Runs Nsight Compute, collecting only the metrics that the rules need."""

import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from gpuwhy.errors import GpuwhyError

SECTIONS = ("SpeedOfLight", "LaunchStats", "Occupancy", "SourceCounters")
#: Valid on every chip from Turing on: one that is not would fail the whole run.
METRICS = (
    "sm__cycles_active.max",
    "smsp__inst_executed.max",
    "smsp__thread_inst_executed.sum",
    "smsp__thread_inst_executed_pred_on.sum",
    "smsp__inst_executed_op_shared_atom.sum",
    "sm__pipe_tensor_cycles_active.avg.pct_of_peak_sustained_elapsed",
    *(f"sm__inst_executed_pipe_{pipe}.sum" for pipe in ("alu", "fma", "fp64", "xu", "adu")),
    "l1tex__data_pipe_lsu_wavefronts.sum",
    "l1tex__data_pipe_lsu_wavefronts_mem_shared.sum",
    *(
        f"l1tex__t_sectors_pipe_lsu_mem_{access}.sum"
        for access in (
            "global_op_ld", "global_op_st", "global_op_atom", "global_op_red", "local_op_ld",
            "local_op_st",
        )
    ),
    *(f"l1tex__t_requests_pipe_lsu_mem_global_op_{access}.sum" for access in ("ld", "st")),
    *(
        f"lts__t_{what}_srcunit_tex_op_{access}.sum"
        for what in ("sectors", "requests")
        for access in ("read", "write")
    ),
    "lts__cycles_elapsed.avg",
    "lts__d_atomic_input_cycles_active.sum",
    "lts__d_atomic_input_cycles_active.max",
)  # fmt: skip
#: Chips name the bytes of DRAM differently, and some have none: the L2's sectors always match.
DRAM = r"regex:^(dram__bytes(_op)?_(read|write)|lts__t_sectors)\.sum$"

_USUAL_FOLDERS = ("/usr/local/cuda/bin", "/usr/local/NVIDIA-Nsight-Compute")


def find() -> str:
    toolkit = [str(Path(home, "bin"))] if (home := os.environ.get("CUDA_HOME")) else []
    folders = [*os.get_exec_path(), *toolkit, *_USUAL_FOLDERS]
    if ncu := shutil.which("ncu", path=os.pathsep.join(folders)):
        return ncu
    raise GpuwhyError(
        "ncu was not found: install Nsight Compute, or use `gpuwhy run`, which does not need it"
    )


def arguments(
    report: str, program: Sequence[str], kernel: str | None, launches: int | None
) -> list[str]:
    """The arguments for `ncu`. It is told not to lock the clocks, so that times are as usual."""
    return [
        *("--clock-control", "none", "--nvtx", "--import-source", "yes"),
        *("--target-processes", "all"),
        *(word for section in SECTIONS for word in ("--section", section)),
        *("--metrics", ",".join((*METRICS, DRAM))),
        *(("--kernel-name", f"regex:{kernel}") if kernel else ()),
        *(("--launch-count", str(launches)) if launches else ()),
        *("--force-overwrite", "--export", report.replace("%", "%%")),
        *program,
    ]


def run(command: Sequence[str], keep_stdout_clean: bool) -> int:
    """Runs ncu, and returns its exit status as a shell would. Ctrl-C reaches ncu, which then saves
    what it has."""
    ncu, *rest = command
    try:
        process = subprocess.Popen(
            [ncu, "--log-file", "stderr", *rest], stdout=sys.stderr if keep_stdout_clean else None
        )
    except OSError as error:
        raise GpuwhyError(f"cannot run {ncu}: {error.strerror}") from None
    try:
        status = process.wait()
    except KeyboardInterrupt:
        process.wait()
        status = -signal.SIGINT
    return status if status >= 0 else 128 - status


def export(ncu: str, report: Path, destination: Path) -> None:
    """Exports a report's raw page, for when NVIDIA's Python module cannot read the report."""
    command = [ncu, "--import", str(report), "--csv", "--page", "raw", "--print-units", "base"]
    with destination.open("wb") as file:
        subprocess.run(command, stdout=file, env={**os.environ, "LC_ALL": "C"}, check=False)
