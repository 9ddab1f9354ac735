"""Finds which of the ranks' exchanges are the same one, and so how long each rank waited in it.

The ranks' clocks differ, and their traces may begin at different steps. But a collective ends at
nearly the same moment in all the ranks that take part. The rank that arrives last has the shortest
time in it: that is the transfer, and what another rank has beyond it is its wait.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gpuwhy.facts.members import Member
from gpuwhy.profile.communication import POINT_TO_POINT, Communication

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

#: A clock's offset is taken from this many of the last exchanges.
_COMPARED = 96
#: Ends count as simultaneous within this share of the usual time between ends, and these limits in
#: nanoseconds.
_TOLERANCE, _MIN_TOLERANCE, _MAX_TOLERANCE = 0.1, 20e3, 2e6
#: An offset must bring this many ends together, and this share of those compared.
_MIN_MATCHES, _MIN_MATCHED_SHARE = 3, 0.3


@dataclass
class Waits:
    """What aligning the ranks shows of one member. Times are in seconds, for the whole job."""

    #: For each of its collectives: the exposed time in which it waited for the last rank, and the
    #: mean time of the transfer, or 0 if no other member was seen to take part.
    waiting: list[float]
    transfers: list[float]
    #: The exposed time for which the typical member waited for this one.
    lateness: float = 0
    #: The share of its exchanges that it was the last to join.
    last_share: float = 0


@dataclass(frozen=True)
class _Runs:
    """One member's exchanges in one group of ranks."""

    member: int
    collective: Ints
    kind: Ints
    end: Floats
    length: Floats
    exposed: Floats


def _by_group(members: Sequence[Member]) -> list[list[_Runs]]:
    kinds: dict[str, int] = {}
    groups: dict[int | None, list[_Runs]] = defaultdict(list)
    for number, member in enumerate(members):
        own = member.device.communication or Communication(0, 0)
        messages = [collective.message for collective in own.collectives]
        names = ("send" if m.name in POINT_TO_POINT else m.name for m in messages)
        kind = np.array([kinds.setdefault(name, len(kinds)) for name in names], np.int64)
        which = np.array(own.runs.collective, np.int64)
        times = [np.array(c, np.float64) for c in (own.runs.end, own.runs.length, own.runs.exposed)]
        order = np.argsort(times[0], kind="stable")
        for group in dict.fromkeys(message.group for message in messages):
            at = order[np.array([m.group == group for m in messages])[which[order]]]
            if len(at):
                groups[group].append(
                    _Runs(number, which[at], kind[which[at]], *(c[at] for c in times))
                )
    return [runs for runs in groups.values() if len(runs) > 1]


def _places(own: _Runs, reference: _Runs) -> Ints:
    """For each of a member's exchanges, the index of the same one in the reference's, or -1."""
    spacing = float(np.median(np.diff(reference.end))) if len(reference.end) > 1 else 0
    tolerance = min(max(_TOLERANCE * spacing, _MIN_TOLERANCE), _MAX_TOLERANCE)
    last = slice(-_COMPARED, None)
    gaps = np.subtract.outer(own.end[last], reference.end[last])
    offsets = np.sort(gaps[np.equal.outer(own.kind[last], reference.kind[last])])
    matches = np.searchsorted(offsets, offsets + tolerance, "right") - np.arange(len(offsets))
    if matches.max(initial=0) < max(_MIN_MATCHES, _MIN_MATCHED_SHARE * min(gaps.shape)):
        return np.full(len(own.end), -1)
    first = int(matches.argmax())
    ends = own.end - offsets[first + matches[first] // 2]
    nearest = np.searchsorted((reference.end[1:] + reference.end[:-1]) / 2, ends)
    slack = np.maximum(tolerance, np.minimum(own.length, reference.length[nearest]) / 2)
    is_same = (abs(ends - reference.end[nearest]) <= slack) & (own.kind == reference.kind[nearest])
    return np.where(is_same, nearest, -1)


def _parties(group: list[_Runs]) -> list[list[tuple[_Runs, Ints]]]:
    """The members that exchange with each other, each with its places in the first one's runs."""
    parties: list[list[tuple[_Runs, Ints]]] = []
    for own in sorted(group, key=lambda runs: -len(runs.end)):
        for party in parties[-8:]:
            places = _places(own, party[0][0])
            if places.max() >= 0:
                party.append((own, places))
                break
        else:
            parties.append([(own, np.arange(len(own.end)))])
    return [party for party in parties if len(party) > 1]


def _add_party(
    party: list[tuple[_Runs, Ints]], members: Sequence[Member], waits: list[Waits]
) -> None:
    lengths, exposed = np.full((2, len(party), len(party[0][0].end)), np.inf)
    for row, (own, places) in enumerate(party):
        at = places >= 0
        lengths[row, places[at]], exposed[row, places[at]] = own.length[at], own.exposed[at]
    present = np.isfinite(lengths).sum(axis=0)
    # Of two members, the one that waits is the typical one.
    typical, typical_exposed = (
        np.sort(table, axis=0)[present // 2, np.arange(len(present))]
        for table in (lengths, exposed)
    )
    transfer = lengths.min(axis=0)
    for own, places in party:
        at = (places >= 0) & (present[places] > 1)
        places, length, which = places[at], own.length[at], own.collective[at]
        result, collectives = waits[own.member], members[own.member].collectives
        counts = np.bincount(own.collective, minlength=len(collectives))
        # The runs are the job's last, and stand for all its calls.
        weight = 1e-9 * np.array([c.calls for c in collectives])[which] / counts[which]
        waiting = np.minimum((length - transfer[places]).clip(min=0), own.exposed[at])
        late = np.minimum((typical[places] - length).clip(min=0), typical_exposed[places])
        for number in np.unique(which).tolist():
            mine = which == number
            waited = float((waiting * weight)[mine].sum())
            result.waiting[number] = min(waited, collectives[number].exposed_seconds)
            result.transfers[number] = 1e-9 * float(transfer[places][mine].mean())
        result.lateness += float((late * weight).sum())
        result.last_share = max(
            result.last_share, np.sum(length <= transfer[places]) / max(len(length), 1)
        )


def aligned(members: Sequence[Member]) -> list[Waits]:
    waits = [Waits([0.0] * len(m.collectives), [0.0] * len(m.collectives)) for m in members]
    for group in _by_group(members):
        for party in _parties(group):
            _add_party(party, members, waits)
    return waits
