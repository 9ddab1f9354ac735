"""The card waits for its exchanges with other cards, and has nothing to compute meanwhile.

Why it is slow: a collective uses only a few multiprocessors, or none. One that runs beside other
kernels costs next to nothing. It is *exposed* for as long as the card computes nothing.

A collective's time is its transfer and its wait for the last rank. Given several ranks, gpuwhy
tells them apart, and counts only the transfer here. The wait is `straggler`. The predicted gain is
for hiding the transfers behind the card's computing or, if there is too little of that, for halving
them.

Stays quiet: on communication that is hidden. It is a note where the host could not keep the card
busy anyway.

Can mislead: the trace of one rank cannot tell a slow transfer from a late rank. And the next kernel
may need the result, as in tensor parallelism, so that the work must first be cut into pieces.
"""

from collections.abc import Iterator

from gpuwhy import units
from gpuwhy.facts.replay import Edit
from gpuwhy.facts.several_cards import Exchanges
from gpuwhy.profile.communication import IN_PIECES, Message
from gpuwhy.rules.base import Evidence, Fix, ProgramCause, Rule

RULE = Rule(
    "exposed-communication", "cards", order=228, is_seldom_checked=True, shortens=("communication",)
)

#: A smaller message is limited by latency, and not by bandwidth.
SMALL_BYTES = 2**20
_LATER = "start it with async_op=True, and wait for it only where its result is needed"
_OVERLAP = Fix(
    "queue it in a stream of its own as soon as its input is ready, and wait for it only where its"
    " result is needed; or send a smaller type, or less often"
)
_TORCH = {
    "all_reduce": (
        "let DistributedDataParallel reduce the gradients during the backward pass, with a smaller"
        " bucket_cap_mb if it does already; or send less, with bf16_compress_hook or by"
        f" accumulating steps under no_sync(). For a call of your own, {_LATER}"
    ),
    **dict.fromkeys(
        IN_PIECES,
        "under FSDP, shard each layer as a unit of its own so that the next is prefetched, and"
        f" communicate in bf16. For a call of your own, {_LATER}",
    ),
}
_MERGE = "merge these small messages into one buffer, and exchange that once"
_NOT_GLOO = (
    'use the "nccl" backend, with a card for each rank: Gloo takes each tensor through the host'
)
_FOR_MPI = (
    "start it with MPI's nonblocking call, launch the kernels that do not need its result, and only"
    " then wait; and give a CUDA-aware MPI the device's pointers"
)


def _what(message: Message) -> str:
    size = f" of {units.size(message.bytes)}" if message.bytes else ""
    size += " a rank" * (bool(size) and message.name in IN_PIECES)
    return message.name + size + (f" among {message.ranks:,} ranks" if message.ranks else "")


def _evidence(exchanges: Exchanges, number: int) -> Iterator[Evidence]:
    worst = exchanges.collectives[number]
    caller = f", from {worst.operator}" if worst.operator else ""
    yield Evidence(
        f"the costliest is the {_what(worst.message)}{caller}. It takes"
        f" {units.seconds(worst.seconds)} in {units.counted(worst.calls, 'call')}, of which"
        f" {units.seconds(worst.exposed_seconds)} is exposed"
    )
    transfer, bandwidth = exchanges.transfer(number), exchanges.bandwidth(number)
    took = units.seconds(transfer or worst.shortest_seconds)
    took += f", at {units.bandwidth(bandwidth)}" if bandwidth else ""
    if transfer:
        yield Evidence(f"its transfer takes {took}, without the wait for the last given rank")
    else:
        yield Evidence(
            f"its quickest call takes {took}. The times include any wait for a rank that is late,"
            " which only that rank's trace can show"
        )


@RULE.detector(needs=Exchanges)
def detect(exchanges: Exchanges) -> Iterator[ProgramCause]:
    collectives = exchanges.collectives
    transfers = list(map(exchanges.exposed_transfer, range(len(collectives))))
    exposed = sum(transfers)
    if exposed <= 0:
        return
    ranked = sorted(range(len(collectives)), key=lambda number: -transfers[number])
    worst = collectives[ranked[0]]
    hidden = sum(collective.seconds - collective.exposed_seconds for collective in collectives)
    room = max(exchanges.compute_seconds - hidden, exposed / 2)
    saved = min(exposed, room)
    fix = Fix(_OVERLAP.text, {"torch": _TORCH.get(worst.message.name, _LATER)})
    if worst.host_library:
        fix = Fix(_NOT_GLOO if worst.host_library == "Gloo" else _FOR_MPI)
    elif (worst.message.bytes or SMALL_BYTES) < SMALL_BYTES:
        fix = Fix(_MERGE)
    yield ProgramCause(
        f"the card computes nothing during {units.seconds(exposed)} of communication",
        list(_evidence(exchanges, ranked[0])),
        fix,
        # The host must wait for the data before it can send it.
        supersedes=("excess-sync",)
        * bool(worst.host_library and 10 * saved > exchanges.compute_seconds),
        saved=saved,
        kernels_saved=0 if worst.host_library else saved,
        edit=None if worst.host_library else Edit(kernels=dict.fromkeys(exchanges.kernels, 0)),
        is_saved_a_limit=True,
        spread=(0.3, 1),
        site=worst.site,
        other_sites=[collectives[n].site for n in ranked[1:] if transfers[n] > exposed / 10],
    )
