"""The cases in the page: an overview of them all, then each with a card for every variant."""

from dataclasses import dataclass

from gpuwhy import rules
from gpuwhy.cpu.bench.wording import without_baseline_times
from gpuwhy.diagnosis.result import CaseRow, Diagnosis, Finding, VariantRow
from gpuwhy.profile.cases import Case, Variant
from gpuwhy.report import plot, rooflines, words
from gpuwhy.report.plot import Plot
from gpuwhy.report.section import Html
from gpuwhy.report.sections.against_cpu import case as against_cpu
from gpuwhy.report.sections.against_cpu import charts
from gpuwhy.report.views import KernelView, by_time


@dataclass(frozen=True)
class VariantView:
    row: VariantRow
    variant: Variant
    verdict: str
    findings: list[Finding]
    notes: list[Finding]


@dataclass(frozen=True)
class CaseOverview:
    case: Case
    row: CaseRow
    #: The finding that saves most among the correct variants.
    worst: Finding | None
    #: A finding that shows a variant's time to be meaningless, such as a wrong result.
    invalid_time: Finding | None
    #: The fastest correct variant.
    best: VariantView | None


@dataclass(frozen=True)
class CaseView:
    case: Case
    summary: str
    variants: list[VariantView]
    #: By variant id, with the costliest kernel first.
    kernels: dict[str, list[KernelView]]
    roofline: Plot | None
    cpu: charts.CaseCharts | None


def _variants(diagnosis: Diagnosis, case: Case) -> list[VariantView]:
    """The case's correct variants, the slowest first, and then the others."""
    result = diagnosis.result
    views = [
        VariantView(
            row,
            variant,
            words.variant_verdict(diagnosis, row),
            [finding for finding in result.findings if finding.variant == variant.id],
            [note for note in result.notes if note.variant == variant.id],
        )
        for variant, row in zip(diagnosis.profile.variants, result.variants, strict=True)
        if variant.case == case.name
    ]
    return sorted(views, key=lambda view: (not view.row.correct, -(view.row.seconds or 0)))


def _case_overview(diagnosis: Diagnosis, case: Case, row: CaseRow) -> CaseOverview:
    views = _variants(diagnosis, case)
    flaws = (f for view in views if view.row.correct for f in view.findings)
    worst = next(
        (finding for finding in flaws if rules.RULES[finding.rule].subject != "program"), None
    )
    timing = [f for view in views for f in view.findings if rules.invalidates_time(f.rule)]
    invalid = min(timing, key=lambda finding: rules.RULES[finding.rule].order, default=None)
    best = next((view for view in views if view.row.id == row.best), None)
    return CaseOverview(case, row, worst, invalid, best)


def overview(diagnosis: Diagnosis) -> Html:
    pairs = zip(diagnosis.profile.cases, diagnosis.result.cases, strict=True)
    cases = [_case_overview(diagnosis, case, row) for case, row in pairs]
    return Html("cases/overview.html", values={"cases": cases, "outcome": without_baseline_times})


def _case_view(diagnosis: Diagnosis, case: Case, row: CaseRow) -> CaseView:
    variants, rows = _variants(diagnosis, case), diagnosis.result.kernels
    chart = rooflines.of_case(diagnosis, case.name)
    comparison = against_cpu.of_case(diagnosis, case, row)
    return CaseView(
        case,
        words.case_summary(diagnosis, row),
        variants,
        {
            v.row.id: by_time(diagnosis, [k for k in rows if k.variant == v.row.id])
            for v in variants
        },
        plot.of_roofline(f"roofline-{case.name}", chart) if chart else None,
        charts.of_case(comparison, diagnosis.profile) if comparison else None,
    )


def details(diagnosis: Diagnosis) -> Html:
    pairs = zip(diagnosis.profile.cases, diagnosis.result.cases, strict=True)
    cases = [_case_view(diagnosis, case, row) for case, row in pairs]
    plots = [p for view in cases for p in (view.roofline, *(view.cpu.plots if view.cpu else ()))]
    opening = "Higher is faster, and an arrow leads from a variant to its fix."
    values = {"cases": cases, "roofline_caption": rooflines.caption(diagnosis, opening)}
    return Html("cases/cases.html", values=values, plots=plots)
