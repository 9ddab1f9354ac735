"""Launches that were refused, and the kernel behind a fault."""

from collections.abc import Sequence

from gpuwhy.profile.program import Failure, Program
from gpuwhy.record import journal, kernels
from gpuwhy.record.program.events import Kind, Trace
from gpuwhy.record.program.sites import SiteResolver
from gpuwhy.record.sources import Sources

MAX_SUSPECTS = 8


def _faulted(trace: Trace, process: int, noticed: journal.Failure, site: int) -> Failure:
    """A fault is reported by some later call, and takes the times of recent kernels with it."""
    launches = trace[Kind.LAUNCH]
    unfinished = trace[Kind.KERNEL].matching(launches.correlation) < 0
    own = (launches.correlation >> 32 == process) & (launches.start <= noticed.time)
    suspects = launches[unfinished & own & (launches.status == 0)]
    pairs = list(dict.fromkeys(zip(suspects.name.tolist(), suspects.site.tolist(), strict=True)))
    names = list(dict.fromkeys(kernels.kernel_name(trace.names.values[name]) for name, _ in pairs))
    if len(pairs) == 1:
        return Failure(noticed.status, True, kernel=names[0], site=pairs[0][1] or None)
    return Failure(noticed.status, True, site=site or None, suspects=names[-MAX_SUSPECTS:])


def pin_down_fault(program: Program, blocking: Sequence[journal.Journal], sources: Sources) -> None:
    """In a run where each launch waits for its kernel, the launch that reports a fault made it."""
    for log in blocking:
        for record in log.all(journal.Failure):
            if not (record.fault and record.launch.symbol):
                continue
            name = kernels.kernel_name(record.launch.symbol)
            sites = [site for site in log.all(journal.Site) if site.id == record.site]
            for failure in program.failures:
                if failure.fault and failure.kernel is None and sites:
                    program.sites.append(SiteResolver(sites, [name], sources).resolve(sites[0]))
                    failure.kernel, failure.site, failure.suspects = (
                        name,
                        len(program.sites) - 1,
                        [],
                    )


def failures(trace: Trace, journals: Sequence[journal.Journal]) -> list[Failure]:
    found: dict[tuple[str, str | None, int | None], Failure] = {}
    for process, log in enumerate(journals):
        for record in log.all(journal.Failure):
            site = int(trace.site_ids[process].take(record.site, mode="clip"))
            if record.fault:
                failure = _faulted(trace, process, record, site)
            else:
                name = kernels.kernel_name(record.launch.symbol) or None
                shape = record.launch.shape() if any(record.launch.block) else None
                failure = Failure(record.status, False, 1, name, shape, site or None)
            known = found.setdefault((failure.status, failure.kernel, failure.site), failure)
            known.count += known is not failure
    return list(found.values())
