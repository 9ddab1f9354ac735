"""The summary of a program's run: how long it took, and how much of that was kernels."""

from gpuwhy import units
from gpuwhy.diagnosis.result import Diagnosis
from gpuwhy.diagnosis.variants import main_kernel
from gpuwhy.diagnosis.verdict import NOT_LOOKED_INTO
from gpuwhy.report import words
from gpuwhy.report.section import ANSWER, Section, Summary

_MAX_TITLE_LENGTH = 120


def headline(diagnosis: Diagnosis) -> str:
    result = diagnosis.result
    wall, kernels = sum(result.ledger.values()), result.ledger.get("kernels", 0)
    program = diagnosis.profile.program
    what = f"The range {program.only_range}" if program and program.only_range else "The run"
    opening = (
        f"{what} took {units.seconds(wall)}, of which kernels ran for {units.seconds(kernels)}."
    )
    if lost := result.ledger.get("other_processes"):
        opening += f" Another process had the card for {units.seconds(lost)}."
    if result.findings:
        return opening
    main = main_kernel(result.kernels)
    if main and main.verdict.startswith(NOT_LOOKED_INTO):
        return f"{opening} The main kernel, {main.name}, was {main.verdict}."
    if main and main.bound:
        return f"{opening} No flaw was found. The main kernel, {main.name}, is {main.verdict}."
    return f"{opening} No flaw was found in what could be checked."


def _summary(diagnosis: Diagnosis) -> Summary:
    program, said = diagnosis.profile.program, headline(diagnosis)
    assert program is not None
    title = words.shortened(program.name, _MAX_TITLE_LENGTH)
    if program.rank is not None:
        title += f", rank {program.rank}"
    return Summary(program.name, said, title, words.with_count_of_findings(said, diagnosis.result))


SECTIONS = [
    Section("run-summary", ANSWER, lambda d: d.profile.program is not None, summary=_summary)
]
