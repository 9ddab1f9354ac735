"""Finds the time that a Python framework spent compiling, which no CUDA call shows.

A module that is loaded from a Python line was made by the work sampled on that line just before.
`torch.compile` may load none, but shows in the sampled stacks.
"""

import numpy as np

from gpuwhy.trace.events import Events, Kind, Trace
from gpuwhy.trace.spans import covered_by

NAME, TORCH_COMPILE = "run-time compilation", "torch.compile"
# The other libraries load code that was compiled when they were built.
_COMPILING_LIBRARIES = (None, "CuPy")
# But PyTorch loads the kernels that Inductor has compiled with this.
_LOAD_FROM_FILE = "cuModuleLoad"
# A stack that changes while it is read mostly gives no line, and now and then a wrong one.
_MAX_STRAYS = 2


def _in_torch_compile(trace: Trace) -> Events:
    """One event for each run of samples in it, on the line that most of them have."""
    samples = trace[Kind.HOST_SAMPLE]
    own = np.flatnonzero(samples.content)
    launched = np.searchsorted(trace[Kind.LAUNCH].start, samples.end[own])
    # A short step between two compilations may get no sample, but it launches something.
    apart = (np.diff(own) > _MAX_STRAYS + 1) | (np.diff(launched) > 0)
    runs = [run for run in np.split(own, np.flatnonzero(apart) + 1) if len(run)]
    has_line = np.array([site.location is not None for site in trace.sites.values])
    sites = [np.bincount(s, has_line[s] + 1e-6).argmax() for s in (samples.site[r] for r in runs)]
    starts, ends = [samples.start[r[0]] for r in runs], [samples.end[r[-1]] for r in runs]
    return Events.of(Kind.COMPILE, starts, ends, site=sites, name=trace.names.add(TORCH_COMPILE))


def _before_loads(trace: Trace, known: Events) -> Events:
    """The time in `known` is not claimed again."""
    samples, loads = trace[Kind.HOST_SAMPLE], trace[Kind.COMPILE]
    loads = loads[~covered_by(known).contain(loads.start)]
    ends = [trace[Kind.LAUNCH].end, trace[Kind.COPY_CALL].end, known.end]
    work_ends = np.append(0, np.sort(np.concatenate(ends)))
    sites = trace.sites.values
    found, starts = [], []
    claimed_until = 0
    for index in np.flatnonzero(loads.site):
        site, loaded_at = sites[loads.site[index]], loads.start[index]
        is_from_file = trace.names.values[loads.name[index]] == _LOAD_FROM_FILE
        if site.framework == "cuda" or not (site.library in _COMPILING_LIBRARIES or is_from_file):
            continue
        earliest = max(work_ends[np.searchsorted(work_ends, loaded_at) - 1], claimed_until)
        start, strays = loaded_at, 0
        for sample in range(np.searchsorted(samples.end, loaded_at) - 1, -1, -1):
            sampled = int(samples.site[sample])
            same_call = sampled in trace.in_library and sites[sampled].location == site.location
            if same_call:
                strays = 0
            elif sites[sampled].location is not None:
                strays += 1
            if strays > _MAX_STRAYS or samples.start[sample] < earliest:
                break
            if same_call:
                start = samples.start[sample]
        claimed_until = loads.end[index]
        if start < loaded_at:
            found.append(index)
            starts.append(start)
    compiling = loads[np.array(found, np.int64)]
    compiling.start, compiling.end = np.array(starts, np.int64), compiling.start
    compiling.name = np.full(len(compiling), trace.names.add(NAME))
    return compiling


def add_sampled_compilation(trace: Trace) -> None:
    if not len(trace[Kind.HOST_SAMPLE]):
        return
    in_torch = _in_torch_compile(trace)
    before_loads = _before_loads(trace, in_torch)
    trace[Kind.COMPILE] = Events.joined([trace[Kind.COMPILE], in_torch, before_loads])
