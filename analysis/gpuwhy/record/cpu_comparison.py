"""Times variants against the CPU. Whatever fails here is only recorded as missing."""

import contextlib
import time
from collections.abc import Iterator, Sequence

import msgspec
from msgspec.structs import asdict

from gpuwhy.errors import GpuwhyError
from gpuwhy.profile.cases import Cpu, SweepSample, Variant
from gpuwhy.profile.format import Missing, Profile
from gpuwhy.record import journal
from gpuwhy.record.journal import of_kind
from gpuwhy.record.passes import Passes
from gpuwhy.record.sources import without_folders

#: The bench program's passes. "race" times both sides by the host's clock.
PASSES = ("race", "kernel", "first-call")
#: Each first call needs a process, so they are made at as many sizes as these seconds allow: for
#: one variant, and for all. Every variant gets one.
_FIRST_CALL_SECONDS, _ALL_FIRST_CALL_SECONDS = 6, 20


def chosen_variants(variants: list[Variant], listed: list[journal.Variant]) -> list[Variant]:
    """Each case's fastest correct variant, which is a library's only if there is no other. Also
    the variants that declare their own size, which are compared at that size only."""
    fixed = {entry.id for entry in listed if entry.own_size}
    ranks = {v.id: (v.peer, v.timing.seconds) for v in variants if v.timing and v.correct}
    best: dict[str, str] = {}
    for variant in sorted((v for v in variants if v.id in ranks), key=lambda v: ranks[v.id]):
        best.setdefault(variant.id if variant.id in fixed else variant.case, variant.id)
    return [variant for variant in variants if variant.id in best.values()]


def _sizes_flag(sizes: Sequence[int]) -> list[str]:
    return ["--sizes", ",".join(map(str, sizes))] if sizes else []


class _Recorder:
    def __init__(self, passes: Passes, variants: list[Variant]) -> None:
        self._passes, self._variants = passes, variants
        self._missing: list[Missing] = []

    def run(self, sizes: Sequence[int]) -> None:
        if not self._variants:
            return
        with self._recording_refusal("the CPU's ceilings"):
            self._passes.run_alone("cpu-ceilings")
        self._run("race", self._variants, sizes, "the full CPU comparison")
        swept = [(v, own) for v in self._variants if (own := [s.size for s in self._samples(v)])]
        for variant, own in swept:
            self._run("kernel", [variant], own, "the kernel times in the CPU comparison")
        for variant, own in swept:
            end = time.monotonic() + min(_FIRST_CALL_SECONDS, _ALL_FIRST_CALL_SECONDS / len(swept))
            for size in sorted(own, key=lambda size: (size != variant.size, size != own[0], -size)):
                if not self._run("first-call", [variant], [size], "the first call"):
                    break
                if time.monotonic() > end:
                    break

    def add_to(self, profile: Profile) -> None:
        for measured in of_kind(self._passes.records, journal.Cpu):
            profile.cpu = Cpu(**asdict(measured))
        for variant in self._variants:
            variant.sweep = self._samples(variant)
            for wrong in of_kind(self._passes.records, journal.WrongResult):
                if wrong.scope == variant.id:
                    self._record_wrong_result(variant, wrong)
        profile.missing += self._missing

    def _record_wrong_result(self, variant: Variant, wrong: journal.WrongResult) -> None:
        if wrong.by != "variant":
            for sample in variant.sweep:
                setattr(sample, wrong.by, None)
            what = f"the {wrong.by} CPU baseline of {variant.case}"
            self._missing.append(Missing(what, f"it is wrong: {wrong.mismatch}"))
        elif wrong.size <= variant.size and variant.check:
            variant.check.sizes.append(wrong.size)
            variant.check.mismatch, variant.sweep = wrong.mismatch, []
        else:  # Nobody claimed that it works at such a size.
            remedy = "Fix it, or lower the case's max_size."
            what = f"the full CPU comparison of {variant.id}"
            self._missing.append(Missing(what, f"it is wrong: {wrong.mismatch}", remedy))

    def _samples(self, variant: Variant) -> list[SweepSample]:
        """Each pass adds its own fields to the sample of a size."""
        merged: dict[int, dict[str, object]] = {}
        for sample in of_kind(self._passes.records, journal.SweepSample):
            if sample.scope == variant.id:
                fields = {k: v for k, v in asdict(sample).items() if v is not None}
                merged.setdefault(sample.size, {}).update(fields)
        return [msgspec.convert(merged[size], SweepSample) for size in sorted(merged)]

    def _run(self, name: str, variants: list[Variant], sizes: Sequence[int], what: str) -> bool:
        known = len(self._missing)
        ids = [variant.id for variant in variants]
        with self._recording_refusal(f"{what} of {ids[0]}" if len(ids) == 1 else what):
            for status in self._passes.run(name, ids, _sizes_flag(sizes)):
                reason = without_folders(status.detail)
                self._missing.append(Missing(f"{what} of {status.scope}", reason))
        return len(self._missing) == known

    @contextlib.contextmanager
    def _recording_refusal(self, what: str) -> Iterator[None]:
        try:
            yield
        except GpuwhyError as error:
            self._missing.append(Missing(what, without_folders(str(error))))


def add_to(
    profile: Profile, listed: list[journal.Variant], passes: Passes, sizes: Sequence[int]
) -> bool:
    """False after Ctrl-C, which keeps the samples that were run."""
    recorder = _Recorder(passes, chosen_variants(profile.variants, listed))
    try:
        recorder.run(sizes)
    except KeyboardInterrupt:
        return False
    finally:
        recorder.add_to(profile)
    return True
