"""One of CUDA's device routines holds most of a kernel's time.

Why it is slow: the device's `malloc` and `free`, which `new` and `delete` call, make all the
threads compete for one heap. `printf` does the same for one buffer. The default generator's
`curand_init` skips 2^67 numbers for each subsequence, which takes thousands of steps.

`curand_init` is inlined, so it is recognised only in code that was built with `-lineinfo`.

Stays quiet: when few threads make the call, as with a `printf` for errors; and on the user's own
functions, whose time is listed as unexplained.
"""

from collections.abc import Iterator

from gpuwhy import units
from gpuwhy.facts.curand import seeds_default_generator
from gpuwhy.facts.kernel import KernelFacts
from gpuwhy.model.calls import own_work
from gpuwhy.model.code import Op
from gpuwhy.model.emulated import EmulatedModel
from gpuwhy.model.occupancy import filled
from gpuwhy.model.workload import Workload
from gpuwhy.rules.base import Evidence, Fix, KernelCause, Rule, by_executions

RULE = Rule(
    "costly-call",
    "kernel",
    order=35,
    supersedes=("small-grid", "load-imbalance", "divergence", "local-memory", "thin-threads"),
)

MIN_SHARE = 0.5
# Time beyond this for each thread's call has another cause.
_MAX_SECONDS_A_CALL = 20e-6

_CALLS = {
    "malloc": (
        "the device's malloc and free",
        "allocate one buffer for all the threads before the launch, and give each its part; or use"
        " a local array of the largest size",
    ),
    "printf": ("printf", "take it out of the kernel, or let only one thread print"),
}
_PHILOX = "use curandStatePhilox4_32_10_t, whose curand_init takes a few instructions"
_ONCE = "seed the states once in a kernel of their own, and load them here"


def _without(kernel: KernelFacts, inlined: list[Op]) -> Workload:
    """With neither these instructions nor the functions outside its code. The blocks then take
    equally long."""
    after = own_work(kernel.model.without(inlined), set(kernel.code.ran) - set(inlined))
    rounds = kernel.launch.blocks / kernel.card.sms
    return after.changed(balance=max(after.balance, min(filled(rounds), rounds)))


def _seeding(kernel: KernelFacts, ops: list[Op]) -> Iterator[KernelCause]:
    share = kernel.model.share_of_time(ops)
    skips_ahead = any(op.reads_memory and op.loop >= 0 for op in ops)
    if share >= MIN_SHARE and skips_ahead and seeds_default_generator(kernel.code):
        also_draws = any(op.flops for op in set(kernel.code.ran) - set(ops))
        yield KernelCause(
            f"{units.percent(min(share, 0.99))} of the time goes to curand_init",
            [Evidence("it skips ahead to each thread's subsequence, through tables in memory")],
            Fix(f"{_PHILOX}; or {_ONCE}" if also_draws else _PHILOX),
            after=_without(kernel, ops),
            blame=by_executions(ops),
            supersedes=("repeated-loads", "uncoalesced-access", "redundant-work"),
            holds_unexplained_time=True,
        )


def _calls_surely(kernel: KernelFacts, call: Op) -> bool:
    """Emulation takes a branch on data half of the time, though it may be a test for errors."""
    model = kernel.model
    return not isinstance(model, EmulatedModel) or bool(model.emulation.claim(call, "lanes_on"))


@RULE.detector(needs=KernelFacts)
def detect(kernel: KernelFacts) -> Iterator[KernelCause]:
    model, routines = kernel.model, kernel.routines
    if seeding := routines.get("curand_init"):
        yield from _seeding(kernel, seeding)
    calls = {
        name: sum(op.lanes_on for op in routines.get(name, ()) if _calls_surely(kernel, op))
        for name in _CALLS
    }
    name, share = max(calls, key=calls.__getitem__), model.share_outside_code
    external = [op for op in kernel.code.ran if op.opcode == "CALL" and op.target is None]
    others = sum(op.lanes_on for op in external if op not in routines.get(name, ()))
    if calls[name] <= others or share < MIN_SHARE:
        return
    if share * model.seconds > _MAX_SECONDS_A_CALL * calls[name]:
        return
    what, fix = _CALLS[name]
    yield KernelCause(
        f"{units.percent(min(share, 0.99))} of the time goes to {what}",
        [Evidence(f"the threads make {units.counted(calls[name], 'such call')} in a launch")],
        Fix(fix),
        after=_without(kernel, []),
        blame={max(routines[name], key=lambda op: op.lanes_on): 1},
        holds_unexplained_time=True,
    )
