"""What a compiled file's machine code shows on its own."""

from collections import Counter
from collections.abc import Callable

from msgspec import Struct

from gpuwhy.diagnosis.kernels import KernelDiagnosis, diagnose_kernel
from gpuwhy.diagnosis.left_out import LeftOut, describe, left_out, some
from gpuwhy.diagnosis.result import Finding, NotChecked, Result
from gpuwhy.errors import GpuwhyError
from gpuwhy.facts.analysis import analyse
from gpuwhy.facts.static_kernel import StaticKernel
from gpuwhy.hardware.ceilings import ceilings_of
from gpuwhy.model.code import AnalysisBudgetExceeded, KernelCode
from gpuwhy.model.occupancy import Limiter
from gpuwhy.names import instance_name
from gpuwhy.profile.binary import BinaryProfile, CompiledKernel
from gpuwhy.rules import RULES

BINARY_RULES = [
    rule.id for rule in RULES.values() if any(d.needs is StaticKernel for d in rule.detectors)
]


class CodeRow(Struct, kw_only=True):
    #: The id of its row in `kernels`.
    id: str
    #: The architecture whose code was read for this kernel.
    architecture: str
    registers: int
    #: Static shared memory per block, and local memory per thread.
    shared_bytes: int
    local_bytes: int
    #: The theoretical occupancy at its best block size, from 0 to 1, and what limits it.
    occupancy_limit: float | None
    limiter: Limiter | None
    #: For each loop depth, starting outside all loops: the number of instructions of each opcode.
    opcodes: list[dict[str, int]]


class Inspection(Result, kw_only=True):
    """What `gpuwhy inspect --json` prints. Nothing ran, so all the times and gains are null."""

    #: The newest architecture that was read, and all the others in the file.
    architecture: str
    other_architectures: list[str]
    code: list[CodeRow]
    #: What was asked for and not checked. Where there is any, `complete` is false.
    left_out: list[LeftOut]


def _opcodes(code: KernelCode) -> list[dict[str, int]]:
    depths = [0] * len(code.ops)
    for first, last in code.loops:
        depths[first : last + 1] = [depth + 1 for depth in depths[first : last + 1]]
    mix: list[Counter[str]] = [Counter() for _ in range(max(depths, default=0) + 1)]
    for op, depth in zip(code.ops, depths, strict=True):
        if op.opcode != "NOP":
            mix[depth][op.opcode] += 1
    return [dict(counts.most_common()) for counts in mix]


def _code_row(id: str, kernel: CompiledKernel, facts: StaticKernel) -> CodeRow:
    limit = facts.best_occupancy
    return CodeRow(
        id=id,
        architecture=f"sm_{kernel.architecture}",
        registers=kernel.launch.registers,
        shared_bytes=kernel.launch.shared,
        local_bytes=kernel.launch.local_bytes,
        occupancy_limit=limit.theoretical if limit else None,
        limiter=limit.limiter if limit and limit.theoretical < 1 else None,
        opcodes=_opcodes(facts.code),
    )


def _findings(diagnosed: KernelDiagnosis, facts: StaticKernel) -> list[Finding]:
    found: dict[tuple[str, int | None], Finding] = {}
    for finding in diagnosed.findings:
        found.setdefault((finding.rule, finding.line), finding)  # An unrolled loop has copies.
    if found and not facts.code.debug and facts.only_seeds_generators:
        return []  # The code is cuRAND's.
    return list(found.values())


def _unknown_opcodes(facts: StaticKernel) -> str | None:
    unknown = sorted({op.opcode for op in facts.code.ops if op.is_unknown})
    if not unknown:
        return None
    return f"has opcodes that gpuwhy does not know ({some(unknown)}), so flaws may be missed"


def _empty_inspection(binary: BinaryProfile) -> Inspection:
    needs_launch = "they need a launch: use `gpuwhy run`"
    newest = max(kernel.architecture for kernel in binary.compiled)
    return Inspection(
        complete=True,
        findings=[],
        notes=[],
        kernels=[],
        not_checked=[NotChecked(r, needs_launch) for r in RULES if r not in BINARY_RULES],
        warnings=[],
        architecture=f"sm_{newest}",
        other_architectures=[f"sm_{number}" for number in binary.architectures if number != newest],
        code=[],
        left_out=[],
    )


def inspect(
    binary: BinaryProfile, step: Callable[[str, int, int], None] = lambda *_: None
) -> Inspection:
    """Raises GpuwhyError if all the kernels were left out."""
    if not binary.kernels:
        first, *_ = left_out(binary.left_out, binary.opaque_modules)
        raise GpuwhyError(f"nothing in {binary.name} can be checked: {describe(first)}")
    result = _empty_inspection(binary)
    caveats: dict[str, list[str]] = {}
    not_followed: list[str] = []
    ceilings = ceilings_of(binary)
    # A library has thousands of kernels, so the analysis of each is dropped once it is used.
    for number, kernel in enumerate(binary.compiled, 1):
        step("checking kernels", number, len(binary.kernels))
        try:
            analysis = analyse(kernel, binary, ceilings)
        except AnalysisBudgetExceeded:
            not_followed.append(kernel.name)
            continue
        diagnosed = diagnose_kernel(kernel, analysis, binary, all_seconds=0)
        diagnosed.rename(instance_name(kernel.name))
        row, [facts] = diagnosed.row, analysis.facts_of(StaticKernel)
        found = _findings(diagnosed, facts)
        row.verdict = "nothing is plainly wrong"
        if not (kernel.library or facts.code.debug):
            if facts.ordinary is None:
                not_followed.append(kernel.name)
                row.verdict = "could not be emulated to its end, so little was checked"
            elif caveat := _unknown_opcodes(facts):
                caveats.setdefault(caveat, []).append(row.name)
                row.verdict = caveat
        if found:
            row.verdict = found[0].summary
        result.findings += found
        result.kernels.append(row)
        result.code.append(_code_row(row.id, kernel, facts))
    result.findings.sort(key=lambda finding: BINARY_RULES.index(finding.rule))
    result.left_out = left_out(
        {**binary.left_out, "not-followed": not_followed}, binary.opaque_modules
    )
    result.complete = not result.left_out
    known = {row.architecture for row in result.code if row.occupancy_limit is not None}
    result.warnings = [
        *map(describe, result.left_out),
        *(f"{some(names)}: {caveat}" for caveat, names in caveats.items()),
        *(
            f"gpuwhy does not know {unknown}: occupancy is left out, and strides may be missed"
            for unknown in sorted({row.architecture for row in result.code} - known)
        ),
    ]
    return result
