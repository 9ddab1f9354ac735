"""Turns the causes that the rules find in one kernel into findings, with their lines and gains."""

from dataclasses import dataclass, field

from gpuwhy.diagnosis import engine, lines
from gpuwhy.diagnosis.engine import Fired
from gpuwhy.diagnosis.limit import limiting_unit
from gpuwhy.diagnosis.places import KernelPlaces
from gpuwhy.diagnosis.result import Finding, KernelRow, Step
from gpuwhy.diagnosis.verdict import verdict
from gpuwhy.facts.analysis import Analysis
from gpuwhy.facts.kernel import CodeFacts
from gpuwhy.facts.static_kernel import StaticKernel
from gpuwhy.model.demands import ROOFS
from gpuwhy.model.kernel import KernelModel
from gpuwhy.model.workload import Workload
from gpuwhy.names import short_name
from gpuwhy.profile.format import Kernel, Profile
from gpuwhy.rules.base import MIN_GAIN, KernelCause

#: A fix must save this share of all the kernels' time to be a finding.
MIN_SHARE = 0.03
#: A vendor's kernel was tuned as it is, so a small predicted gain is more likely our error.
MIN_LIBRARY_GAIN = 1.5


@dataclass
class KernelDiagnosis:
    row: KernelRow
    findings: list[Finding] = field(default_factory=list)
    notes: list[Finding] = field(default_factory=list)
    #: Rules whose findings on this kernel are symptoms of one of those above.
    superseded: set[str] = field(default_factory=set)
    #: For each rule: the share of the kernel's present time for which it would, once fixed, need
    #: the busiest unit of the whole card.
    card_shares: dict[str, float] = field(default_factory=dict)

    def rename(self, name: str) -> None:
        self.row.name = name
        for finding in self.findings + self.notes:
            finding.kernel = name


def _steps(model: KernelModel, found: list[Fired[KernelCause]]) -> list[Step]:
    """Orders the fixes greedily by gain. One fix may gain only after another is made."""
    left = [
        (one.rule.id, one.cause.after)
        for one in found
        if isinstance(one.cause.after, Workload) and not one.cause.note_only
    ]
    steps: list[Step] = []
    so_far = None
    while left:
        start = so_far or model.workload
        options = [start.followed_by(model.workload, after) for _, after in left]
        gains = [model.gain(option, so_far).speedup for option in options]
        best = gains.index(max(gains))
        if gains[best] < MIN_GAIN:
            break
        so_far = options[best]
        steps.append(Step(left.pop(best)[0], gains[best]))
    return steps if len(steps) > 1 else []


class _Diagnoser:
    def __init__(self, kernel: Kernel, analysis: Analysis, profile: Profile) -> None:
        self._kernel, self._analysis, self._profile = kernel, analysis, profile
        self._code = None if kernel.code is None else profile.codes[kernel.code]
        self._places = KernelPlaces(kernel, analysis, profile)

    def finding(self, found: Fired[KernelCause]) -> Finding:
        kernel, model, cause = self._kernel, self._analysis.model, found.cause
        needs_no_counts = found.detector.needs in (CodeFacts, StaticKernel)
        is_emulated = self._analysis.emulated is not None
        finding = found.finding(
            "static" if needs_no_counts or is_emulated else "counters",
            "library" if kernel.library else self._places.site.framework,
        )
        if is_emulated and not needs_no_counts:
            for item in finding.evidence:
                item.measured = False
        finding.kernel, finding.kernel_id = short_name(kernel.name), kernel.id
        self._places.add_to(finding, cause)
        if model and model.is_complete and cause.after:
            gain = model.gain(cause.after)
            finding.speedup = gain.speedup
            finding.speedup_low, finding.speedup_high = gain.low, gain.high
            finding.seconds_saved = kernel.shape_seconds * (1 - 1 / gain.speedup)
            finding.next_bound = model.next_bound(cause.after)
        return finding

    def row(self) -> KernelRow:
        kernel, model, counted = self._kernel, self._analysis.model, self._analysis.code
        row = KernelRow(
            id=kernel.id,
            name=short_name(kernel.name),
            variant=kernel.variant,
            launches=kernel.launches,
            first_seconds=kernel.first_seconds,
            median_seconds=kernel.median_seconds,
            total_seconds=kernel.total_seconds,
        )
        if not kernel.timed:
            row.first_seconds = row.median_seconds = row.total_seconds = None
        emulated = self._analysis.emulated
        if emulated and not emulated.knows_bound:
            return row
        if model:
            row.bound, row.occupancy = model.bound, None if emulated else model.achieved_occupancy
            row.roof, row.roof_fraction = model.roof or (None, None)
        if counted and self._code:
            row.hot_lines = lines.hot_lines(kernel, self._code, counted)
        return row


def diagnose_kernel(
    kernel: Kernel, analysis: Analysis, profile: Profile, all_seconds: float
) -> KernelDiagnosis:
    """`all_seconds` is the time of all the kernels in its variant or program."""
    diagnoser = _Diagnoser(kernel, analysis, profile)
    result = KernelDiagnosis(diagnoser.row())
    judged = [(found, diagnoser.finding(found)) for found in engine.fired(analysis)]

    for found, _ in judged:
        if analysis.model and found.cause.after:
            demands = analysis.model.demands_of(found.cause.after)
            result.card_shares[found.rule.id] = (
                max(demands.get(r, 0) for r in ROOFS) / analysis.model.seconds
            )

    def matters(cause: KernelCause, finding: Finding) -> bool:
        if finding.speedup is None:
            return cause.after is None  # A flaw whose gain is unknown is a note.
        large = (finding.seconds_saved or 0) >= MIN_SHARE * all_seconds
        return (
            finding.speedup >= (MIN_LIBRARY_GAIN if kernel.library else MIN_GAIN)
            and large
            and not cause.note_only
        )

    # A cause hides a symptom only if its speed-up is at least the square root of the symptom's.
    gains = {finding.rule: finding.speedup or 1 for _, finding in judged}
    for found, finding in judged:
        if matters(found.cause, finding):
            own = finding.speedup or float("inf")
            result.superseded |= {r for r in found.supersedes if own**2 >= gains.get(r, 1)}
    judged = [entry for entry in judged if entry[1].rule not in result.superseded]
    for found, finding in sorted(judged, key=lambda entry: -(entry[1].speedup or 0)):
        cause = found.cause
        if matters(cause, finding):
            result.findings.append(finding)
        elif (
            cause.note_only or (cause.always_a_flaw and not kernel.library)
        ) and kernel.total_seconds >= MIN_SHARE * all_seconds:
            result.notes.append(finding)
    if analysis.counted and result.findings:
        result.row.steps = _steps(analysis.counted, [found for found, _ in judged])
    is_probed = result.row.roof is not None and not kernel.skipped
    limit = limiting_unit(analysis) if is_probed and not result.findings else None
    result.row.at_limit = limit is not None
    result.row.verdict = verdict(kernel, analysis, result.row, result.findings, limit)
    return result
