"""Whether a change should fail a build."""

import math
from collections.abc import Iterable

from gpuwhy import units
from gpuwhy.comparison import gaps, noise, totals
from gpuwhy.comparison.naming import TOTAL_NAMES, some
from gpuwhy.comparison.result import Change, Comparison, Gate, KernelChange, PairedChange
from gpuwhy.comparison.side import Side
from gpuwhy.diagnosis.kernels import MIN_SHARE
from gpuwhy.rules import RULES

#: The kernels that are surely paired must hold this share of the new time, or the two files may
#: be of different things.
MIN_PAIRED = 0.5
_MORE_OVERLAP = 1.05
_MAX_SPEEDUP_IF_UNCHANGED = 1.25


def _slowdown(speedup: float, like: float | None = None) -> str:
    """A slowdown as a percentage, or as a factor if large. `like` picks the form for a range."""
    return (
        units.times(1 / speedup) if (like or speedup) <= 0.5 else f"{100 * (1 / speedup - 1):.1f}%"
    )


class _Judge:
    def __init__(self, comparison: Comparison, old: Side, new: Side, limit: float) -> None:
        self._comparison, self._old, self._new, self._limit = comparison, old, new, limit
        self._totals = {change.name: change for change in comparison.totals}
        self._calls = totals.call_changes(old.profile, new.profile)
        self.failures: list[str] = []
        #: The failures that are slowdowns, and not wrong results.
        self.slowdowns: list[str] = []
        #: The reasons why the gate cannot decide.
        self.undecided: list[str] = []
        self.caveats: list[str] = []

    def _time(self, change: Change, name: str, exemption: str | None = None) -> bool:
        """Whether it fails: it is over the limit, beyond the noise, and has no exemption."""
        speedup, low, high = change.speedup, change.speedup_low, change.speedup_high
        if not (speedup and low and high):
            return False
        over = 1 / speedup > 1 + self._limit
        message = f"{name}: {_slowdown(speedup)} slower"
        if over and change.verdict == "slower":
            if not exemption:
                self.slowdowns.append(
                    f"{message} ({_slowdown(high, speedup)} to {_slowdown(low, speedup)})"
                )
                self.failures.append(self.slowdowns[-1])
                return True
            self.caveats.append(f"{message}, but {exemption}")
        elif change.verdict == "same" and not exemption:
            if over and noise.is_inconclusive(change):
                self.undecided.append(f"{message}, but its times vary too much to tell")
            elif over:
                self.caveats.append(f"{message}, but that is within the noise")
            elif min(math.sqrt(high / low), 1 / low) > 1 + self._limit:
                self.caveats.append(f"{name}: the noise could hide a loss of {_slowdown(low)}")
        return False

    def _result(self, change: PairedChange) -> None:
        """Fails a change whose result is newly wrong, or whose work was optimised away."""
        finding = self._new.broken.get(change.new_id or "")
        if finding is None:
            return
        declared = any(
            v.fails_check and v.id == finding.variant for v in self._new.profile.variants
        )
        was_right = any(v.correct and v.id == change.old_id for v in self._old.profile.variants)
        if was_right or not (declared or self._was_broken(change, finding.rule)):
            self.failures.append(f"{change.name}: {finding.rule}: {finding.summary}")
        elif not declared:
            self.caveats.append(f"{change.name}: {finding.rule}, but that is not new")

    def _was_broken(self, change: PairedChange, rule: str) -> bool:
        """Whether the old side was broken too. If it lacks the data to tell, a kernel is taken to
        have been empty already when its time has not fallen."""
        old, id = self._old, change.old_id or ""
        if id in old.broken:
            return True
        unseen = (
            RULES[rule].subject == "kernel" and id in old.kernels and not old.can_show(rule, id)
        )
        return unseen and (change.old_seconds or math.inf) < _MAX_SPEEDUP_IF_UNCHANGED * (
            change.new_seconds or 0
        )

    def _is_faster(self, total: str) -> bool:
        return total in self._totals and self._totals[total].verdict == "faster"

    def _tradeoff(self) -> str | None:
        """Why a slower kernel may be acceptable: it took over others' work, or overlaps them."""
        if self._comparison.per_launch:
            return None
        fused = any(
            kernel.verdict == "removed" and kernel.share >= MIN_SHARE
            for kernel in self._comparison.kernels
        )
        before, after = (totals.overlap(side.profile) for side in (self._old, self._new))
        if self._is_faster("kernels") and (fused or after > _MORE_OVERLAP * before):
            return "the kernels were rearranged, and together are faster"
        if self._is_faster("job") and any(not calls.rose for calls in self._calls):
            return "the job is faster, and asks less of the driver"
        return None

    def _kernel_fails(self, kernel: KernelChange, tradeoff: str | None) -> bool:
        self._result(kernel)
        if kernel.share < MIN_SHARE:
            exemption = f"it holds only {kernel.share:.1%} of the kernels' time"
            return self._time(kernel, kernel.name, exemption)
        if kernel.guessed and self._comparison.per_launch and self._is_slower(kernel):
            # No total holds this pair, so nothing else would catch it.
            message = (
                f"{kernel.name}: {_slowdown(kernel.speedup or 1)} slower than {kernel.old_name}"
            )
            self.undecided.append(f"{message}, but its pairing is a guess")
            return False
        return self._time(
            kernel, kernel.name, "its pairing is a guess" if kernel.guessed else tradeoff
        )

    def _is_slower(self, change: Change) -> bool:
        return change.verdict == "slower" and 1 / (change.speedup or 1) > 1 + self._limit

    def missing(self, found: Iterable[gaps.Gap]) -> None:
        for gap in found:
            (self.undecided if gap.blocks else self.caveats).append(gap.text)

    def endings(self) -> None:
        self.failures += filter(None, [self._new.ended_badly])
        self.undecided += filter(None, [self._old.ended_badly])
        self.undecided += filter(None, [self._old.lost_launches, self._new.lost_launches])

    def variants(self) -> None:
        variants = self._comparison.variants
        declared = {v.id for v in self._new.profile.variants if v.fails_check}
        for variant in variants:
            self._result(variant)
            self._time(variant, variant.name)
        unjudged = [v.name for v in variants if not v.speedup and v.name not in declared]
        if not any(variant.speedup for variant in variants):
            self.undecided.append("no variant has two times that can be compared")
        elif unjudged:
            self.caveats.append(f"not judged: {some(unjudged)}")

    def kernels(self) -> None:
        comparison, tradeoff = self._comparison, self._tradeoff()
        failed = [kernel for kernel in comparison.kernels if self._kernel_fails(kernel, tradeoff)]
        whole = self._totals.get("kernels")
        judged = sum(k.share for k in comparison.kernels if k.speedup and not k.guessed)
        message = f"the kernels that could be judged hold {units.percent(judged)} of the new time"
        covers_all = whole and whole.speedup and not comparison.per_launch
        if judged < MIN_PAIRED and not (covers_all and comparison.is_one_program):
            self.undecided.append(message)
            return
        if judged < 1 - MIN_SHARE and not covers_all:
            self.caveats.append(message)
        # Where one kernel is nearly all the time, the total would only say the same again.
        if whole and all(k.share < 1 - MIN_SHARE for k in failed):
            self._time(whole, TOTAL_NAMES["kernels"], tradeoff)
        if job := self._totals.get("job"):
            self._job(job)

    def _job(self, job: Change) -> None:
        """Host time varies with the machine's load, so it fails only if a call count rose too."""
        if job.verdict == "slower" and any(calls.rose for calls in self._calls):
            self._time(job, TOTAL_NAMES["job"])
        elif not self.failures:
            exemption = (
                "it makes no more calls than before, and host time alone never fails the gate"
            )
            self._time(job, TOTAL_NAMES["job"], exemption)


def decide(comparison: Comparison, old: Side, new: Side, limit: float) -> Gate:
    judge = _Judge(comparison, old, new, limit)
    judge.endings()
    if comparison.variants:
        judge.variants()
        judge.missing(gaps.of_variants(comparison, old, new))
    else:
        judge.kernels()
        judge.missing(gaps.of_kernels(comparison, old, new))
    if shared := [why for why in (old.shared_card, new.shared_card) if why]:
        # On a shared card a wrong result still fails, but a slowdown may not be due to the code.
        judge.failures = [failure for failure in judge.failures if failure not in judge.slowdowns]
        judge.undecided[:0] = shared
    if judge.failures:
        return Gate(limit, "failed", judge.failures, [])
    return Gate(limit, "undecided" if judge.undecided else "passed", judge.undecided, judge.caveats)
