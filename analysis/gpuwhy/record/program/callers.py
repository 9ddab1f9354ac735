"""Gives each of the host's calls one chain of callers.

A call such as a launch in a wrapper may be reached from many lines. It is still one call site, and
its totals must not be split among the ways that lead to it.
"""

import numpy as np
from msgspec.structs import replace

from gpuwhy.profile.types import Site
from gpuwhy.trace.events import Ints, Kind, Table, Trace


def _commonest(sites: Ints, names: Ints, line_of: Ints) -> Ints:
    """For each event, the commonest site among the events with its name and line."""
    keys = names << 32 | sites
    distinct, counts = np.unique(keys, return_counts=True)
    own = distinct & 0xFFFFFFFF
    groups = (distinct - own | line_of[own]).tolist()
    commonest = {groups[at]: own[at] for at in np.argsort(counts, kind="stable")}
    return np.array([commonest[group] for group in groups])[np.searchsorted(distinct, keys)]


def keep_commonest_callers(trace: Trace) -> None:
    lines = Table(Site())
    line_of = np.array([lines.add(replace(site, callers=[])) for site in trace.sites.values])
    has_several = (np.bincount(line_of) > 1)[line_of]
    for kind in Kind:
        events = trace[kind]
        if len(which := np.flatnonzero(has_several[events.site])):
            events.site = events.site.copy()
            events.site[which] = _commonest(events.site[which], events.name[which], line_of)
