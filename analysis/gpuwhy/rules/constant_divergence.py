"""The lanes of a warp read different addresses of constant memory.

Why it is slow: the constant cache serves one address in each pass, and broadcasts it. A warp whose
lanes look up 32 different entries of a `__constant__` table, or of an array among the kernel's
parameters, needs 32 passes, where shared memory would need three or four.

Stays quiet: when all the lanes read the same entry, as with a filter's weights; and when the data
leaves them few different ones.

Without counters: it fires when nothing else in the kernel depends on the data, and such passes
would account for the time that the model cannot explain.
"""

from collections.abc import Iterator

from gpuwhy import units
from gpuwhy.facts.kernel import KernelFacts
from gpuwhy.hardware.architectures import PASSES_TO_START
from gpuwhy.model.code import DATA, executions
from gpuwhy.model.constants import divergent_loads
from gpuwhy.rules.base import Evidence, Fix, KernelCause, Rule, by_executions

RULE = Rule("constant-divergence", "kernel", order=85, supersedes=("thin-threads",))

MIN_PASSES = 2
# Shared memory takes this many passes for lanes that pick their banks at random.
_RANDOM_PASSES = 3.5

_FIX = Fix(
    "copy the table to shared memory at the start of the kernel and look it up there, or keep it in"
    " global memory behind a const __restrict__ pointer",
    {"numba": "pass the table as a device array, or copy it to a cuda.shared.array first"},
)


@RULE.detector(needs=KernelFacts)
def detect(kernel: KernelFacts) -> Iterator[KernelCause]:
    code, model = kernel.code, kernel.model
    if not (loads := divergent_loads(code, kernel.launch)):
        return
    count, once = executions(loads), executions(o for o in code.ran if o.opcode in ("LDC", "BAR"))
    replays = model.workload.adu - once - PASSES_TO_START * kernel.warps
    passes = min(1 + replays / count, 32)
    if passes < MIN_PASSES:
        return
    is_by_data = any(code.dependences[op.index] & DATA for op in loads)
    in_shared = count * (min(_RANDOM_PASSES, passes**0.5) if is_by_data else 1)
    after = model.workload.less(adu=replays + count)
    busy = units.percent(min(model.demands["barriers"] / model.seconds, 1))
    yield KernelCause(
        f"a warp's load from constant memory takes about {units.count(passes)} passes, one for each"
        " address that its lanes ask for",
        [
            Evidence(f"{units.count(count)} such loads take {units.count(count * passes)} passes"),
            Evidence(f"the pipe that serves them is {busy} busy"),
        ],
        _FIX,
        after=after.changed(shared_wavefronts=after.shared_wavefronts + in_shared),
        blame=by_executions(loads),
    )
