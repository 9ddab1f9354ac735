"""How often the diagnosis of labelled variants is right, and how near its predictions come."""

import statistics

from msgspec import Struct
from msgspec.structs import replace

from gpuwhy.diagnosis.diagnose import diagnose
from gpuwhy.diagnosis.result import Diagnosis, Finding
from gpuwhy.errors import GpuwhyError
from gpuwhy.profile.cases import Variant
from gpuwhy.profile.format import Profile
from gpuwhy.rules import RULES, invalidates_time
from gpuwhy.rules.base import MIN_GAIN


class Pair(Struct):
    """A flawed variant, and the variant that fixes the flaw by which it is judged."""

    variant: str
    declared: list[str]
    #: The first finding; or for a flaw that is worth under 1.1x, the note that names it.
    found: str | None
    right: bool
    fix: str | None
    predicted: float | None
    measured: float | None
    #: The ratio of the predicted and the measured speed-up, the larger over the smaller.
    error: float | None
    in_range: bool | None


class FalseAlarm(Struct):
    variant: str
    rule: str


class Score(Struct):
    """What `gpuwhy score --json` prints."""

    schema_version: int
    pairs: list[Pair]
    healthy: int
    false_alarms: list[FalseAlarm]
    right_share: float | None
    median_error: float | None
    share_within_2x: float | None
    share_in_range: float | None
    #: The score of the same profile without its counters. Null where it had none.
    without_counters: "Score | None" = None


def _of_kernels(diagnosis: Diagnosis) -> list[Finding]:
    """The findings about variants. Those from the CPU comparison are about the problem."""
    return [f for f in diagnosis.result.findings if RULES[f.rule].subject != "program"]


def _pair(variant: Variant, diagnosis: Diagnosis, seconds: dict[str, float]) -> Pair | None:
    gains = {
        flaw.rule: (fix, seconds[variant.id] / seconds[fix])
        for flaw in variant.flaws
        if (fix := f"{variant.case}/{flaw.fix}") in seconds
    }
    if not gains:
        return None
    findings = [finding for finding in _of_kernels(diagnosis) if finding.variant == variant.id]
    notes = [n for n in diagnosis.result.notes if n.variant == variant.id and n.rule in gains]
    worthless = all(
        gain < MIN_GAIN and not invalidates_time(rule) for rule, (_, gain) in gains.items()
    )
    first = next(iter(findings or (notes if worthless else [])), None)
    if first is None or first.rule not in gains:
        fix, measured = next(iter(gains.values()))
        return Pair(
            variant.id,
            list(gains),
            first.rule if first else None,
            worthless and not first,
            fix,
            None,
            measured,
            None,
            None,
        )
    fix, measured = gains[first.rule]
    if first.speedup is None or first.seconds_saved is None:
        return Pair(variant.id, list(gains), first.rule, True, fix, None, None, None, None)
    # The prediction is for its own kernels, and the measurement for all that the variant runs.
    own = (
        k for k in diagnosis.profile.kernels if k.id in (first.kernel_id, *first.other_kernel_ids)
    )
    share = min(sum(kernel.total_seconds for kernel in own) / seconds[variant.id], 1)
    predicted, low, high = (
        1 / (1 - share + share / (gain or 1))
        for gain in (first.speedup, first.speedup_low, first.speedup_high)
    )
    error = max(predicted / measured, measured / predicted)
    return Pair(
        variant.id,
        list(gains),
        first.rule,
        True,
        fix,
        predicted,
        measured,
        error,
        low * 0.99 <= measured <= high * 1.01,
    )


def _share(values: list[bool]) -> float | None:
    return sum(values) / len(values) if values else None


def score(diagnosis: Diagnosis) -> Score:
    timed = [variant for variant in diagnosis.profile.variants if variant.timing]
    seconds = {variant.id: variant.timing.seconds for variant in timed if variant.timing}
    pairs = [pair for variant in timed if (pair := _pair(variant, diagnosis, seconds))]
    healthy = {variant.id for variant in timed if not variant.flaws}
    if not pairs and not healthy:
        raise GpuwhyError("the profile holds no labelled variants: record one with `gpuwhy bench`")
    errors = [pair.error for pair in pairs if pair.error is not None]
    return Score(
        schema_version=1,
        pairs=pairs,
        healthy=len(healthy),
        false_alarms=[
            FalseAlarm(f.variant, f.rule)
            for f in _of_kernels(diagnosis)
            if f.variant and f.variant in healthy
        ],
        right_share=_share([pair.right for pair in pairs]),
        median_error=statistics.median(errors) if errors else None,
        share_within_2x=_share([error <= 2 for error in errors]),
        share_in_range=_share([pair.in_range for pair in pairs if pair.in_range is not None]),
    )


def without_counters(profile: Profile) -> Profile:
    """What would have been recorded, had the counters been refused."""
    kernels = [
        replace(kernel, counters={}, counts={}, samples={}, callee_samples={})
        for kernel in profile.kernels
    ]
    return replace(profile, kernels=kernels)


def score_both_ways(diagnosis: Diagnosis) -> Score:
    result, profile = score(diagnosis), diagnosis.profile
    if any(kernel.counters for kernel in profile.kernels):
        result.without_counters = score(diagnose(without_counters(profile)))
    return result
