"""Finds the time that a Python framework spent compiling, which no CUDA call shows.

A module that is loaded from a Python line was made by the work sampled on that line just before.
"""

import numpy as np

from gpuwhy.trace.events import Events, Kind, Trace

NAME = "run-time compilation"
# The other libraries load code that was compiled when they were built.
_COMPILING_LIBRARIES = (None, "CuPy")
# A stack that changes while it is read mostly gives no line, and now and then a wrong one.
_MAX_STRAYS = 2


def add_sampled_compilation(trace: Trace) -> None:
    samples, loads = trace[Kind.HOST_SAMPLE], trace[Kind.COMPILE]
    if not len(samples):
        return
    work_ends = np.sort(np.concatenate([[0], trace[Kind.LAUNCH].end, trace[Kind.COPY_CALL].end]))
    sites = trace.sites.values
    found, starts = [], []
    claimed_until = 0
    for index in np.flatnonzero(loads.site):
        site, loaded_at = sites[loads.site[index]], loads.start[index]
        if site.framework == "cuda" or site.library not in _COMPILING_LIBRARIES:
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
    trace[Kind.COMPILE] = Events.joined([loads, compiling])
