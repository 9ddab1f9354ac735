"""The results of a comparison with the CPU. They are part of the JSON of `--json`."""

from typing import Literal

from msgspec import Struct, field

from gpuwhy.cpu.payback import Side
from gpuwhy.profile.program import Category

BaselineKind = Literal["good", "plain"]
Scope = Literal["process", "first", "warm"]
Outlook = Literal["wins", "fixable", "open", "never"]


class BreakEven(Struct):
    """The size from which the GPU beats the CPU. Unknown, unless the CPU comparison was run."""

    status: Literal["at", "never", "unknown"] = "unknown"
    size: int | None = None
    cpu_baseline: BaselineKind | None = None
    #: False where the size is estimated.
    measured: bool | None = None
    reason: str | None = None


class BreakEvens(Struct):
    """A case's break-even size in each transfer mode."""

    resident: BreakEven = field(default_factory=BreakEven)
    #: From and to pageable memory.
    with_copies: BreakEven = field(default_factory=BreakEven)
    with_pinned_copies: BreakEven = field(default_factory=BreakEven)
    #: The first call of a fresh process, with pageable copies.
    first_call: BreakEven = field(default_factory=BreakEven)


class VariantComparison(Struct, kw_only=True):
    """A variant against the CPU, at the size at which it is judged or the nearest that was run."""

    variant: str
    size: int
    cpu_baseline: BaselineKind
    cpu_seconds: float
    resident_seconds: float
    with_copies_seconds: float
    #: Where the copies decide: the passes over resident data that make up for them.
    passes_to_repay: int | None
    verdict: str


class ScopeComparison(Struct):
    """A program's time on the GPU against the CPU's time for the same scope of work."""

    #: Both programs from start to end; the job with its start-up, or a range's first time; or the
    #: job alone, or the mean of a range's later times.
    scope: Scope
    gpu_seconds: float
    cpu_seconds: float
    #: Null within 10%, which single runs cannot tell apart.
    winner: Side | None
    #: The GPU's time by category. Sums to `gpu_seconds`.
    breakdown: dict[Category, float] = field(name="ledger")
    #: The fewest categories without which the GPU would not lose, largest first.
    blamed: list[Category]


class ProgramComparison(Struct, kw_only=True):
    """A program against the CPU. The outlook and the predictions are about the last scope."""

    scopes: list[ScopeComparison] = field(name="contests")
    #: The GPU wins now; would with `fixes`; would need more than those; or cannot.
    outlook: Outlook
    advice: str
    #: Rule ids, and the GPU's predicted time once they are followed.
    fixes: list[str]
    fixed_seconds: float | None
    #: What would be left even with kernels that took no time. Estimated.
    floor_seconds: float | None
    #: How a timer in the program itself is likely to mislead.
    timer_warnings: list[str]
