"""What rules return."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from gpuwhy.model.code import Op
from gpuwhy.model.usage import Relief
from gpuwhy.model.workload import Workload

#: A real flaw that would gain less is a note, and a smaller lead is a draw.
MIN_GAIN = 1.1


@dataclass(frozen=True)
class Evidence:
    text: str
    measured: bool = True


def estimated(text: str) -> Evidence:
    return Evidence(text, measured=False)


@dataclass(frozen=True)
class Cause:
    summary: str
    evidence: list[Evidence]
    fix: str
    #: The fix in other frameworks' words. Under "library": what the caller of a vendor's kernel
    #: can do. Without that entry nothing is said of such a kernel, as its code is not the user's.
    fixes: Mapping[str, str] = field(default_factory=dict)
    #: Rules whose findings here would be symptoms of this one.
    absorbs: tuple[str, ...] = ()
    #: Worth knowing, but not a fault that the user can be sure to fix.
    note_only: bool = False


@dataclass(frozen=True)
class KernelCause(Cause):
    #: The load once it is fixed. None where the point is not speed.
    after: Workload | None = None
    #: The same, for a kernel that is known only by its totals.
    relief: Relief | None = None
    #: The guilty instructions, each with its weight.
    blame: Mapping[Op, float] = field(default_factory=dict)
    #: The fault is in the launch's shape, so the host's line is the one to show.
    at_launch: bool = False
    #: Whether it is a flaw even when it costs nothing, and so earns a note.
    always_a_flaw: bool = False


@dataclass(frozen=True)
class Needs:
    """The counters without which a rule's `check_totals` cannot be run."""

    #: As in "the file has no ...".
    words: str
    counters: tuple[str, ...]


@dataclass(frozen=True)
class ProgramCause(Cause):
    saved: float | None = None
    #: The time that it concerns, of which `saved` is a part.
    out_of: float = 0
    #: The least and the most that may be saved, as multiples of `saved`.
    spread: tuple[float, float] = (0.7, 1.1)
    site: int | None = None
    #: It is paid once, however long the job.
    one_time: bool = False
    #: It then gives way to a flaw that recurs, if that saves at least this share of its own saving.
    gives_way_at: float = 0


def by_executions(ops: Iterable[Op]) -> dict[Op, float]:
    return {op: op.executed for op in ops}
