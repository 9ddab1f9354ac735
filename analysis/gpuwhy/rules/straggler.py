"""The ranks of a job wait in their collectives for one that arrives late.

Why it is slow: a collective ends for no rank before the last has joined it, so the job runs at the
pace of its slowest rank. In the traces of the others, that looks like slow communication.

It needs the profiles or traces of several ranks. gpuwhy explains the late rank, and compares it
with a punctual one: either its kernels run longer, or its card stands idle while its host works.

Stays quiet: where the waiting is hidden behind other kernels, or is under 8% of the job.

Can mislead: a rank that was not given may be later still. Exchanges that queue nothing on the GPU,
such as MPI's on host memory, are not seen.
"""

from collections.abc import Iterator

from gpuwhy import units
from gpuwhy.facts.several_cards import MIN_LATENESS, Lateness
from gpuwhy.rules.base import Evidence, Fix, ProgramCause, Rule

RULE = Rule("straggler", "cards", order=226, is_seldom_checked=True)

_MAX_NAMED = 4
_SPREAD = (0.6, 1.05)
_HOST_FIX = Fix(
    "share that work among the ranks, do it less often, or do it on another thread. If all"
    " the ranks run this line, look at this rank's input, CPU cores and disk"
)
_KERNELS_FIX = Fix(
    "give the ranks equal work, such as batches with equally many tokens. If it is equal, look at"
    " this card's clocks, temperature and other processes with nvidia-smi"
)
_IN_TURN_FIX = Fix(
    "make the ranks' steps equally long: batch samples of like size together, and have the ranks"
    " pause in the same step, as for garbage collection or logging"
)


def _in_turn(ranks: Lateness) -> ProgramCause:
    saved = ranks.share * ranks.seconds
    return ProgramCause(
        "the ranks wait for each other in their collectives, and a different one is late each time",
        [
            Evidence(
                f"each of {ranks.members:,} ranks waits for at least {units.percent(ranks.share)}"
                " of the job, and computes nothing meanwhile"
            )
        ],
        _IN_TURN_FIX,
        saved=saved,
        kernels_saved=saved,
        spread=(0.3, 1),
        site=ranks.own.collectives[0].site,
    )


def _named(ranks: Lateness) -> str:
    labels = [member.label for member in ranks.late[:_MAX_NAMED]]
    more = len(ranks.late) - len(labels)
    return ", ".join(labels) + f" and {more:,} more" * bool(more)


@RULE.detector(needs=Lateness)
def detect(ranks: Lateness) -> Iterator[ProgramCause]:
    if ranks.share < MIN_LATENESS:
        return
    if not ranks.late:
        yield _in_turn(ranks)
        return
    late, typical, saved = ranks.late[0], ranks.typical, ranks.share * ranks.seconds
    summary = f"the others wait {units.seconds(saved)} for {_named(ranks)}"
    whose = ", whose" if len(ranks.late) == 1 else f"; {late.label}'s"
    evidence = [
        Evidence(
            f"{late.label} is the last to join {units.percent(ranks.last_share)} of the collectives"
        )
    ]

    def compared(what: str, own: float, other: float) -> Evidence:
        times = (units.seconds(share * ranks.seconds) for share in (own, other))
        return Evidence("{} for {}, against {} in {}".format(what, *times, typical.label))

    if late.computing - typical.computing >= late.idle - typical.idle:
        evidence.append(compared("its kernels run", late.computing, typical.computing))
        excess = {name: own - typical.kernels.get(name, 0) for name, own in late.kernels.items()}
        if name := max(excess, key=excess.__getitem__, default=None):
            evidence.append(
                compared(f"{name} runs", late.kernels[name], typical.kernels.get(name, 0))
            )
        site = late.kernel_sites.get(name or "") if late is ranks.own else None
        summary += f"{whose} kernels run longer"
        yield ProgramCause(
            summary,
            evidence,
            _KERNELS_FIX,
            saved=saved,
            kernels_saved=saved,
            spread=_SPREAD,
            site=site,
        )
        return
    evidence.append(compared("its card stands idle", late.idle, typical.idle))
    lines = {
        at: own[0] - typical.idle_lines.get(at, (0,))[0] for at, own in late.idle_lines.items()
    }
    site = late.idle_lines[max(lines, key=lines.__getitem__)][1] if lines else None
    yield ProgramCause(
        f"{summary}{whose} card stands idle while its host works",
        evidence,
        _HOST_FIX,
        supersedes=("host-bound",) * (ranks.share > late.idle / 2),
        saved=saved,
        spread=_SPREAD,
        site=site if late is ranks.own else None,
    )
