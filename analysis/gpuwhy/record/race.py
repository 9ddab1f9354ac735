"""Races variants against the CPU. Whatever fails here is only recorded as missing."""

import contextlib
import time
from collections.abc import Iterator, Sequence

import msgspec
from msgspec.structs import asdict

from gpuwhy.errors import GpuwhyError
from gpuwhy.profile.cases import Cpu, Lap, Variant
from gpuwhy.profile.format import Missing, Profile
from gpuwhy.record import journal
from gpuwhy.record.journal import of_kind
from gpuwhy.record.passes import Passes
from gpuwhy.record.sources import without_folders

PASSES = ("race", "kernel", "first-call")
#: Each first call needs a process, so they are made at as many sizes as these seconds allow: for
#: one variant, and for all. Every variant gets one.
_FIRST_CALL_SECONDS, _ALL_FIRST_CALL_SECONDS = 6, 20


def entrants(variants: list[Variant], listed: list[journal.Variant]) -> list[Variant]:
    """Of each case, the fastest correct variant, a library's only for want of another; and those
    with a size of their own, which race at no other."""
    fixed = {entry.id for entry in listed if entry.own_size}
    places = {v.id: (v.peer, v.timing.seconds) for v in variants if v.timing and v.correct}
    best: dict[str, str] = {}
    for variant in sorted((v for v in variants if v.id in places), key=lambda v: places[v.id]):
        best.setdefault(variant.id if variant.id in fixed else variant.case, variant.id)
    return [variant for variant in variants if variant.id in best.values()]


def _sizes_flag(sizes: Sequence[int]) -> list[str]:
    return ["--sizes", ",".join(map(str, sizes))] if sizes else []


class _Race:
    def __init__(self, passes: Passes, variants: list[Variant]) -> None:
        self._passes, self._variants = passes, variants
        self._missing: list[Missing] = []

    def run(self, sizes: Sequence[int]) -> None:
        if not self._variants:
            return
        with self._recording_refusal("the CPU's ceilings"):
            self._passes.run_alone("cpu-ceilings")
        self._run("race", self._variants, sizes, "the whole race")
        raced = [(v, [lap.size for lap in laps]) for v in self._variants if (laps := self._laps(v))]
        for variant, own in raced:
            self._run("kernel", [variant], own, "the kernel's times in the race")
        for variant, own in raced:
            end = time.monotonic() + min(_FIRST_CALL_SECONDS, _ALL_FIRST_CALL_SECONDS / len(raced))
            for size in sorted(own, key=lambda size: (size != variant.size, size != own[0], -size)):
                if not self._run("first-call", [variant], [size], "the first call"):
                    break
                if time.monotonic() > end:
                    break

    def add_to(self, profile: Profile) -> None:
        for measured in of_kind(self._passes.records, journal.Cpu):
            profile.cpu = Cpu(**asdict(measured))
        for variant in self._variants:
            variant.laps = self._laps(variant)
            for foul in of_kind(self._passes.records, journal.Foul):
                if foul.scope == variant.id:
                    self._punish(variant, foul)
        profile.missing += self._missing

    def _punish(self, variant: Variant, foul: journal.Foul) -> None:
        if foul.by != "variant":
            for lap in variant.laps:
                setattr(lap, foul.by, None)
            what = f"the {foul.by} CPU baseline of {variant.case}"
            self._missing.append(Missing(what, f"it is wrong: {foul.mismatch}"))
        elif foul.size <= variant.size and variant.check:
            variant.check.sizes.append(foul.size)
            variant.check.mismatch, variant.laps = foul.mismatch, []
        else:  # Nobody claimed that it works at such a size.
            remedy = "Fix it, or lower the case's max_size."
            what = f"the whole race of {variant.id}"
            self._missing.append(Missing(what, f"it is wrong: {foul.mismatch}", remedy))

    def _laps(self, variant: Variant) -> list[Lap]:
        """Each pass adds its own fields to the lap of a size."""
        merged: dict[int, dict[str, object]] = {}
        for lap in of_kind(self._passes.records, journal.Lap):
            if lap.scope == variant.id:
                fields = {name: value for name, value in asdict(lap).items() if value is not None}
                merged.setdefault(lap.size, {}).update(fields)
        return [msgspec.convert(merged[size], Lap) for size in sorted(merged)]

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
    """False after Ctrl-C, which keeps the laps that were run."""
    race = _Race(passes, entrants(profile.variants, listed))
    try:
        race.run(sizes)
    except KeyboardInterrupt:
        return False
    finally:
        race.add_to(profile)
    return True
