"""What a kernel's fixes gain, alone and in sequence.

A rule says what the workload would be after its fix, and the time model prices that. The limits
here hold for every rule: a fix gains no time that is shown to be somewhere else.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from gpuwhy.diagnosis.result import Step
from gpuwhy.facts.analysis import Analysis
from gpuwhy.facts.kernel import KernelFacts
from gpuwhy.facts.loops import spin_waits
from gpuwhy.model.code import Op
from gpuwhy.model.demands import ROOFS
from gpuwhy.model.time_model import Gain, TimeModel
from gpuwhy.model.totals import BusyTimes
from gpuwhy.model.workload import Workload
from gpuwhy.rules.base import MIN_GAIN, KernelCause

# Queues form at a unit that is busy for this share of the time.
_BUSY = 0.6
# Or for this share, if nothing else is as busy: its load is then seldom even.
_BUSIEST = 0.4


@dataclass(frozen=True)
class Prediction:
    after: Workload | BusyTimes
    #: The largest share of the kernel's time that the fix can remove.
    reach: float
    gain: Gain
    #: The share of the present time for which the fixed kernel needs the card's busiest unit.
    card_share: float


class Predictor:
    def __init__(self, analysis: Analysis, model: TimeModel[Any]) -> None:
        self._model = model
        self._kernel = next(iter(analysis.facts_of(KernelFacts)), None)

    @cached_property
    def _spin_waits(self) -> list[list[Op]]:
        return [loop.body for loop in spin_waits(self._kernel.code)] if self._kernel else []

    def _untouchable(self, changed: Collection[Op]) -> float:
        """The share of the time that goes to called functions, and to waiting for others. A loop
        that retries an atomic is no such wait to a fix that changes that atomic."""
        if self._kernel is None or self._kernel.code.debug:
            return 0
        model = self._kernel.model
        waiting = [
            op
            for body in self._spin_waits
            if not any(op.access == "atomic" and op in changed for op in body)
            for op in body
        ]
        return min(model.share_outside_code + (model.share_of_time(waiting) if waiting else 0), 1)

    def _relieves_a_busy_unit(self, after: Workload) -> bool:
        """The queue for a busy unit stalls any instruction, and not only those that fill it: a
        warp does not wait for its stores or atomics at all. Samples then cannot limit a gain."""
        old, new = self._model.demands, self._model.demands_of(after)
        seconds = self._model.seconds
        least = min(_BUSY * seconds, max(_BUSIEST * seconds, *old.values()))
        return any(old[unit] >= max(least, 2 * new[unit]) for unit in ROOFS if unit in old)

    def predict(self, cause: KernelCause) -> Prediction | None:
        after, changed = cause.after, set(cause.changes)
        if after is None or not self._model.is_complete:
            return None
        if cause.holds_unexplained_time:
            return Prediction(after, 1, self._model.gain_with_all_known(after), self._share(after))
        reach = min(cause.reach, 1 - self._untouchable(changed))
        if self._kernel and changed and isinstance(after, Workload):
            after = self._kernel.model.keeping_other_traffic(after, changed)
            if not self._relieves_a_busy_unit(after):
                reach = min(reach, self._kernel.model.most_time_held_by(changed))
        return Prediction(after, reach, self._model.gain(after).within(reach), self._share(after))

    def _share(self, after: Workload | BusyTimes) -> float:
        demands = self._model.demands_of(after)
        return max(demands.get(unit, 0) for unit in ROOFS) / self._model.seconds

    def steps(self, fixes: Sequence[tuple[str, Prediction, bool]]) -> list[Step]:
        """Orders fixes greedily by gain, as one may gain only after another is made. Each is a
        rule's id, its prediction, and whether it is a finding, which is listed however little it
        still gains."""
        model, left = self._model, list(fixes)
        steps: list[Step] = []
        so_far, remaining = None, 1.0
        while left:
            start = so_far or model.workload
            options = [start.followed_by(model.workload, fix.after) for _, fix, _ in left]
            gains = [
                min(
                    model.gain(option, so_far).within(fix.reach / remaining).speedup,
                    max(remaining * model.seconds / model.least_seconds(option), 1),
                )
                for option, (_, fix, _) in zip(options, left, strict=True)
            ]
            listed = [i for i, gain in enumerate(gains) if gain >= MIN_GAIN or left[i][2]]
            if not listed:
                break
            best = max(listed, key=gains.__getitem__)
            so_far, remaining = options[best], remaining / gains[best]
            steps.append(Step(left.pop(best)[0], gains[best], model.next_bound(so_far)))
        return steps if len(steps) > 1 else []
