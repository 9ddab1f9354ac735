"""What all findings share."""

from gpuwhy import rules
from gpuwhy.diagnosis.result import Basis, Evidence, Finding
from gpuwhy.rules.base import Cause


def finding_from(rule: str, cause: Cause, basis: Basis, framework: str = "cuda") -> Finding:
    return Finding(
        rule=rule,
        summary=cause.summary,
        fix=cause.fixes.get(framework, cause.fix),
        evidence=[Evidence(item.text, item.measured) for item in cause.evidence],
        basis=basis,
    )


def ranked(findings: list[Finding]) -> list[Finding]:
    """Whether the timing is real comes first, and then what saves the most."""
    return sorted(
        findings, key=lambda f: (f.rule not in rules.TIMING_RULES, -(f.seconds_saved or 0))
    )
