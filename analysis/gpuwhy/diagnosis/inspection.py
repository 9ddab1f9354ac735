"""What a compiled file's machine code shows on its own."""

from collections import Counter
from collections.abc import Callable

from msgspec import Struct

from gpuwhy import rules
from gpuwhy.diagnosis import lines
from gpuwhy.diagnosis.findings import finding_from
from gpuwhy.diagnosis.left_out import LeftOut, describe, left_out, some
from gpuwhy.diagnosis.result import Finding, KernelRow, NotChecked, Result
from gpuwhy.errors import GpuwhyError
from gpuwhy.model.code import AnalysisBudgetExceeded, KernelCode
from gpuwhy.model.occupancy import Limiter
from gpuwhy.model.static_kernel import StaticKernel
from gpuwhy.names import instance_name
from gpuwhy.profile.binary import Binary, CompiledKernel

#: A cause comes before its symptoms.
BINARY_RULES = [rule for rule in rules.ALL_RULES if hasattr(rules.module(rule), "check_binary")]


class CodeRow(Struct, kw_only=True):
    #: That of its row among the kernels.
    id: str
    #: The one that this kernel was read for.
    architecture: str
    registers: int
    #: Static shared memory a block, and local memory a thread.
    shared_bytes: int
    local_bytes: int
    #: At the best block size that it allows, from 0 to 1; and what stops more.
    occupancy_limit: float | None
    limiter: Limiter | None
    #: For each depth of loop, from outside all of them inward: opcode -> its instructions.
    opcodes: list[dict[str, int]]


class Inspection(Result, kw_only=True):
    """What `gpuwhy inspect --json` prints. Nothing ran, so all the times and gains are null."""

    #: The newest that was read, and all the others in the file.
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
        registers=kernel.registers,
        shared_bytes=kernel.shared,
        local_bytes=kernel.stack,
        occupancy_limit=limit.theoretical if limit else None,
        limiter=limit.limiter if limit and limit.theoretical < 1 else None,
        opcodes=_opcodes(facts.code),
    )


def _findings(kernel: CompiledKernel, facts: StaticKernel, row: KernelRow) -> list[Finding]:
    found: dict[tuple[str, int | None], Finding] = {}
    absorbed: set[str] = set()
    for rule in BINARY_RULES:
        # A library's header is not the user's to fix, but the way that it is built is.
        if rule in absorbed or (kernel.library and rule != "debug-build"):
            continue
        for cause in rules.module(rule).check_binary(facts):
            absorbed.update(cause.absorbs)
            finding = finding_from(rule, cause, "static")
            finding.kernel, finding.kernel_id = row.name, row.id
            if at := lines.guilty_line(kernel.code, cause.blame) or next(
                iter(kernel.code.locations), None
            ):
                finding.file, finding.line = at.file, at.line
            else:
                finding.line_hint = lines.kernel_hint("cuda")
            found.setdefault((rule, finding.line), finding)  # An unrolled loop has several copies.
    if found and not kernel.code.debug and facts.only_seeds_generators:
        return []  # The code is cuRAND's.
    return list(found.values())


def _unknown_opcodes(facts: StaticKernel) -> str | None:
    unknown = sorted({op.opcode for op in facts.code.ops if op.is_unknown})
    if not unknown:
        return None
    return f"has opcodes that gpuwhy does not know ({some(unknown)}), so flaws may be missed"


def _empty_inspection(binary: Binary) -> Inspection:
    needs_launch = "they need a launch: use `gpuwhy run`"
    newest = max(kernel.architecture for kernel in binary.kernels)
    return Inspection(
        complete=True,
        findings=[],
        notes=[],
        kernels=[],
        not_checked=[NotChecked(r, needs_launch) for r in rules.ALL_RULES if r not in BINARY_RULES],
        warnings=[],
        architecture=f"sm_{newest}",
        other_architectures=[f"sm_{number}" for number in binary.architectures if number != newest],
        code=[],
        left_out=[],
    )


def inspect(binary: Binary, step: Callable[[str, int, int], None] = lambda *_: None) -> Inspection:
    """Raises GpuwhyError if all the kernels were left out."""
    if not binary.kernels:
        first, *_ = left_out(binary.left_out, binary.opaque_modules)
        raise GpuwhyError(f"nothing in {binary.name} can be checked: {describe(first)}")
    result = _empty_inspection(binary)
    doubts: dict[str, list[str]] = {}
    not_followed: list[str] = []
    for number, kernel in enumerate(binary.kernels, 1):
        step("checking kernels", number, len(binary.kernels))
        try:
            facts = StaticKernel(kernel)
        except AnalysisBudgetExceeded:
            not_followed.append(kernel.name)
            continue
        row = KernelRow(
            id=f"k{number}", name=instance_name(kernel.name), variant=None, launches=0,
            first_seconds=None, median_seconds=None, total_seconds=None,
        )  # fmt: skip
        found = _findings(kernel, facts, row)
        row.verdict = "nothing is plainly wrong"
        if not (kernel.library or kernel.code.debug):
            if facts.ordinary is None:
                not_followed.append(kernel.name)
                row.verdict = "could not be followed to its end, so little was checked"
            elif doubt := _unknown_opcodes(facts):
                doubts.setdefault(doubt, []).append(row.name)
                row.verdict = doubt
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
        *(f"{some(names)}: {doubt}" for doubt, names in doubts.items()),
        *(
            f"gpuwhy does not know {unknown}: occupancy is left out, and strides may be missed"
            for unknown in sorted({row.architecture for row in result.code} - known)
        ),
    ]
    return result
