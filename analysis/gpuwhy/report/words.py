"""The sentences that the terminal and the HTML report share."""

from itertools import groupby

from gpuwhy import units
from gpuwhy.diagnosis.result import (
    CaseRow,
    Diagnosis,
    Finding,
    KernelRow,
    NotChecked,
    OperatorRow,
    Related,
    Result,
    Role,
    VariantRow,
)
from gpuwhy.diagnosis.variants import main_kernel
from gpuwhy.model.demands import RESOURCE_NAMES
from gpuwhy.profile.format import Profile
from gpuwhy.profile.program import Category
from gpuwhy.rules import RULES

_MAX_SHAPES = 3

CATEGORY_NAMES: dict[Category, str] = {
    "kernels": "kernels",
    "communication": "communication on the host",
    "copy_to_device": "copies to the GPU",
    "copy_to_host": "copies to the host",
    "copy_on_device": "copies and fills on the GPU",
    "allocation": "allocation",
    "launch": "launching",
    "waiting": "waiting, GPU idle",
    "host_recurring": "host work in loops, GPU idle",
    "context": "starting CUDA",
    "compile": "compiling and loading code",
    "host_once": "other host work",
    "shutdown": "after the last GPU work",
    "profiler": "the profiler's overhead",
    "other_processes": "another process on the card",
}

ROLE_NAMES: dict[Role, str] = {
    "launch": "launched at",
    "declaration": "declared at",
    "caller": "called from",
    "same": "also at",
    "code": "its code at",
}
#: A smaller speed-up is shown as none.
MIN_SHOWN_GAIN = 1.015


def sentence(text: str) -> str:
    """The text with a capital and a full stop. A first word that is a name, such as powf, keeps
    its case."""
    first = text.split(" ", 1)[0]
    keep = first in ("powf", "pow") or not first.isalpha() or not first.islower()
    return (text if keep else text[:1].upper() + text[1:]).rstrip(".") + "."


def _range(low: float | None, high: float | None) -> str:
    return f"({units.times(low or 1)} to {units.times(high or 1)})"


def job_name(finding: Finding) -> str:
    return "the job" if finding.step_seconds_saved is None else "the loop"


def _job_gain(finding: Finding, job_speedup: float) -> str:
    """The gain of the job, and then that of the kernel if the finding concerns one."""
    if job_speedup < MIN_SHOWN_GAIN:
        text = f"none predicted for {job_name(finding)} from this fix alone"
    else:
        ends = _range(finding.job_speedup_low, finding.job_speedup_high)
        saved = finding.step_seconds_saved or finding.seconds_saved or 0
        text = (
            f"{units.times(job_speedup)} predicted for {job_name(finding)} {ends}, saving"
            f" {units.seconds(saved)}{' a step' * (finding.step_seconds_saved is not None)}"
        )
    if finding.kernel_id and finding.speedup:
        if job_speedup >= MIN_SHOWN_GAIN * finding.speedup:
            text += ", some of it the time between launches"
        text += f"; {units.times(finding.speedup)} for " + (
            "these kernels" if finding.other_kernel_ids else "this kernel"
        )
    return text


def _own_gain(finding: Finding, speedup: float) -> str:
    if speedup < MIN_SHOWN_GAIN:
        return "none predicted"
    text = f"{units.times(speedup)} predicted {_range(finding.speedup_low, finding.speedup_high)}"
    if finding.variant is None and finding.seconds_saved:
        text += f", saving {units.seconds(finding.seconds_saved)}"
    return text


def gain(finding: Finding) -> str | None:
    if finding.speedup is None:
        return None
    if finding.outside_loop:
        return f"{units.seconds(finding.seconds_saved or 0)} predicted, once; none for the loop"
    alone = finding.job_speedup or finding.speedup
    text = _job_gain(finding, alone) if finding.job_speedup else _own_gain(finding, alone)
    if finding.next_bound:
        when = "as it is" if finding.speedup < MIN_SHOWN_GAIN else "then"
        text += f", {when} limited by {RESOURCE_NAMES[finding.next_bound]}"
    if finding.options:
        each = (f"{units.times(o.job_speedup or o.speedup)} with {o.name}" for o in finding.options)
        text += f"; that is {', or '.join(each)}"
    later = finding.sequence_speedup
    if later and max(later / alone, alone / later) >= MIN_SHOWN_GAIN:
        still = units.times(later) if later >= MIN_SHOWN_GAIN else "nothing more"
        text += f"; {still} once the findings above are fixed"
    if finding.measured_speedup and finding.fixed_by:
        text += f"; {units.times(finding.measured_speedup)} measured with {finding.fixed_by}"
    return text


