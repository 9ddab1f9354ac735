"""The report on cases and their variants."""

from collections.abc import Iterator
from dataclasses import dataclass

from gpuwhy import rules
from gpuwhy.diagnosis.case_rows import CaseRow, VariantRow
from gpuwhy.diagnosis.result import Diagnosis, Finding
from gpuwhy.profile.cases import Case, Variant
from gpuwhy.report import plot, race_view, race_words, rooflines, words
from gpuwhy.report.plot import Plot
from gpuwhy.report.views import KernelView, by_time, common, template


@dataclass(frozen=True)
class VariantView:
    row: VariantRow
    variant: Variant
    verdict: str
    findings: list[Finding]
    notes: list[Finding]
    #: The one that holds most of the time comes first.
    kernels: list[KernelView]


@dataclass(frozen=True)
class CaseView:
    case: Case
    row: CaseRow
    summary: str
    #: The finding that saves most among the correct variants, and the variant to stop at.
    worst: Finding | None
    #: One that says that a variant's time is not real.
    unreal: Finding | None
    best: VariantView | None
    variants: list[VariantView]
    roofline: Plot | None
    race: race_view.RaceView | None
    #: Those of the case as a whole.
    findings: list[Finding]


def _case_view(diagnosis: Diagnosis, case: Case, row: CaseRow) -> CaseView:
    result = diagnosis.result
    views = [
        VariantView(
            variant_row,
            variant,
            words.variant_verdict(diagnosis, variant_row),
            [finding for finding in result.findings if finding.variant == variant.id],
            [note for note in result.notes if note.variant == variant.id],
            by_time(
                diagnosis, [kernel for kernel in result.kernels if kernel.variant == variant.id]
            ),
        )
        for variant, variant_row in zip(diagnosis.profile.variants, result.variants, strict=True)
        if variant.case == case.name
    ]
    views.sort(key=lambda view: (not view.row.correct, -(view.row.seconds or 0)))
    flaws = (f for view in views if view.row.correct for f in view.findings)
    worst = next((finding for finding in flaws if finding.rule not in rules.PROGRAM_RULES), None)
    best = next((view for view in views if view.row.id == row.best), None)
    timing = [f for view in views for f in view.findings if f.rule in rules.TIMING_RULES]
    unreal = min(timing, key=lambda finding: rules.TIMING_RULES.index(finding.rule), default=None)
    chart = rooflines.of_case(diagnosis, case.name)
    return CaseView(
        case,
        row,
        words.case_summary(diagnosis, row),
        worst,
        unreal,
        best,
        views,
        plot.of_roofline(f"roofline-{case.name}", chart) if chart else None,
        race_view.of_case(case, row, diagnosis.profile),
        [f for f in result.findings if f.case == case.name and f.variant is None],
    )


def _cases(diagnosis: Diagnosis) -> list[CaseView]:
    return [
        _case_view(diagnosis, case, row)
        for case, row in zip(diagnosis.profile.cases, diagnosis.result.cases, strict=True)
    ]


def _plots(cases: list[CaseView]) -> Iterator[Plot | None]:
    for view in cases:
        yield view.roofline
        if race := view.race:
            yield from (*(picture for _, picture in race.waterfalls), race.sweep, race.roofline)


def plots(diagnosis: Diagnosis) -> Iterator[Plot | None]:
    return _plots(_cases(diagnosis))


def render(diagnosis: Diagnosis, cores: int) -> str:
    cases = _cases(diagnosis)
    plot.draw_ahead([one for one in _plots(cases) if one], cores)
    return template("bench.html", diagnosis).render(
        common(diagnosis), cases=cases, race_words=race_words
    )
