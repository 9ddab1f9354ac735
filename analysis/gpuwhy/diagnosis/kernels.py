"""Applies the kernel rules to one kernel."""

from dataclasses import dataclass, field

from gpuwhy.diagnosis import lines
from gpuwhy.diagnosis.causes import STATIC_RULES, causes_in
from gpuwhy.diagnosis.findings import finding_from
from gpuwhy.diagnosis.result import Finding, KernelRow, Step
from gpuwhy.diagnosis.verdict import verdict
from gpuwhy.model.demands import Resource
from gpuwhy.model.facts import Analysis
from gpuwhy.model.kernel import Gain, KernelModel
from gpuwhy.names import short_name
from gpuwhy.profile.format import Kernel, Profile
from gpuwhy.profile.types import Site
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
    absorbed: set[str] = field(default_factory=set)

    def rename(self, name: str) -> None:
        self.row.name = name
        for finding in self.findings + self.notes:
            finding.kernel = name


def _steps(model: KernelModel, causes: list[tuple[str, KernelCause]]) -> list[Step]:
    """The order that gains most soonest. A hidden flaw may count after another's fix."""
    left = [(rule, cause.after) for rule, cause in causes if cause.after and not cause.note_only]
    steps: list[Step] = []
    load = None
    while left:
        options = [(load or model.workload).followed_by(model.workload, after) for _, after in left]
        gains = [model.gain(option, load).speedup for option in options]
        best = gains.index(max(gains))
        if gains[best] < MIN_GAIN:
            break
        load = options[best]
        steps.append(Step(left.pop(best)[0], gains[best]))
    return steps if len(steps) > 1 else []


class _Diagnoser:
    def __init__(self, kernel: Kernel, analysis: Analysis, profile: Profile) -> None:
        self._kernel, self._analysis, self._profile = kernel, analysis, profile
        program = profile.program
        self._site = program.sites[kernel.site] if program and kernel.site is not None else Site()

    def _prediction(self, cause: KernelCause) -> tuple[Gain, dict[Resource, float]] | None:
        """The gain, and what each resource would then need."""
        model, totals = self._analysis.model, self._analysis.totals
        if model and cause.after:
            return model.gain(cause.after), model.demands_of(cause.after)
        if totals and cause.relief and (gain := totals.usage.gain(cause.relief)):
            return gain, totals.usage.after(cause.relief)
        return None

    def finding(self, rule: str, cause: KernelCause) -> Finding:
        kernel = self._kernel
        framework = "library" if kernel.library else self._site.framework
        static = rule in STATIC_RULES and kernel.code is not None
        derived = self._analysis.derived is not None
        finding = finding_from(
            rule, cause, "static" if static or derived else "counters", framework
        )
        for item in finding.evidence if derived and not static else []:
            item.measured = False
        finding.kernel, finding.kernel_id = short_name(kernel.name), kernel.id
        location = (
            None
            if kernel.code is None
            else lines.guilty_line(self._profile.codes[kernel.code], cause.blame)
        )
        if kernel.library or cause.at_launch or location is None:
            location = self._site.location or location
        if location:
            finding.file, finding.line = location.file, location.line
        if kernel.library:
            if not self._profile.is_listing:
                finding.line_hint = lines.site_hint(self._site)
        elif kernel.code is not None and not self._profile.codes[kernel.code].lines:
            finding.line_hint = lines.kernel_hint(self._site.framework)
        if prediction := self._prediction(cause):
            gain, after = prediction
            finding.speedup, finding.speedup_low, finding.speedup_high = (
                gain.speedup,
                gain.low,
                gain.high,
            )
            finding.seconds_saved = kernel.shape_seconds * (1 - 1 / gain.speedup)
            finding.next_bound = max(after, key=after.__getitem__)
        return finding

    def row(self) -> KernelRow:
        kernel, model, joined = self._kernel, self._analysis.model, self._analysis.code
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
        totals, derived = self._analysis.totals, self._analysis.derived
        if derived and not derived.knows_bound:
            return row
        if known := model or (totals.usage if totals else None):
            row.bound, row.occupancy = known.bound, None if derived else known.achieved_occupancy
            row.roof, row.roof_fraction = known.roof or (None, None)
        if joined and kernel.code is not None:
            row.hot_lines = lines.hot_lines(kernel, self._profile.codes[kernel.code], joined)
        return row


def diagnose_kernel(
    kernel: Kernel, analysis: Analysis, profile: Profile, all_seconds: float
) -> KernelDiagnosis:
    """`all_seconds` is the time of all the kernels in its variant or program."""
    diagnoser = _Diagnoser(kernel, analysis, profile)
    result = KernelDiagnosis(diagnoser.row())
    causes = [(r, c) for r, c in causes_in(analysis) if not kernel.library or "library" in c.fixes]
    judged = [(rule, cause, diagnoser.finding(rule, cause)) for rule, cause in causes]

    def matters(cause: KernelCause, finding: Finding) -> bool:
        if finding.speedup is None:
            return cause.relief is None  # A flaw whose worth is unknown is a note.
        large = (finding.seconds_saved or 0) >= MIN_SHARE * all_seconds
        return (
            finding.speedup >= (MIN_LIBRARY_GAIN if kernel.library else MIN_GAIN)
            and large
            and not cause.note_only
        )

    # A cause hides a symptom only if its own fix is worth a good part of the symptom's.
    gains = {rule: finding.speedup or 1 for rule, _, finding in judged}
    for _, cause, finding in judged:
        if matters(cause, finding):
            own = finding.speedup or float("inf")
            result.absorbed.update(rule for rule in cause.absorbs if own**2 >= gains.get(rule, 1))
    judged = [entry for entry in judged if entry[0] not in result.absorbed]
    for _, cause, finding in sorted(judged, key=lambda entry: -(entry[2].speedup or 0)):
        if matters(cause, finding):
            result.findings.append(finding)
        elif (
            cause.note_only or (cause.always_a_flaw and not kernel.library)
        ) and kernel.total_seconds >= MIN_SHARE * all_seconds:
            result.notes.append(finding)
    if analysis.model and result.findings:
        result.row.steps = _steps(analysis.model, [(rule, cause) for rule, cause, _ in judged])
    result.row.verdict = verdict(kernel, analysis, result.row, result.findings)
    return result
