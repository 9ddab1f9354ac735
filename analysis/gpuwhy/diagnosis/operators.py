"""Gives the job's GPU time by the framework's operators, each with its floor."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence

from gpuwhy.diagnosis.account import MAX_NAMES_ON_A_LINE
from gpuwhy.diagnosis.result import OperatorRow, Result
from gpuwhy.facts.job import JobFacts
from gpuwhy.facts.operator_products import costliest_operators
from gpuwhy.facts.program import ProgramFacts
from gpuwhy.hardware.ceilings import CardCeilings
from gpuwhy.model.operators import work_of
from gpuwhy.model.tensor_work import best_unit
from gpuwhy.profile.format import Kernel, Profile
from gpuwhy.profile.operators import Operator
from gpuwhy.profile.program import Program
from gpuwhy.rules.base import ProgramCause

#: Work has a floor only if the operators that have one hold this share of its time.
MIN_MODELLED = 0.8
_SAME_TIME = 0.1
_DRAM_COUNTERS = ("dram_read_bytes", "dram_write_bytes")


def _row(operator: Operator, program: Program, ceilings: CardCeilings) -> OperatorRow:
    location = None if operator.site is None else program.sites[operator.site].location
    tensors = [own for own in operator.inputs if own.dtype and own.shape]
    row = OperatorRow(
        name=operator.name,
        called_by=operator.outer,
        module=operator.module or (operator.optimizer and "torch.optim"),
        file=location.file if location else None,
        line=location.line if location else None,
        backward=operator.backward,
        shapes=[own.shape for own in tensors],
        dtype=tensors[0].dtype if tensors else None,
        calls=operator.calls,
        seconds=operator.seconds,
    )
    # A copy between the host and the card is not limited by DRAM.
    is_a_copy = operator.copy_seconds > operator.seconds / 2
    if not is_a_copy and (work := work_of(operator)):
        row.dtype = work.dtype
        row.flops, row.bytes = operator.calls * work.flops, operator.calls * work.bytes
        if (floor := work.floor_seconds(ceilings)) is not None:
            # Data that is in the L2 can arrive sooner than from DRAM.
            row.floor_seconds = min(operator.calls * floor, operator.seconds)
    return row


def _dram_bytes(operator: Operator, kernels: Mapping[str, Kernel]) -> float | None:
    """A kernel's counters are of one launch, which may have been another operator's."""
    moved = seconds = 0.0
    for id, own in operator.kernels.items():
        kernel = kernels[id]
        is_alike = math.isclose(own, operator.calls * kernel.typical_seconds, rel_tol=_SAME_TIME)
        if is_alike and all(name in kernel.counters for name in _DRAM_COUNTERS):
            moved += operator.calls * sum(kernel.counters[name] for name in _DRAM_COUNTERS)
            seconds += own
    return moved if seconds > MIN_MODELLED * operator.seconds else None


def of_cause(cause: ProgramCause, program: Program, facts: ProgramFacts) -> OperatorRow | None:
    kernels = cause.edit.kernels if cause.edit else {}
    operator = cause.operator or facts.operators.most_shortened(kernels, cause.site)
    return _row(operator, program, facts.ceilings) if operator else None


def floor_seconds(rows: Sequence[OperatorRow], seconds: float) -> float | None:
    """The floor of work that takes so long, if these rows model most of it. The rest is taken to be
    as far from its floor as they are."""
    modelled = sum(row.seconds for row in rows if row.floor_seconds)
    if not modelled or modelled < MIN_MODELLED * seconds:
        return None
    return seconds * sum(row.floor_seconds or 0 for row in rows) / modelled


def _peak_share(rows: Sequence[OperatorRow], job: JobFacts) -> float | None:
    ceilings, flops = job.run.ceilings, sum(row.flops or 0 for row in rows)
    unit = best_unit("f16", ceilings)
    if not (unit and flops and floor_seconds(rows, job.recurring.seconds("kernels"))):
        return None
    return min(flops / job.seconds / float(getattr(ceilings, unit.ceiling)), 1)


def add_to(result: Result, profile: Profile, program: Program, job: JobFacts) -> None:
    ceilings = job.run.ceilings
    operators = program.job.operators if program.job else []
    kernels = {kernel.id: kernel for kernel in profile.kernels}
    for costly in sorted(operators, key=lambda operator: -operator.seconds):
        result.operators.append(_row(costly, program, ceilings))
        result.operators[-1].dram_bytes = _dram_bytes(costly, kernels)
    by_line: dict[object, list[OperatorRow]] = defaultdict(list)
    for row in result.operators:
        by_line[row.file, row.line].append(row)
    if result.loop and not result.other_loops and len(profile.devices) < 2:
        result.loop.peak_share = _peak_share(result.operators, job)
    for line in result.lines:
        rows, own = by_line[line.file, line.line], defaultdict[str, float](float)
        for row in rows:
            own[row.name] += row.seconds
        line.floor_seconds = floor_seconds(rows, line.seconds)
        line.operators = sorted(own, key=own.__getitem__, reverse=True)[:MAX_NAMES_ON_A_LINE]
    of_kernels = costliest_operators(profile)
    for finding in result.findings + result.notes:
        if operator := of_kernels.get(finding.kernel_id or ""):
            finding.operator = _row(operator, program, ceilings)
