"""The sections of the report. Each module or package here lists its own in `SECTIONS`.

A module lists more than one where the terminal and the page show its data in different places.
"""

from collections.abc import Sequence

from gpuwhy.diagnosis.result import Diagnosis
from gpuwhy.discovery import modules_in
from gpuwhy.report.section import Section, Summary


def all_sections() -> list[Section]:
    """Every section, in the order in which they are shown."""
    found = [section for module in modules_in(__name__) for section in module.SECTIONS]
    return sorted(found, key=lambda section: (section.position, section.name))


def shown_for(diagnosis: Diagnosis) -> list[Section]:
    """The sections whose data the diagnosis holds, less those that another of them supersedes."""
    present = [section for section in all_sections() if section.appears(diagnosis)]
    superseded = {name for section in present for name in section.supersedes}
    return [section for section in present if section.name not in superseded]


def summary_of(diagnosis: Diagnosis, shown: Sequence[Section]) -> Summary:
    return next(section.summary(diagnosis) for section in shown if section.summary)
