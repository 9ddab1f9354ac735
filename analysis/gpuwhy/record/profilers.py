"""Detects other tools that hold the GPU's counters, or a process's only slot for a profiler."""

import os

import psutil

_VARIABLES = {
    "NV_COMPUTE_PROFILER_PERFWORKS_DIR": "Nsight Compute",
    "NSYS_PROFILING_SESSION_ID": "Nsight Systems",
    "NV_SANITIZER_INJECTION_PORT_BASE": "compute-sanitizer",
    "CUDA_INJECTION64_PATH": "another profiler (CUDA_INJECTION64_PATH is set)",
}
COMMANDS = {
    "ncu": "Nsight Compute",
    "nsys": "Nsight Systems",
    "nvprof": "nvprof",
    "compute-sanitizer": "compute-sanitizer",
}
# The processes that can hold the counters or rule them out, with the way round each.
_DCGM = "DCGM", "run `dcgmi profile --pause`, and `dcgmi profile --resume` afterwards"
_MPS = "MPS", "stop MPS with `echo quit | nvidia-cuda-mps-control`"
_PROCESSES = {
    "nv-hostengine": _DCGM,
    "dcgm-exporter": ("DCGM's exporter", "stop dcgm-exporter, or drop its DCGM_FI_PROF fields"),
    "nvidia-cuda-mps-control": _MPS,
    "nvidia-cuda-mps-server": _MPS,
    **{name: (COMMANDS[name], f"let {name} finish") for name in ("ncu", "nsys", "nvprof")},
}


def around_us() -> list[str]:
    """The profilers that gpuwhy is running under, which would attach to any program it starts."""
    return [tool for variable, tool in _VARIABLES.items() if os.environ.get(variable)]


def running() -> dict[str, str]:
    """Each such tool that is running, with how to get round it. From inside a container, the host's
    processes cannot be seen."""
    names = {process.info["name"] for process in psutil.process_iter(["name"])}
    return dict(entry for name, entry in _PROCESSES.items() if name in names)
