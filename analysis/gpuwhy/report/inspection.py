"""An inspection's findings in the format of a compiler's warnings, and its other outputs."""

from rich.console import Console

from gpuwhy import __version__
from gpuwhy.diagnosis.inspection import Inspection
from gpuwhy.diagnosis.result import Diagnosis
from gpuwhy.profile.format import Profile
from gpuwhy.report import terminal, words


def _as_diagnosis(name: str, result: Inspection) -> Diagnosis:
    """Source files are not read: whoever built the binary chose their names."""
    profile = Profile("gpuwhy-profile", 1, __version__, "", result.complete, origin=name)
    return Diagnosis(profile, result)


def print_verdict(name: str, result: Inspection, console: Console) -> None:
    terminal.print_verdict(_as_diagnosis(name, result), console)


def warning_lines(file: str, result: Inspection) -> list[str]:
    """`file` stands in for the source where there is no line."""
    lines = []
    for finding in sorted(result.findings, key=lambda f: (f.file or "", f.line or 0)):
        where = f"{finding.file}:{finding.line}" if finding.file else file
        what = f"in {finding.kernel}, {finding.summary}; {finding.fix}"
        lines.append(words.printable(f"{where}: warning: {what} [{finding.rule}]"))
    return list(dict.fromkeys(lines))  # A template may be read once for each architecture.


def page(name: str, result: Inspection) -> str:
    from gpuwhy.report import html  # matplotlib is slow to load.

    return html.render(_as_diagnosis(name, result))