def place(finding: Finding) -> str | None:
    where = f"{finding.file}:{finding.line}" if finding.file else None
    if where and finding.line_hint:
        return f"{where}, the call; {finding.line_hint}"
    return where or finding.line_hint


def related(places: list[Related]) -> str:
    return "; ".join(
        f"{ROLE_NAMES[role]} " + ", ".join(f"{at.file}:{at.line}" for at in own)
        for role, own in groupby(places, key=lambda at: at.role)
    )


def source_line(profile: Profile, file: str | None, line: int | None) -> str:
    return profile.sources.get(file or "", {}).get(line or 0, "").strip()


def steps(kernel: KernelRow) -> str:
    return ", then ".join(f"{step.rule} ({units.times(step.speedup)})" for step in kernel.steps)


def variant_name(variant_id: str | None) -> str:
    """Without the name of its case."""
    return (variant_id or "").rpartition("/")[2]


def variant_verdict(diagnosis: Diagnosis, variant: VariantRow) -> str:
    result = diagnosis.result
    if first := next((f for f in result.findings if f.variant == variant.id), None):
        return first.summary
    main = main_kernel([kernel for kernel in result.kernels if kernel.variant == variant.id])
    return main.verdict if main else "not run"


def case_summary(diagnosis: Diagnosis, case: CaseRow) -> str:
    """Which variant is fastest, and how it compares with the slowest and with the library's."""
    rows = {
        row.id: row for row in diagnosis.result.variants if row.id.rpartition("/")[0] == case.name
    }
    best = rows.get(case.best or "")
    if best is None or best.seconds is None:
        return (
            "no variant of our own gave a correct result"
            if any(r.correct is False for r in rows.values())
            else ""
        )
    text = f"{best.id.rpartition('/')[2]} is fastest, at {units.seconds(best.seconds)}"
    slowest = max(
        row.seconds or 0 for row in rows.values() if row.correct and row.size == best.size
    )
    if slowest > 1.05 * best.seconds:
        text += f", {units.times(slowest / best.seconds)} ahead of the slowest"
    if (peer := rows.get(case.peer or "")) and peer.seconds:
        text += f"; {peer.id.rpartition('/')[2]} takes {units.seconds(peer.seconds)}"
    return text


def over_floor(seconds: float, floor: float | None) -> str:
    return units.times(seconds / floor) if floor else "unknown"


def operator_inputs(row: OperatorRow) -> str:
    shapes = ", ".join(map(str, row.shapes[:_MAX_SHAPES])) + ", ..." * (
        len(row.shapes) > _MAX_SHAPES
    )
    return f"{row.dtype} {shapes}" if shapes else ""


def operator(row: OperatorRow) -> str:
    """Which call it was: for what, in which module, and in which pass."""
    parts = (row.called_by and f"for {row.called_by}", row.module and f"in {row.module}")
    return " ".join(filter(None, (*parts, "backward" * row.backward)))


def operator_call(row: OperatorRow) -> str:
    return ", ".join(filter(None, (f"{row.name} {operator_inputs(row)}".strip(), operator(row))))


def costliest_first(kernels: list[KernelRow]) -> list[KernelRow]:
    return sorted(kernels, key=lambda kernel: -(kernel.total_seconds or 0))


def subject(entry: Finding | KernelRow) -> str:
    """A kernel's name, after its variant's if it has one: variants often share a kernel name."""
    name = entry.name if isinstance(entry, KernelRow) else entry.kernel
    return " ".join(part for part in (entry.variant, name) if part)


def time_or_dash(seconds: float | None) -> str:
    return units.seconds(seconds) if seconds else "-"


def with_count_of_findings(headline: str, result: Result) -> str:
    if len(result.findings) <= 1:
        return headline
    count = units.count(len(result.findings))
    return f"{headline} There are {count} findings, the most pressing first."


def grouped_not_checked(skipped: list[NotChecked]) -> list[str]:
    by_reason: dict[str, list[str]] = {}
    for entry in skipped:
        if not RULES[entry.rule].is_seldom_checked:
            by_reason.setdefault(entry.reason, []).append(entry.rule)
    return [
        f"{', '.join(rules) if len(rules) <= 3 else f'{len(rules)} rules'} ({reason})"
        for reason, rules in by_reason.items()
    ]
