"""The step of one of PyTorch's optimizers that is not fused."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from gpuwhy.facts.operators import JobOperators, seconds_of
from gpuwhy.facts.program import ProgramFacts
from gpuwhy.model.operators.streaming import FUSED_ADAM_PASSES
from gpuwhy.model.operators.work import ELEMENT_BYTES, elements
from gpuwhy.profile.operators import Operator

#: The share of DRAM's bandwidth that PyTorch's fused Adam reaches on an H100.
_FUSED_EFFICIENCY = 0.85
#: Adam changes each parameter by one of these, once in a step.
_UPDATES = ("aten::addcdiv_", "aten::_foreach_addcdiv_")
_FORMS: dict[str, Literal["loop", "foreach"]] = {"single": "loop", "multi": "foreach"}


@dataclass(frozen=True)
class OptimizerStep:
    #: As PyTorch's file for it is named, such as "sgd". AdamW is "adam".
    algorithm: str
    #: Whether it launches kernels for each parameter, or for lists of them.
    form: Literal["loop", "foreach"]
    operators: list[Operator]
    #: What a fused Adam would take for all the steps. For another algorithm, what this one takes.
    fused_seconds: float

    @property
    def seconds(self) -> float:
        return seconds_of(self.operators)

    @property
    def can_be_fused(self) -> bool:
        return self.algorithm in ("adam", "sgd")

    @property
    def fix(self) -> str:
        return f"make the optimizer with {'fused' if self.can_be_fused else 'foreach'}=True"


def _updated_bytes(operators: Sequence[Operator]) -> float:
    updates = [
        (own.calls, own.inputs[0]) for own in operators if own.name in _UPDATES and own.inputs
    ]
    return sum(
        calls * sum(map(elements, own.shapes or [own.shape])) * ELEMENT_BYTES.get(own.dtype, 0)
        for calls, own in updates
    )


def unfused_optimizer(job: JobOperators) -> OptimizerStep | None:
    """The costliest, if there are several."""
    functions = {own.optimizer for own in job.all if own.optimizer}
    steps = []
    for function in sorted(functions):
        form, _, algorithm = function.removeprefix("_").partition("_tensor_")
        if form not in _FORMS:
            continue
        operators = [own for own in job.all if own.optimizer == function]
        seconds = seconds_of(operators)
        if algorithm == "adam" and "dram_mixed" in job and (updated := _updated_bytes(operators)):
            rate = _FUSED_EFFICIENCY * job.ceilings.dram_mixed
            seconds = min(FUSED_ADAM_PASSES * updated / rate, seconds)
        steps.append(OptimizerStep(algorithm, _FORMS[form], operators, seconds))
    return max(steps, key=lambda step: step.seconds, default=None)


def host_seconds(step: OptimizerStep, program: ProgramFacts) -> float:
    """The host's time to queue its kernels."""
    shares, groups = program.operators.group_shares(step.operators), program.calls()
    return sum(share * program.issue_seconds_of(groups[n]) for n, share in shares.items())


def is_bound_by_launches(step: OptimizerStep, program: ProgramFacts) -> bool:
    return step.form == "loop" and host_seconds(step, program) > step.seconds
