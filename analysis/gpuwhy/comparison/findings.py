"""The findings that were fixed, are new or remain, with their predicted and measured gains."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from gpuwhy.comparison.result import Change, Comparison, FindingChange, KernelChange, Presence
from gpuwhy.comparison.side import Side
from gpuwhy.diagnosis.result import Finding
from gpuwhy.rules import RULES, invalidates_time

_OF_KERNELS = {rule.id for rule in RULES.values() if rule.subject == "kernel"}


@dataclass(frozen=True)
class _Place:
    """What a finding is about, on one side: a kernel, a variant, or with neither the program."""

    side: Side
    kernel: str | None = None
    variant: str | None = None

    def _among(self, findings: list[Finding]) -> dict[str, Finding]:
        """This place's top finding for each rule. Line numbers move too easily to be a key."""
        return {
            finding.rule: finding
            for finding in reversed(findings)
            if (finding.rule in _OF_KERNELS) == bool(self.kernel)
            and (
                finding.kernel_id == self.kernel if self.kernel else finding.variant == self.variant
            )
        }

    @property
    def findings(self) -> dict[str, Finding]:
        return self._among(self.side.result.findings)

    def _was_checked(self, rule: str, other: "_Place") -> bool:
        side = self.side
        if (self.kernel or self.variant) in side.broken:
            return False
        if self.kernel:
            deeper = other.kernel and other.side.can_show(rule, other.kernel, by_totals=False)
            return side.can_show(rule, self.kernel, by_totals=not deeper)
        listed = any(skipped.rule == rule for skipped in side.result.not_checked)
        if self.variant:
            return not listed and any(
                v.id == self.variant and v.check for v in side.profile.variants
            )
        return side.profile.program is not None and side.profile.complete and not listed

    def presence(self, rule: str, other: "_Place") -> Presence:
        if rule in self.findings:
            return "finding"
        if rule in self._among(self.side.result.notes):
            return "note"
        return "absent" if self._was_checked(rule, other) else "unchecked"


def _is_of(time: Change, finding: Finding) -> bool:
    """Whether a program rule's gain refers to this time, and not just to a one-time cost."""
    if time.name in ("step", "loop"):
        return not finding.outside_loop
    if not (finding.speedup and finding.seconds_saved and time.old_seconds):
        return False
    saved = time.old_seconds * (1 - 1 / finding.speedup)
    return math.isclose(saved, finding.seconds_saved, rel_tol=0.01)


def _changes(
    old: _Place,
    new: _Place,
    times: list[Change],
    kernel: str | None = None,
    variant: str | None = None,
) -> Iterator[FindingChange]:
    before, after = old.findings, new.findings
    for rule, shown in (before | after).items():
        change = FindingChange(
            rule=rule,
            kernel=kernel,
            variant=variant,
            old=old.presence(rule, new),
            new=new.presence(rule, old),
            summary=shown.summary,
            file=shown.file,
            line=shown.line,
        )
        if was := before.get(rule):
            change.speedup = was.speedup
            change.speedup_low, change.speedup_high = was.speedup_low, was.speedup_high
            time = next((time for time in times if old.kernel or _is_of(time, was)), None)
            # If the new side could not check the rule, only a faster whole run shows a fix.
            whole = old.side.is_whole_run and new.side.is_whole_run
            fixed = change.new != "unchecked" or (whole and time and time.verdict == "faster")
            if time and was.speedup and rule not in after and fixed:
                change.measured_speedup = time.speedup
        yield change


def _of_kernel(kernel: KernelChange, old: _Place, new: _Place) -> Iterator[FindingChange]:
    """Where a kernel is on one side only, the other side's variant or program stands for it."""
    was, now = replace(old, kernel=kernel.old_id), replace(new, kernel=kernel.new_id)
    for change in _changes(was, now, [kernel], kernel.name, kernel.variant):
        if change.rule in _OF_KERNELS:
            yield change


def finding_changes(comparison: Comparison, old: Side, new: Side) -> list[FindingChange]:
    changes: list[FindingChange] = []
    wholes: dict[str | None, tuple[_Place, _Place]] = {None: (_Place(old), _Place(new))}
    changes += _changes(*wholes[None], [*filter(None, [comparison.loop]), *comparison.totals])
    for variant in comparison.variants:
        if variant.old_id and variant.new_id:
            was, now = _Place(old, variant=variant.old_id), _Place(new, variant=variant.new_id)
            wholes[variant.name] = was, now
            changes += _changes(was, now, [], variant=variant.name)
    for kernel in comparison.kernels:
        # An export may hold any few of a program's kernels, so one that it lacks has not gone.
        if (kernel.old_id and kernel.new_id) or not comparison.per_launch:
            changes += _of_kernel(kernel, *wholes[kernel.variant])
    return sorted(
        changes,
        key=lambda c: (
            c.old == c.new,
            not invalidates_time(c.rule),
            c.old == "unchecked",
            c.new != "finding",
        ),
    )
