"""How far a time may move when nothing has changed, and so whether a change is real."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

from gpuwhy.comparison.result import Change
from gpuwhy.profile.format import Kernel

#: A range extends this many standard deviations each way.
DEVIATIONS = 3
#: The relative spread between launches that is assumed when too few were timed.
ASSUMED_SPREAD = 0.01
_ENOUGH_SAMPLES = 5
# The error that all the launches of a run share, so that averaging does not remove it, as from the
# card's temperature or the buffers' addresses: a share of the time, and seconds per launch.
_DRIFT = 0.005
_DRIFT_SECONDS = 50e-9
# Under Nsight Compute, a launch's time also moves with the metrics that it is replayed for.
_REPLAY_SECONDS = 0.25e-6
# Time outside kernels may halve or double from one run to the next.
_HOST_DRIFT = math.log(2) / (DEVIATIONS * math.sqrt(2))
_HOST_DRIFT_SECONDS = 0.25e-3
_MIN_SECONDS = 1e-12
_MAX_SAME = 1.5


@dataclass(frozen=True)
class Time:
    seconds: float
    #: The time without outliers: what it would be if no launch had been delayed.
    usual: float
    #: Standard deviations: of the error that a run's times share, and of that which is their own.
    drift: float
    scatter: float
    assumed: bool = False

    def scaled(self, by: float) -> "Time":
        return Time(
            by * self.seconds, by * self.usual, by * self.drift, by * self.scatter, self.assumed
        )

    @property
    def relative_error(self) -> float:
        return min(math.hypot(self.drift, self.scatter) / max(self.seconds, _MIN_SECONDS), 1)


def total(times: Iterable[Time]) -> Time:
    parts = list(times)
    return Time(
        sum(part.seconds for part in parts),
        sum(part.usual for part in parts),
        sum(part.drift for part in parts),
        math.hypot(*(part.scatter for part in parts)),
        any(part.assumed for part in parts),
    )


def sampled(seconds: float, spread: float | None, samples: int) -> Time:
    """A time that is the middle of some samples, with `spread` as their scatter."""
    assumed = spread is None or samples < _ENOUGH_SAMPLES
    spread = max(spread or 0, ASSUMED_SPREAD * seconds * assumed)
    drift = math.hypot(_DRIFT * seconds, _DRIFT_SECONDS)
    return Time(seconds, seconds, drift, spread / math.sqrt(max(samples, 1)), assumed)


def on_host(seconds: float) -> Time:
    return Time(seconds, seconds, 0, _HOST_DRIFT * seconds + _HOST_DRIFT_SECONDS)


def _has_one_shape(kernel: Kernel) -> bool:
    return kernel.shape_seconds >= 0.999 * kernel.total_seconds


def of_one_launch(kernel: Kernel) -> Time:
    """The time of one launch of the kernel's costliest shape."""
    if _has_one_shape(kernel):
        return sampled(kernel.median_seconds, kernel.spread_seconds, kernel.launches)
    return sampled(kernel.typical_seconds, kernel.spread_seconds, 1)


def replayed(time: Time, launches: int) -> Time:
    return replace(time, drift=math.hypot(time.drift, launches * _REPLAY_SECONDS))


def of_all_launches(kernel: Kernel, earlier: Kernel | None = None) -> Time:
    """The time of all the kernel's launches. A profile does not count the launches of each shape,
    so that count is taken from `earlier` where possible."""
    mean, spread = kernel.total_seconds / kernel.launches, kernel.spread_seconds
    usual = kernel.total_seconds
    if _has_one_shape(kernel):
        usual = kernel.launches * kernel.median_seconds
    else:
        spread = spread and spread * mean / kernel.typical_seconds
        if earlier and (earlier.launches, earlier.launch) == (kernel.launches, kernel.launch):
            alike = earlier.shape_seconds / earlier.typical_seconds
            usual += alike * kernel.typical_seconds - kernel.shape_seconds
    return replace(sampled(mean, spread, kernel.launches).scaled(kernel.launches), usual=usual)


def judge(change: Change, old: Time, new: Time) -> None:
    """Fill in the times and the verdict. The range also covers the ratio of the usual times, so a
    change that a few outliers caused does not count as real."""
    ratios = [
        max(before, _MIN_SECONDS) / max(after, _MIN_SECONDS)
        for before, after in ((old.seconds, new.seconds), (old.usual, new.usual))
    ]
    margin = math.exp(DEVIATIONS * math.hypot(old.relative_error, new.relative_error))
    low, high = min(ratios) / margin, max(ratios) * margin
    change.old_seconds, change.new_seconds = old.seconds, new.seconds
    change.speedup, change.speedup_low, change.speedup_high = ratios[0], low, high
    change.spread_assumed = old.assumed or new.assumed
    change.verdict = "faster" if low > 1 else "slower" if high < 1 else "same"


def between(name: str, old: Time, new: Time) -> Change:
    change = Change(name=name, verdict="same")
    judge(change, old, new)
    return change


def is_inconclusive(change: Change) -> bool:
    """Whether the time moved by far too much to be called the same, though its range allows it."""
    ratio = change.speedup or 1
    return change.verdict == "same" and max(ratio, 1 / ratio) > _MAX_SAME


def disqualify(change: Change, why: str) -> None:
    """Marks a change as incomparable: both times are still shown, but not their ratio."""
    change.verdict, change.remarks = "incomparable", [why]
    change.speedup = change.speedup_low = change.speedup_high = change.reason = None
    change.spread_assumed = False
