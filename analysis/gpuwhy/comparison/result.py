"""A comparison. Its structs are the JSON of `compare --json`: fields may be added, not changed."""

from typing import Literal

from msgspec import Struct

from gpuwhy.model.demands import Resource

#: "same" is within the noise. "incomparable" has two times that do not measure the same work.
Verdict = Literal["faster", "slower", "same", "added", "removed", "incomparable"]
Presence = Literal["finding", "note", "absent", "unchecked"]


class Recording(Struct):
    #: The file's name, without its folder.
    file: str
    program: str | None
    card: str | None
    recorded: str
    complete: bool


class Change(Struct, kw_only=True):
    name: str
    verdict: Verdict
    old_seconds: float | None = None
    new_seconds: float | None = None
    #: The old time over the new; and the range in which the noise leaves it.
    speedup: float | None = None
    speedup_low: float | None = None
    speedup_high: float | None = None
    #: Whether that range rests on an assumed spread, as a recording holds none.
    spread_assumed: bool = False
    #: From the time model, where both sides have counters.
    reason: str | None = None
    #: What else differs, which may or may not be a cause.
    remarks: list[str] = []


class PairedChange(Change, kw_only=True):
    """The change of a kernel or a variant. `name` is the new one's, unless it was removed."""

    old_name: str | None = None
    #: Its ids in the old and the new diagnosis.
    old_id: str | None = None
    new_id: str | None = None
    #: Whether the pairing is a guess, as the names did not settle it.
    guessed: bool = False
    old_bound: Resource | None = None
    new_bound: Resource | None = None


class KernelChange(PairedChange, kw_only=True):
    variant: str | None = None
    old_launches: int | None = None
    new_launches: int | None = None
    #: Its share of all the kernels' time in its variant or file: the new one, unless it was
    #: removed.
    share: float = 0


class FindingChange(Struct, kw_only=True):
    rule: str
    kernel: str | None
    variant: str | None
    old: Presence
    new: Presence
    #: These three are the new finding's, if there is one.
    summary: str
    file: str | None
    line: int | None
    #: What the old diagnosis predicted for the fix.
    speedup: float | None = None
    speedup_low: float | None = None
    speedup_high: float | None = None
    #: The measured speed-up of that time, from all the changes together. Null while the finding
    #: stays.
    measured_speedup: float | None = None


class Gate(Struct):
    #: As a fraction: 0.05 for 5%.
    limit: float
    status: Literal["passed", "failed", "undecided"]
    #: Why it did not pass.
    reasons: list[str]
    #: Unless it failed: what it let through, or could not see.
    caveats: list[str]


class Comparison(Struct, kw_only=True):
    """What `gpuwhy compare --json` prints. Times are in seconds, and null means unknown."""

    schema_version: Literal[1] = 1
    old: Recording
    new: Recording
    #: Whether a kernel's time is that of one launch, and not that of all its launches.
    per_launch: bool = False
    #: Named "kernels" and, for two whole runs of a program, "job" and "wall". None for the bench.
    totals: list[Change] = []
    #: For two whole runs that both have a steady loop. It is named "step", and has the time of one
    #: iteration; or "loop", with that of them all, if a step is not the same work in both.
    loop: Change | None = None
    variants: list[PairedChange] = []
    kernels: list[KernelChange] = []
    #: The GPU's time in one step, by the user's line and by operator, the largest change first.
    #: Empty unless `loop` is named "step".
    lines: list[Change] = []
    operators: list[Change] = []
    findings: list[FindingChange] = []
    #: Null without `--fail-slower`.
    gate: Gate | None = None
    warnings: list[str] = []

    @property
    def is_one_program(self) -> bool:
        return self.old.program is not None and self.old.program == self.new.program
