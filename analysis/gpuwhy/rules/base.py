"""How a rule is declared, and what it returns."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

from gpuwhy.model.code import Op
from gpuwhy.model.emulated import Guess
from gpuwhy.model.totals import BusyTimes
from gpuwhy.model.workload import Workload
from gpuwhy.profile.program import Category

#: A real flaw that would gain less is a note, and two times that differ by less are level.
MIN_GAIN = 1.1


@dataclass(frozen=True)
class Evidence:
    text: str
    measured: bool = True


def estimated(text: str) -> Evidence:
    return Evidence(text, measured=False)


#: The line of the guilty instructions, or the host's line that launched the kernel.
Place = Literal["code", "launch"]


@dataclass(frozen=True)
class Fix:
    #: For CUDA C++.
    text: str
    #: The same in other frameworks' words. Under "library" is what the caller of a vendor's kernel
    #: can do. Without that entry nothing is said of such a kernel, as its code is not the user's.
    forms: Mapping[str, str] = field(default_factory=dict)
    #: The places that a kernel's fix concerns. The first that is known is the finding's line.
    places: tuple[Place, ...] = ("code", "launch")

    def worded_for(self, framework: str) -> str:
        return self.forms.get(framework, self.text)


#: For a fix to the shape of the launch.
AT_LAUNCH: tuple[Place, ...] = ("launch", "code")


@dataclass(frozen=True)
class Cause:
    summary: str
    evidence: list[Evidence]
    fix: Fix
    #: Rules whose findings would be symptoms of this cause, besides those that its rule names.
    supersedes: tuple[str, ...] = ()
    #: Worth knowing, but not a fault that the user can be sure to fix.
    note_only: bool = False
    #: In the bench: every variant of the case would have it, so no one variant is blamed.
    concerns_whole_case: bool = False


@dataclass(frozen=True)
class KernelCause(Cause):
    #: The workload once it is fixed, from the kernel's model. None where the point is not speed.
    after: Workload | BusyTimes | None = None
    #: The guilty instructions, each with its weight.
    blame: Mapping[Op, float] = field(default_factory=dict)
    #: Whether it is a flaw even when it costs nothing, and so earns a note.
    always_a_flaw: bool = False


@dataclass(frozen=True)
class ProgramCause(Cause):
    #: The seconds that the fix would save.
    saved: float | None = None
    #: The time that it concerns, of which `saved` is a part.
    out_of: float = 0
    #: The least and the most that may be saved, as multiples of `saved`.
    spread: tuple[float, float] = (0.7, 1.1)
    #: An index into the program's sites.
    site: int | None = None
    #: It is paid once, however long the job.
    one_time: bool = False
    #: It then becomes a note if a flaw that recurs saves at least this share of its own saving.
    gives_way_at: float = 0
    #: Or if there is any other flaw at all, as every program pays it.
    gives_way_to_all: bool = False
    #: It lies in the problem and not in the code. So it counts however little time it takes, and
    #: does not make a note of a one-time cost.
    is_inherent: bool = False


@dataclass(frozen=True)
class Detector:
    """One way in which a rule can find its cause. See `Rule.detector`."""

    detect: Callable[[Any], Iterator[Cause]]
    needs: type
    having: tuple[str, ...] = ()
    described_as: str = ""
    blind_to: Guess = Guess.NOTHING
    is_misled_when_blind: bool = False
    applies_to_libraries: bool = False


#: Among what a rule supersedes, this stands for every other rule on why a kernel is slow.
ALL_KERNEL_SLOWDOWNS = "*"
Detect = TypeVar("Detect", bound=Callable[[Any], Iterator[Cause]])


@dataclass(frozen=True, eq=False)
class Rule:
    """A module of this package declares one, as `RULE`. That module's docstring is its page."""

    id: str
    #: A run is that of a program or of a variant of the bench, taken as a whole.
    subject: Literal["kernel", "program", "run"]
    #: Its place in lists of rules. A cause comes before its symptoms.
    order: int = 1000
    #: Rules whose findings on the same subject would be symptoms of this one's.
    supersedes: tuple[str, ...] = ()
    #: A finding means that the time is not that of the real work, and so comes first.
    invalidates_time: bool = False
    #: It holds even for a kernel that takes hardly longer than an empty one.
    applies_to_short_kernels: bool = False
    #: Most subjects lack its facts, so a verdict need not say that it was not checked.
    is_seldom_checked: bool = False
    #: The parts of a program's time that its fix shortens.
    shortens: tuple[Category, ...] = ()
    detectors: list[Detector] = field(default_factory=list)

    def detector(
        self,
        needs: type,
        having: tuple[str, ...] = (),
        described_as: str = "",
        blind_to: Guess = Guess.NOTHING,
        is_misled_when_blind: bool = False,
        applies_to_libraries: bool = False,
    ) -> Callable[[Detect], Detect]:
        """Registers a function that takes a fact of the kind that it `needs`, and yields causes.
        Of the kinds that a subject has, the one that was registered first is used.

        `having` names the counters or ceilings that the fact must hold, and `described_as` calls
        them something in a message. Where counts are emulated, the cause can hide in the guesses
        that the detector is `blind_to`: it is then reported as not checked, and is not even run if
        it `is_misled_when_blind`. A library's kernel gets a cause only if its fix has a form for
        libraries, or the detector `applies_to_libraries`.
        """

        def register(detect: Detect) -> Detect:
            self.detectors.append(
                Detector(
                    detect, needs, having, described_as, blind_to, is_misled_when_blind,
                    applies_to_libraries,
                )
            )  # fmt: skip
            return detect

        return register

    @property
    def page(self) -> str:
        return inspect.getdoc(sys.modules[self.detectors[0].detect.__module__]) or ""


def by_executions(ops: Iterable[Op]) -> dict[Op, float]:
    return {op: op.executed for op in ops}
