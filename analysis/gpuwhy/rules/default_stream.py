"""Work in the legacy default stream makes the other streams take turns.

Why it is slow: whatever is queued in the default stream waits for all the streams that were made by
cudaStreamCreate, and they then wait for it. So one fill, copy or launch with no stream argument,
between two launches that should overlap, keeps them apart.

The default stream is known by how it behaves: all of its work follows all that was queued before
it, and is followed by all that is queued after it.

Stays quiet: when each kernel fills the card, so that they could not overlap anyway; and when the
streams do run together between the default stream's turns.

Can mislead: the gain assumes that this work belongs to one of the streams, and need not wait for
the others.
"""

from collections.abc import Iterator

from gpuwhy import units
from gpuwhy.facts.replay import Edit
from gpuwhy.facts.streams import StreamWaits
from gpuwhy.rules.base import Evidence, Fix, ProgramCause, Rule, estimated

RULE = Rule("default-stream", "program", order=235)

_FIX = Fix(
    "pass this call the stream of the work that it belongs to. For a library, set the stream of its"
    " handle; for cudaMemset and cudaMemcpy, use the Async form",
    {
        "cupy": "move this line into the `with stream:` block of the work that it belongs to",
        "numba": "pass this call the stream of the work that it belongs to, with stream=",
    },
)


@RULE.detector(needs=StreamWaits)
def detect(waits: StreamWaits) -> Iterator[ProgramCause]:
    if not waits.is_default:
        return
    what = "kernel" if waits.calls.kind == "launch" else "copy or fill"
    yield ProgramCause(
        f"a {what} in the default stream makes the kernels of {waits.streams} streams take turns",
        [
            Evidence(
                f"it is queued {units.counted(waits.calls.count, 'time')}, and nothing in another"
                " stream runs beside it"
            ),
            estimated(
                f"the card has room to run those kernels {units.times(waits.concurrency)} as fast"
            ),
        ],
        _FIX,
        saved=waits.seconds,
        kernels_saved=waits.kernel_seconds,
        edit=Edit(frees_streams=True),
        spread=(0.93, 1.03),
        site=waits.calls.site,
    )
