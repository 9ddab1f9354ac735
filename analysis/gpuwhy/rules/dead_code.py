"""The kernel writes nothing, so the compiler deleted its work.

Why it misleads: a compiler removes all code that no store depends on. If you comment out the final
store, you time an empty kernel, and that store looks like the whole cost.

Stays quiet: on a kernel that is passed no pointers, such as a warm-up, and on one that reads a
clock.

To time a kernel without its store, keep the store behind a condition on the result that is never
true at run time.

From totals alone: it fires when a warp runs only the two or three instructions of an empty kernel.
Where the parameters are not known, a launch of one block is assumed to be a warm-up.

In a binary: it fires on a kernel that has a parameter of eight bytes or more.
"""

from collections.abc import Iterator
from dataclasses import replace

from gpuwhy import units
from gpuwhy.facts.kernel import CodeFacts, TotalFacts
from gpuwhy.facts.static_kernel import StaticKernel
from gpuwhy.model.code import CHANCE, KernelCode, Op
from gpuwhy.rules.base import ALL_KERNEL_SLOWDOWNS, Evidence, Fix, KernelCause, Rule

RULE = Rule(
    "dead-code",
    "kernel",
    order=20,
    supersedes=("wrong-result", ALL_KERNEL_SLOWDOWNS),
    invalidates_time=True,
    applies_to_short_kernels=True,
)

#: An empty kernel sets its stack pointer and exits. Even a bounds check takes more than this.
MAX_INSTRUCTIONS = 3
_COUNTERS = ("instructions",)

_FIX = Fix(
    "restore the store; to time the rest, put it behind a condition that is never true at run time"
)


def _cause(evidence: str, blame: dict[Op, float]) -> KernelCause:
    return KernelCause(
        "the kernel writes nothing, so the compiler deleted its work: this time means nothing",
        [Evidence(evidence)],
        _FIX,
        blame=blame,
    )


def _without_effect(code: KernelCode) -> Iterator[KernelCause]:
    if any(op.has_effect for op in code.ops) or any(mask & CHANCE for mask in code.dependences):
        return
    # After the last exit come a trap loop and padding.
    left = max((op.index + 1 for op in code.ops if op.opcode == "EXIT"), default=len(code.ops))
    yield _cause(
        f"its machine code is {units.counted(left, 'instruction')}, and none is a store",
        dict.fromkeys(code.ops[:1], 1),
    )


@RULE.detector(needs=CodeFacts)
def detect(kernel: CodeFacts) -> Iterator[KernelCause]:
    parameters = kernel.parameters
    if kernel.launch.blocks > 1 if parameters is None else any(p.alignment for p in parameters):
        yield from _without_effect(kernel.code)


@RULE.detector(needs=TotalFacts, having=_COUNTERS, described_as="instruction totals")
def detect_in_totals(kernel: TotalFacts) -> Iterator[KernelCause]:
    each = kernel.counters["instructions"] / kernel.warps
    if 0 < each <= MAX_INSTRUCTIONS and kernel.launch.blocks > 1:
        yield _cause(f"a warp runs {units.counted(each, 'instruction')}, too few for a store", {})


@RULE.detector(needs=StaticKernel)
def detect_in_binary(kernel: StaticKernel) -> Iterator[KernelCause]:
    for cause in _without_effect(kernel.code) if kernel.may_take_pointers else ():
        yield replace(cause, summary=cause.summary.partition(":")[0])
