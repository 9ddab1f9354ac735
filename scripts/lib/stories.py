"""The tables and quoted findings of docs/cases.md, made from a diagnosis."""

from collections.abc import Iterator

from gpuwhy import units
from gpuwhy.diagnosis.result import Diagnosis, Finding
from gpuwhy.report import words
from gpuwhy.report.sections import run_summary
from gpuwhy.report.sections.against_cpu.case import of_case

#: The worked cases, each with the findings that the page quotes, as (variant, rule).
QUOTED = {
    "argmin": [],
    "diagonal-solve": [("chunked", "uncoalesced-access")],
    "reduction": [("modulo", "thin-threads"), ("modulo", "slow-math")],
    "distance": [("no-store", "dead-code"), ("naive", "repeated-loads")],
    "pointwise": [("staged-swept", "redundant-work"), ("staged", "useless-shared-memory")],
}
HEADER = ("Variant", "Idea", "Time", "Verdict, with predicted gains")


def _quoted(finding: Finding) -> str:
    where = f" in `{finding.variant}`" if finding.variant else ""
    evidence = "; ".join(
        f"{item.text} ({'measured' if item.measured else 'estimated'})" for item in finding.evidence
    )
    gain = words.gain(finding)
    lines = [
        f"**`{finding.rule}`**{where}: {finding.summary}.",
        f"- Evidence: {evidence}.",
        *([f"- Gain: {gain}."] if gain else []),
        f"- Fix: {finding.fix.replace('@cuda.jit', '`@cuda.jit`')}.",
    ]
    return "\n".join(f"> {line}" for line in lines)


def program(diagnosis: Diagnosis) -> str:
    return "\n\n".join([run_summary.headline(diagnosis), *map(_quoted, diagnosis.result.findings)])


def rows(diagnosis: Diagnosis, case: str) -> Iterator[tuple[str, ...]]:
    """One table row for each variant of the case, the slowest first."""
    pairs = zip(diagnosis.profile.variants, diagnosis.result.variants, strict=True)
    for variant, row in sorted(pairs, key=lambda pair: -(pair[1].seconds or 0)):
        if variant.case == case:
            found = ", ".join(
                f"`{f.rule}`" + (f" {units.times(f.speedup)}" if f.speedup else "")
                for f in diagnosis.result.findings
                if f.variant == variant.id
            )
            verdict = found or words.variant_verdict(diagnosis, row)
            yield f"`{variant.name}`", variant.idea, units.seconds(row.seconds), verdict


def findings(diagnosis: Diagnosis, case: str) -> list[str]:
    """Raises KeyError if a quoted finding is gone, as the text around it would then be untrue."""
    result = diagnosis.result
    found = {(f.variant, f.rule): f for f in reversed(result.findings + result.notes)}
    return [_quoted(found[f"{case}/{variant}", rule]) for variant, rule in QUOTED[case]]


def cpu_comparison(diagnosis: Diagnosis, case: str) -> str:
    """The results of the case's comparison with the CPU, and its break-even sizes."""
    row = next(row for row in diagnosis.result.cases if row.name == case)
    own = next(own for own in diagnosis.profile.cases if own.name == case)
    comparison, unit = of_case(diagnosis, own, row), own.unit
    assert comparison is not None
    table = [
        ("CPU baseline", "Size", "Time", "Threads"),
        ("---", "---:", "---:", "---:"),
        *comparison.baselines(),
    ]
    sizes = [
        f"- {mode}, the GPU "
        + (f"wins from {units.count(even.size)} {unit}" if even.size else f"{even.status} wins")
        + f": {even.reason}."
        for mode, even in (
            ("With the data on the GPU", row.break_even.resident),
            ("With its copies", row.break_even.with_copies),
        )
    ]
    verdicts = [f"> {said}" for _, said in comparison.outcomes()]
    baselines = "\n".join(f"| {' | '.join(cells)} |" for cells in table)
    return "\n\n".join([*verdicts, baselines, "\n".join(sizes)])
