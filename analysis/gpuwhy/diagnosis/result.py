"""A diagnosis. Its structs are the JSON of `--json`: fields may be added, never changed."""

from dataclasses import dataclass, field
from typing import Any, Literal

import msgspec
from msgspec import Struct

from gpuwhy.cpu.result import BreakEvens, ProgramComparison, VariantComparison
from gpuwhy.facts.analysis import Analysis
from gpuwhy.facts.program import ProgramFacts
from gpuwhy.model.demands import Resource
from gpuwhy.profile.format import Profile
from gpuwhy.profile.program import Category

Basis = Literal["counters", "trace", "static"]
#: The launch of the kernel, its declaration, the caller of the function that holds the finding's
#: line, or the code in the kernel when the finding is at its launch.
Role = Literal["launch", "declaration", "caller", "code"]


class Evidence(Struct):
    text: str
    #: False where it is estimated, as by emulating the machine code.
    measured: bool


class Related(Struct, frozen=True):
    """Another source line that a finding concerns."""

    file: str
    line: int
    role: Role


class Finding(Struct, kw_only=True):
    rule: str
    kernel: str | None = None
    kernel_id: str | None = None
    case: str | None = None
    variant: str | None = None
    size: int | None = None
    file: str | None = None
    line: int | None = None
    #: If there is no line: how to build so that there is one.
    line_hint: str | None = None
    related: list[Related] = []
    summary: str
    fix: str
    evidence: list[Evidence]
    basis: Basis
    #: The predicted speed-up from this fix alone: of the kernel, or of the time that a program rule
    #: concerns.
    speedup: float | None = None
    speedup_low: float | None = None
    speedup_high: float | None = None
    #: The measured speed-up, if the variant that fixes it was run.
    measured_speedup: float | None = None
    fixed_by: str | None = None
    seconds_saved: float | None = None
    #: What limits the kernel once this is fixed.
    next_bound: Resource | None = None


class Step(Struct):
    """One of several fixes to a kernel, and its predicted gain once those before it are made."""

    rule: str
    speedup: float


class HotLine(Struct):
    file: str
    line: int
    #: Its share of the PC samples, or else of the instructions.
    share: float


class KernelRow(Struct, kw_only=True):
    id: str
    name: str
    variant: str | None
    launches: int
    #: Null for a kernel that was not timed.
    first_seconds: float | None
    median_seconds: float | None
    total_seconds: float | None
    bound: Resource | None = None
    #: The share that it reaches of its nearest throughput limit, which is `roof`.
    roof_fraction: float | None = None
    roof: Resource | None = None
    #: Whether its time is near what its needed bytes or arithmetic take on the best unit for them.
    at_limit: bool = False
    #: The achieved occupancy, from 0 to 1.
    occupancy: float | None = None
    verdict: str = ""
    steps: list[Step] = []
    hot_lines: list[HotLine] = []


class RangeRow(Struct):
    name: str
    count: int
    ledger: dict[Category, float]


class RankRow(Struct):
    rank: int
    wall_seconds: float
    #: Its time without one-time costs such as start-up. The slowest rank by this is explained.
    steady_seconds: float
    kernel_seconds: float
    explained: bool


class VariantRow(Struct, kw_only=True):
    id: str
    size: int
    seconds: float | None
    warm_seconds: float | None
    spread_seconds: float | None
    correct: bool | None
    #: Useful bytes: the least that solve the problem.
    bytes_per_second: float | None
    occupancy: float | None
    bound: Resource | None
    roof_fraction: float | None


class CaseRow(Struct):
    name: str
    #: The fastest correct variant of our own, and the library's.
    best: str | None
    peer: str | None
    break_even: BreakEvens = msgspec.field(default_factory=BreakEvens)
    #: Each variant that was compared with the CPU.
    comparisons: list[VariantComparison] = msgspec.field(default_factory=list, name="races")


class NotChecked(Struct):
    rule: str
    reason: str


class Result(Struct, kw_only=True):
    """What `--json` prints. Times are in seconds, and null means unknown."""

    schema_version: Literal[1] = 1
    complete: bool
    findings: list[Finding]
    notes: list[Finding]
    kernels: list[KernelRow]
    variants: list[VariantRow] = []
    cases: list[CaseRow] = []
    #: The time breakdown, which sums to the wall time. Empty for the bench.
    ledger: dict[Category, float] = {}
    ranges: list[RangeRow] = []
    ranks: list[RankRow] = []
    #: Where a program was given a CPU's time to beat.
    versus_cpu: ProgramComparison | None = None
    not_checked: list[NotChecked]
    warnings: list[str]


@dataclass
class Diagnosis:
    """Only `to_dict` is public."""

    profile: Profile
    result: Result
    analyses: dict[str, Analysis] = field(default_factory=dict)
    program_facts: ProgramFacts | None = None

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        as_builtins: dict[str, Any] = msgspec.to_builtins(self.result)
        if self.profile.kernels and not self.profile.holds_every_launch:
            # Each kernel has its whole name, so that it can be found in the file that it came from.
            for row, kernel in zip(as_builtins["kernels"], self.profile.kernels, strict=True):
                row["name"] = kernel.name
        return as_builtins
