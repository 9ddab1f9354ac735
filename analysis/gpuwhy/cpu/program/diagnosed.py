"""What a program's comparison with the CPU needs to know of its diagnosis."""

from collections.abc import Sequence
from dataclasses import dataclass

from gpuwhy.rules.base import ProgramCause, Rule


@dataclass(frozen=True)
class Diagnosed:
    #: What the program rules found, each cause with its rule.
    causes: Sequence[tuple[Rule, ProgramCause]]
    #: For each kernel with findings: their rule ids, and the seconds that fixing all would save.
    kernel_savings: Sequence[tuple[list[str], float]]
    #: The time of all the kernels, of which those savings are a part.
    kernel_seconds: float
    #: Whether there is a finding that the problem is too small to pay for a launch.
    is_too_small: bool
    #: Of the costliest kernel: whether what limits it is known, and whether it is near a roof.
    is_main_kernel_analysed: bool
    is_main_kernel_at_roof: bool
