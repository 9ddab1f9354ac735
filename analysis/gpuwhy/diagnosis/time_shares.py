"""Shares a kernel's time among its instructions and stalls, from the best data that it has.

That is PC samples; or the stall counters with a count for each instruction; or the model of an
emulated launch; or the totals of the whole launch.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from gpuwhy.diagnosis import stalls
from gpuwhy.diagnosis.call_chains import CallChains
from gpuwhy.diagnosis.stalls import Weights
from gpuwhy.facts.analysis import Analysis
from gpuwhy.hardware.ceilings import ceilings_of
from gpuwhy.model.code import KernelCode, Op
from gpuwhy.model.demands import ROOFS, Resource
from gpuwhy.model.emulated import EmulatedModel
from gpuwhy.model.emulation import Uncertainty
from gpuwhy.model.totals import TotalsModel, has_busiest_units
from gpuwhy.profile.format import MIN_SAMPLES, Code, Kernel, Profile

#: A unit that is this busy is taken to cause the stalls that it can cause.
BUSY = 0.6
#: Counters and per-instruction counts are of different runs, and so may differ by this share.
_COUNT_NOISE = 0.1


@dataclass(frozen=True)
class TimeShares:
    #: They sum to at most 1.
    shares: Weights
    #: The share of the time that each unit was busy, over the whole card.
    busy: dict[Resource, float]
    measured: bool


def is_sampled(kernel: Kernel) -> bool:
    elsewhere = sum(sum(own.values()) for own in kernel.callee_samples.values())
    return sum(map(sum, kernel.samples.values())) + elsewhere >= MIN_SAMPLES


def _scaled(weights: Weights, total: float) -> Weights:
    whole = sum(weights.values())
    return {key: total * (w / whole) for key, w in weights.items() if w > 0 and total > 0}


def _added(*several: Weights) -> Weights:
    total: Weights = defaultdict(float)
    for weights in several:
        for key, weight in weights.items():
            total[key] += weight
    return total


def _busy(kernel: Kernel, analysis: Analysis, profile: Profile) -> dict[Resource, float]:
    if analysis.totals:
        return analysis.totals.shares
    if has_busiest_units(kernel.counters):
        return TotalsModel(kernel, ceilings_of(profile)).shares
    model = analysis.counted
    if model is None or (analysis.emulated and not analysis.emulated.knows_bound):
        return {}
    needs = model.demands_of(model.workload.changed(balance=1))
    return {unit: min(needs[unit] / model.seconds, 1) for unit in ROOFS if unit in needs}


def _in_calls(
    calls: list[Op], by_reason: Mapping[str, float], portions: Mapping[Op, float] | None = None
) -> Weights:
    """Shares the stalls of code outside the kernel among the calls that may have led there: in
    these `portions`, or else by how often each call ran."""
    portions = portions or {call: max(call.executed, 1) for call in calls}
    amount, whole = sum(by_reason.values()), sum(portions.values())
    return _added(
        *(
            _scaled(stalls.from_totals(by_reason, call), amount * portion / whole)
            for call, portion in portions.items()
        )
    )


def _external_calls(code: Code, joined: KernelCode) -> list[Op]:
    return [op for op in CallChains(code, joined).external if op.executed or not joined.executed]


def in_callees(kernel: Kernel, code: Code, joined: KernelCode) -> Weights:
    """The samples outside the kernel's own code, put on the calls that lead there. A function that
    none of those calls names was called by a callee, and is shared as the callees' samples are."""
    calls = _external_calls(code, joined)
    by_name: dict[str | None, list[Op]] = defaultdict(list)
    for call in calls:
        by_name[code.callees.get(call.index)].append(call)
    direct: list[Weights] = []
    indirect: Counter[str] = Counter()
    for name, by_reason in kernel.callee_samples.items():
        if name in by_name:
            direct.append(_in_calls(by_name[name], by_reason))
        else:
            indirect.update(by_reason)
    named = _added(*direct)
    portions: dict[Op, float] = defaultdict(float)
    for (op, _), samples in named.items():
        if op:
            portions[op] += samples
    return _added(named, _in_calls(calls, indirect, portions))


def _uncounted_share(kernel: Kernel, joined: KernelCode) -> float:
    """The share of the launch's instructions that ran outside the kernel's own code."""
    share = 1 - joined.executed / max(kernel.counters.get("instructions", 0), 1)
    return share if joined.executed and share > _COUNT_NOISE else 0


def _emulated(model: EmulatedModel, calls: list[Op], unit: Resource | None) -> Weights:
    """Only the time that the emulated work explains is shared among that work. The rest is put on
    the calls out of the kernel that surely ran, if there are any."""
    own = stalls.from_model(model.code, model, unit)
    sure = [call for call in calls if not model.emulation.is_uncertain(call, Uncertainty.REACH)]
    if model.knows_bound and not sure:
        return _scaled(own, 1)
    left = model.unexplained_seconds / model.seconds
    if not model.knows_bound:
        own = {(op, None): weight for (op, _), weight in own.items()}
    return _added(_scaled(own, 1 - left), _scaled(_in_calls(sure, {"": 1}), left))


def of(kernel: Kernel, analysis: Analysis, profile: Profile) -> TimeShares:
    busy, cycles = _busy(kernel, analysis, profile), stalls.stall_cycles(kernel.counters)
    joined, model = analysis.code, analysis.counted
    busiest = max(busy, key=busy.__getitem__, default=None)
    unit = busiest if busiest and busy[busiest] >= BUSY else None
    if kernel.code is None or joined is None or not (is_sampled(kernel) or joined.executed):
        whole = stalls.from_totals(cycles)
        if not whole and (unit or has_busiest_units(kernel.counters)):
            whole = {(None, stalls.LATENCY): 1}
        return TimeShares(_scaled(whole, 1), busy, measured=True)

    code = profile.codes[kernel.code]
    calls = _external_calls(code, joined)
    if is_sampled(kernel):
        own, called = stalls.from_samples(kernel, joined), in_callees(kernel, code, joined)
        if called or not (calls and _uncounted_share(kernel, joined)):
            return TimeShares(_scaled(_added(own, called), 1), busy, measured=True)
    elif analysis.emulated:
        return TimeShares(_emulated(analysis.emulated, calls, unit), busy, measured=False)
    elif model and cycles and not unit:
        own = stalls.from_counters(cycles, joined, model)
    elif model:
        own = stalls.from_model(joined, model, unit)
    else:
        own = {(op, None): op.executed for op in joined.ran}
    outside = _uncounted_share(kernel, joined) if calls else 0
    called = _scaled(_in_calls(calls, cycles or {"": 1}), outside)
    return TimeShares(_added(_scaled(own, 1 - outside), called), busy, measured=False)
