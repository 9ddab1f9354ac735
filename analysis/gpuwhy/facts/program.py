"""The facts of a program: where the time went, apart from what happens only once."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from gpuwhy.facts.operators import JobOperators
from gpuwhy.hardware.ceilings import CardCeilings
from gpuwhy.profile.format import Kernel
from gpuwhy.profile.program import (
    CATEGORIES,
    LOOP,
    CallKind,
    Calls,
    Category,
    Program,
    TimeBreakdown,
)
from gpuwhy.profile.types import Location, Site

ONE_TIME: tuple[Category, ...] = ("context", "compile", "host_once", "shutdown")
NOT_THE_PROGRAMS: tuple[Category, ...] = ("profiler", "other_processes")
#: Loading a compiled module takes less than this, each time.
MIN_COMPILE_SECONDS = 0.01
# Host work up to this long between calls is the cost of making the call. A Python framework takes
# longer, but is then found on the call's own line.
_DISPATCH_SECONDS = 40e-6
_FRAMEWORK_DISPATCH_SECONDS = 400e-6
# Above these shares of the job's time, other processes or untraced kernels distort its waits.
_MAX_SHARE_OF_OTHERS = 0.05
_MAX_UNSEEN_SHARE = 0.2
_NVRTC = "nvrtcCompileProgram"
# cuBLAS, cuFFT and the like, as opposed to the libraries that are headers or Python packages.
_BINARY_LIBRARY = re.compile("cu[A-Z]")


#: The ceilings that `pinned_seconds` needs.
PINNED_CEILINGS = ("pinned_to_device", "pinned_to_host", "pinned_small_copy_seconds")


def needless_share(copies: Calls) -> float:
    return min((copies.repeated_bytes + copies.returned_bytes) / max(copies.bytes, 1), 1)


def pinned_seconds(copies: Calls, ceilings: CardCeilings) -> float:
    rate = ceilings.pinned_to_device if copies.kind == "copy_to_device" else ceilings.pinned_to_host
    return copies.bytes / rate + copies.count * ceilings.pinned_small_copy_seconds


@dataclass(frozen=True)
class KernelTimes:
    launches: int
    median_seconds: float
    total_seconds: float
    threads: int
    site: int | None
    #: The thread-level instructions of a launch, if they were counted.
    lane_instructions: float | None

    @staticmethod
    def of(kernel: Kernel) -> "KernelTimes":
        threads = kernel.launch.threads
        counted = kernel.counters.get("lane_instructions_on")
        return KernelTimes(
            kernel.launches,
            kernel.median_seconds,
            kernel.total_seconds,
            threads,
            kernel.site,
            counted,
        )


class ProgramTimes:
    """A program's times and CUDA calls, from its trace alone."""

    def __init__(self, program: Program, kernels: list[Kernel]) -> None:
        self._program = program
        #: Calls from one site count as a loop if there are this many.
        self.min_repeats = LOOP
        #: Of the main loop, where these are the facts of the loops alone.
        self.iterations = 0
        #: The lines from which launch after launch is made, each on data of its own.
        self.batchable_sites: frozenset[int] = frozenset()
        #: Those of them whose launches all store to one array, and so may depend on each other.
        self.sites_with_a_state: set[int | None] = set()
        #: Uploads whose content repeats, but which stand for new data, and so count as needed.
        self.streamed_inputs: list[Calls] = []
        #: The kernels that ran, by their indices in the profile.
        self.numbered_kernels = {n: KernelTimes.of(k) for n, k in enumerate(kernels) if k.launches}
        self.kernels = list(self.numbered_kernels.values())

    def seconds(self, *categories: Category) -> float:
        return sum(self._program.ledger.get(category, 0) for category in categories)

    @property
    def wall(self) -> float:
        """The wall time, less what the profiler and other processes took."""
        return self._program.wall_seconds - self.seconds(*NOT_THE_PROGRAMS)

    @cached_property
    def job(self) -> TimeBreakdown:
        """The time that grows with the job: the time breakdown, less the one-time costs."""
        lines = {c: self.seconds(c) for c in CATEGORIES if c not in (*ONE_TIME, *NOT_THE_PROGRAMS)}
        lines["allocation"] -= sum(
            c.exposed_seconds for c in self.calls("allocate", "free") if c.count < LOOP
        )
        lines["host_recurring"] -= sum(
            c.lead_idle_seconds for c in self.calls("compile") if not self.is_in_job(c)
        )
        for kind in ("compile", "context"):
            lines[kind] = sum(c.exposed_seconds for c in self.loops(kind) if self.is_in_job(c))
        return lines

    @cached_property
    def steady(self) -> float:
        return max(sum(self.job.values()), self.seconds("kernels"), 1e-9)

    @property
    def is_card_shared(self) -> bool:
        return self.seconds("other_processes") >= _MAX_SHARE_OF_OTHERS * self.steady

    @property
    def launches(self) -> int:
        return sum(kernel.launches for kernel in self.kernels)

    def calls(self, *kinds: CallKind) -> list[Calls]:
        return [calls for calls in self._program.calls if not kinds or calls.kind in kinds]

    def loops(self, *kinds: CallKind) -> list[Calls]:
        return [calls for calls in self.calls(*kinds) if calls.count >= self.min_repeats]

    def numbered(self, groups: Iterable[Calls], value: float = 0) -> dict[int, float]:
        """These groups by their indices, each with this value, as an `Edit` takes them."""
        return dict.fromkeys((self._numbers[id(calls)] for calls in groups), value)

    @cached_property
    def _numbers(self) -> dict[int, int]:
        return {id(calls): number for number, calls in enumerate(self._program.calls)}

    def site_of(self, calls: Calls) -> Site:
        return Site() if calls.site is None else self._program.sites[calls.site]

    def is_library_set_up(self, calls: Calls) -> bool:
        """Whether a vendor's library makes these calls while it builds or destroys a plan or a
        handle, and does so again and again. The time before them is then that library's too."""
        site = self.site_of(calls)
        return (site.library, site.location) in self._library_set_up

    @cached_property
    def _library_set_up(self) -> set[tuple[str | None, Location | None]]:
        sites = map(self.site_of, self.loops("compile", "allocate", "free"))
        return {(s.library, s.location) for s in sites if _BINARY_LIBRARY.match(s.library or "")}

    def loads_built_code(self, calls: Calls) -> bool:
        """Whether a vendor's library is loading its own kernels, which are large but compiled."""
        return self.site_of(calls).library is not None and calls.name.startswith("cu")

    @cached_property
    def compiles(self) -> list[Calls]:
        """The calls that compile code, as opposed to loading it."""
        return [
            calls
            for calls in self.calls("compile")
            if (calls.median_seconds >= MIN_COMPILE_SECONDS or calls.name == _NVRTC)
            and not calls.in_graph
            and not self.loads_built_code(calls)
        ]

    @property
    def seconds_before_compiling(self) -> float:
        """The host time sampled on the compiling lines just before those calls, such as the
        compiler's own imports."""
        return sum(
            c.first_lead_idle_seconds for c in self.compiles if self.host_worked_on_own_line(c)
        )

    def is_dispatch(self, calls: Calls) -> bool:
        """Whether the host's work before these calls is only the overhead of making them."""
        mean = calls.lead_seconds / calls.count
        if mean <= _DISPATCH_SECONDS:
            return True
        if self.site_of(calls).framework == "jax":  # Outside jax.jit it interprets the function.
            return False
        return self.host_worked_on_own_line(calls) and mean <= _FRAMEWORK_DISPATCH_SECONDS

    def host_worked_on_own_line(self, calls: Calls) -> bool:
        """Whether the host was sampled on these calls' own line before it made them."""
        if not calls.lead_sampled or calls.site is None or calls.lead_site is None:
            return False
        sites = self._program.sites
        return sites[calls.site].location == sites[calls.lead_site].location

    def is_in_job(self, calls: Calls) -> bool:
        """Whether these calls overlap in time with repeated launches. A library that is starting up
        repeats its calls too, but before those."""
        return calls.kind == "launch" or any(
            start <= calls.last_at and calls.first_at <= end for start, end in self._launch_spans
        )

    def is_part_of_job(self, calls: Calls) -> bool:
        """Whether the time in these calls is counted in `job`."""
        if calls.kind in ("compile", "context"):
            return calls.count >= self.min_repeats and self.is_in_job(calls)
        return calls.kind not in ("allocate", "free") or calls.count >= self.min_repeats

    @cached_property
    def _launch_spans(self) -> list[tuple[float, float]]:
        return [(c.first_at, c.last_at) for c in self.calls("launch") if c.count > 1]

    @cached_property
    def waits(self) -> list[Calls]:
        """The calls in loops that make the host wait: syncs, and scalars that are read back."""
        scalars = [c for c in self.loops("copy_to_host") if c.is_small]
        return self.loops("sync") + scalars

    def issue_seconds_of(self, calls: Calls) -> float:
        return calls.count * calls.median_seconds + calls.lead_seconds * self.is_dispatch(calls)

    @property
    def issue_seconds(self) -> float:
        """The host's time to queue the loops' work, if it never had to wait."""
        return sum(map(self.issue_seconds_of, self.loops("launch", "copy_on_device")))


class ProgramFacts(ProgramTimes):
    """A program's times with the card's ceilings. `name in facts` tests for a ceiling."""

    def __init__(self, program: Program, kernels: list[Kernel], ceilings: CardCeilings) -> None:
        super().__init__(program, kernels)
        self.ceilings = ceilings
        operators = program.job.operators if program.job else []
        self.operators = JobOperators(operators, kernels, program.calls, program.sites, ceilings)

    def __contains__(self, ceiling: str) -> bool:
        return ceiling in self.ceilings

    @property
    def why_times_mislead(self) -> str | None:
        """Why the host's waits and the GPU's idle time cannot be attributed to the program."""
        if self._program.failures:
            return "a launch failed, so the times mean little"
        if self._program.lacks_calls:
            return "the trace holds none of the host's calls"
        if self.is_card_shared:
            return "another process was using the card, so the waits are not the program's own"
        if self._program.unseen_seconds >= _MAX_UNSEEN_SHARE * self.steady:
            return "kernels launched from the device may have run while the GPU seems idle"
        return None
