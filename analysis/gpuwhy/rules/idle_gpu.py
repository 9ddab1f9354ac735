"""A job's cards take turns, so that each stands idle while another computes.

Why it is slow: a model that is cut into stages, one for each card, runs no faster than on one card
unless several batches are in flight. The same holds if the host waits for one card before it gives
work to the next.

The predicted gain is for cards that all work at once, so that only the busiest one's time remains.

Stays quiet: where the cards do run side by side, and where all of them mostly wait for the host.

Can mislead: a pipeline of few pieces still idles while it fills and drains. And a single sequence
that is decoded token by token cannot be cut into pieces at all.
"""

from collections.abc import Iterator

from gpuwhy import units
from gpuwhy.facts.several_cards import Turns
from gpuwhy.rules.base import Evidence, Fix, ProgramCause, Rule

RULE = Rule("idle-gpu", "cards", order=224, is_seldom_checked=True)

#: Below this share of the job with any card computing, the host is the limit.
MIN_BUSY = 0.6
#: The share of the job that the cards must save by working at once.
MIN_SAVED = 0.15
_MAX_LISTED = 4

_FIX = Fix(
    "queue the work of every card before waiting for any. If each needs the result of the last,"
    " cut the input into pieces, so that a card starts on the next piece while the others go on",
    {
        "torch": (
            "cut each batch into micro-batches and pipeline them, as torch.distributed.pipelining"
            " does; or, if the model fits on one card, give each card a copy of it with"
            " DistributedDataParallel"
        )
    },
)


@RULE.detector(needs=Turns)
def detect(cards: Turns) -> Iterator[ProgramCause]:
    saved = cards.any_seconds - max(cards.compute_seconds.values())
    if cards.any_seconds < MIN_BUSY * cards.job_seconds or saved <= MIN_SAVED * cards.job_seconds:
        return
    busiest = sorted(cards.compute_seconds.items(), key=lambda card: -card[1])[:_MAX_LISTED]
    each = ", ".join(f"{name} for {units.seconds(seconds)}" for name, seconds in busiest)
    yield ProgramCause(
        f"{len(cards.compute_seconds):,} cards take turns, each idle while another computes",
        [Evidence(f"some card computes for {units.seconds(cards.any_seconds)}: {each}")],
        _FIX,
        saved=saved,
        kernels_saved=saved,
        spread=(0.5, 1),
        site=cards.site,
    )
