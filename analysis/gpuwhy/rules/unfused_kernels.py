"""A chain of kernels passes its intermediate results through memory.

Why it is slow: each kernel may run at the full bandwidth of DRAM, but it writes a result that the
next one only reads back. One kernel would keep those in registers, and move the chain's inputs and
outputs once.

Kernels are linked by the addresses that they are given, and by whether their code reads or writes
there. The predicted gain is for one kernel for each chain.

Stays quiet: on stencils, transposes, gathers and matrix products; where a kernel needs a sum over
the whole of an earlier one; and on short kernels, which are `launch-overhead`.

Can mislead: a result is taken to be needed outside the chain only if one of the next thousand or so
launches or copies is given it. A slice that starts at another address is not linked, and nor are
the kernels of a CUDA graph.
"""

from collections.abc import Iterator

from gpuwhy import units
from gpuwhy.facts.chains import chains
from gpuwhy.facts.data_flow import DataFlow
from gpuwhy.rules.base import Evidence, Fix, ProgramCause, Rule, estimated

RULE = Rule("unfused-kernels", "chain", order=170)

#: A chain counts if one kernel would be this many times as fast.
MIN_GAIN = 1.2

_FIX = Fix(
    "do these steps in one kernel, which keeps each element or row in registers between them",
    {
        "torch": (
            "put these lines under torch.compile, or call a fused operator such as F.gelu,"
            " F.layer_norm or F.rms_norm"
        ),
        "cupy": "join these operations with cupy.fuse, or in one ElementwiseKernel",
        "jax": "put these lines in one function under jax.jit",
    },
)


@RULE.detector(needs=DataFlow, having=("pointers",), described_as="pointers of the launches")
def detect(flow: DataFlow) -> Iterator[ProgramCause]:
    found = [chain for chain in chains(flow) if chain.seconds >= MIN_GAIN * chain.fused_seconds]
    if not found:
        return
    kept = {own: chain.fused_seconds / chain.seconds for chain in found for own in chain.passes}
    shortening = flow.shortening(kept)
    site, *others = shortening.sites
    own_line = (chain for chain in found if any(own.site == site for own in chain.passes))
    worst = max(own_line, key=lambda chain: chain.seconds - chain.fused_seconds)
    yield ProgramCause(
        f"a chain of {len(worst.passes)} kernels moves"
        f" {units.times(worst.moved_bytes / max(worst.needed_bytes, 1))} the bytes that one would",
        [
            Evidence(f"the chain takes {units.seconds(worst.seconds)}"),
            estimated(
                f"it moves {units.size(worst.moved_bytes)}, and its inputs and outputs are"
                f" {units.size(worst.needed_bytes)}"
            ),
        ],
        _FIX,
        saved=shortening.saved,
        kernels_saved=shortening.kernels_saved,
        edit=shortening.edit,
        spread=(0.8, 1.1),
        site=site,
        other_sites=others,
    )
