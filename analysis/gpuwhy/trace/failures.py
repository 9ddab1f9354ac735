"""Launches that were refused, and the kernel behind a fault."""

from gpuwhy.names import kernel_name
from gpuwhy.profile.program import Failure
from gpuwhy.trace.events import CallError, Kind, Trace

MAX_SUSPECTS = 8


def _faulted(trace: Trace, noticed: CallError) -> Failure:
    """Finds the kernel behind a fault. CUDA reports a fault at some later call, and the times of
    the recent kernels are lost, so the suspects are the launches that have no kernel record."""
    launches = trace[Kind.LAUNCH]
    unfinished = trace[Kind.KERNEL].matching(launches.correlation) < 0
    own = (launches.correlation >> 32 == noticed.process) & (launches.start <= noticed.time)
    suspects = launches[unfinished & own & (launches.status == 0)]
    pairs = list(dict.fromkeys(zip(suspects.name.tolist(), suspects.site.tolist(), strict=True)))
    names = list(dict.fromkeys(kernel_name(trace.names.values[name]) for name, _ in pairs))
    if len(pairs) == 1:
        return Failure(noticed.status, True, kernel=names[0], site=pairs[0][1] or None)
    return Failure(noticed.status, True, site=noticed.site or None, suspects=names[-MAX_SUSPECTS:])


def failures(trace: Trace) -> list[Failure]:
    """The trace's errors, with those of one status, kernel and site counted together."""
    found: dict[tuple[str, str | None, int | None], Failure] = {}
    for error in trace.errors:
        if error.fault:
            failure = _faulted(trace, error)
        else:
            name = kernel_name(error.launch.symbol) or None
            shape = error.launch.shape() if any(error.launch.block) else None
            failure = Failure(error.status, False, 1, name, shape, error.site or None)
        known = found.setdefault((failure.status, failure.kernel, failure.site), failure)
        known.count += known is not failure
    return list(found.values())
