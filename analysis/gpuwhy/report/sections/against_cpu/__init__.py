"""Against the CPU: whether the GPU beats a CPU baseline, and what it spends its time on.

A program's comparison is a section of its own. A case's is shown inside the section on that case.
"""

from gpuwhy.report.section import ANSWER, Section
from gpuwhy.report.sections.against_cpu import program

SECTIONS = [
    Section(
        "against-the-cpu",
        ANSWER + 20,
        lambda diagnosis: diagnosis.result.versus_cpu is not None,
        program.print_comparison,
        program.page,
    )
]
