"""The common form of all Nsight Compute's layouts: launches, with their values still unparsed."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache

from gpuwhy.profile.format import Code
from gpuwhy.profile.types import Dim

_MEASURED_IN_ADVICE = re.compile(
    r"uncoalesced (global|shared) accesses resulting in a total of (\d+) excessive \w+ \(\d+% of"
    r" the total (\d+) "
)
_ADVISED = {
    "global": "memory_l2_theoretical_sectors_global",
    "shared": "memory_l1_wavefronts_shared",
}


@dataclass
class Instructions:
    code: Code
    counts: dict[str, list[int]]
    samples: dict[str, list[int]]


@dataclass(slots=True)
class Launched:
    """One launch, or in a per-kernel summary, the mean of `count` launches."""

    name: str
    #: By the metric's name. Launches may share one `units`.
    values: dict[str, str | float] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)
    grid: Dim | None = None
    block: Dim | None = None
    #: The compute capability, as written.
    capability: str = ""
    #: The NVTX ranges around it, as written.
    ranges: str = ""
    count: int = 1
    instructions: Callable[[], Instructions | None] | None = None

    def put(self, metric: str, unit: str, value: str | float) -> None:
        """Stores a metric's value. Where several sections repeat a metric, the first is kept."""
        if metric not in self.values:
            self.values[metric], self.units[metric] = value, unit

    def take_advice(self, advice: str) -> None:
        """Extracts the actual and ideal sectors or wavefronts from ncu's advice, which is the only
        place where the details page gives them."""
        for space, excess, total in _MEASURED_IN_ADVICE.findall(advice):
            self.put(_ADVISED[space], "", float(total))
            self.put(f"{_ADVISED[space]}_ideal", "", float(total) - float(excess))


@dataclass
class Export:
    #: Such as "raw CSV".
    layout: str
    launches: list[Launched]
    #: The reason to think that the file does not hold the whole run, if there is one.
    damage: str | None = None
    sources: dict[str, dict[int, str]] = field(default_factory=dict)


@lru_cache(maxsize=4096)
def dimensions(text: str) -> Dim | None:
    """Parses grid or block dimensions, written as "(16, 8, 1)" or "  16,  8,  1"."""
    if match := re.fullmatch(r"\W*(\d{1,10})\W+(\d{1,10})\W+(\d{1,10})\W*", text):
        x, y, z = map(int, match.groups())
        return (x, y, z) if 0 < min(x, y, z) <= max(x, y, z) < 2**32 else None
    return None
