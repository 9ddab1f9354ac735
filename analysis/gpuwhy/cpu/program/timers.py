"""How a timer in the program itself would mislead. Its clock is not seen, but its calls are."""

from collections.abc import Iterator

from gpuwhy import units
from gpuwhy.facts.program import ProgramTimes
from gpuwhy.profile.program import LOOP, Calls, Program
from gpuwhy.profile.types import Location

# A timer misleads once it would be out by this share.
_MIN_ERROR = 0.25


def _location(program: Program, calls: Calls) -> Location | None:
    return None if calls.site is None else program.sites[calls.site].location


def _at(program: Program, calls: Calls) -> str:
    location = _location(program, calls)
    return f" at {location.file}:{location.line}" if location else ""


def _compiling(program: Program, times: ProgramTimes) -> Iterator[str]:
    # Compiling that recurs is a cost of the job, and rightly timed.
    once = [c for c in times.compiles if c.count < LOOP or not times.is_in_job(c)]
    seconds = times.seconds_before_compiling + sum(calls.exposed_seconds for calls in once)
    if once and seconds >= _MIN_ERROR * times.steady:
        where = _at(program, max(once, key=lambda calls: calls.exposed_seconds))
        yield (
            f"the first call{where} compiles for {units.seconds(seconds)}, and the job takes"
            f" {units.seconds(times.steady)}: call it once before you start a timer"
        )


def _range_without_sync(program: Program) -> Iterator[str]:
    asked = program.asked_range
    if asked and sum(asked.late.values()) > _MIN_ERROR * program.wall_seconds:
        late = sum(asked.late.values()) / max(asked.count, 1)
        yield (
            f"the range ends with {units.seconds(late)} of its work still to run on the GPU, which"
            " is counted here but would escape a timer there: sync before you read the clock"
        )


def _program_without_sync(program: Program, times: ProgramTimes) -> Iterator[str]:
    launches = times.calls("launch")
    if program.only_range or not launches:
        return
    start = min(calls.first_at for calls in launches)
    copies = [calls for calls in times.calls("copy_to_host") if calls.last_at > start]
    # A framework follows each copy with a sync of its own, from the same line.
    lines = {_location(program, calls) for calls in copies} - {None}
    if any(c.last_at > start and _location(program, c) not in lines for c in times.calls("sync")):
        return
    # A timer around the launches would also cover the waits that lie among them.
    end = max(calls.last_at + calls.median_seconds for calls in launches)
    kernels = times.seconds("kernels")
    if end - start > (1 - _MIN_ERROR) * kernels:
        return
    waiter = max(copies, key=lambda calls: calls.seconds, default=None)
    copy = f", and charge it to the copy back{_at(program, waiter)}" if waiter else ""
    yield (
        f"the launches return after {units.seconds(end - start)} with no sync, while their kernels"
        f" run for {units.seconds(kernels)}. A timer stopped there would miss that time{copy}: sync"
        " before you read the clock"
    )


def warnings(program: Program, times: ProgramTimes) -> list[str]:
    return [
        *_compiling(program, times),
        *_range_without_sync(program),
        *_program_without_sync(program, times),
    ]
