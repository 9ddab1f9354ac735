"""Starting CUDA takes longer than the work that follows.

Why it is slow: before its first kernel a process must start the driver and make a context, which
takes a tenth of a second or more. Each process pays that once, so it dominates a short job.

It is a note when the program has a loop or another flaw, since a longer job would hide it.
"""

from collections.abc import Iterator

from gpuwhy import units
from gpuwhy.facts.program import ProgramFacts
from gpuwhy.profile.program import LOOP
from gpuwhy.rules.base import Evidence, Fix, ProgramCause, Rule

RULE = Rule("startup-cost", "program", order=190, shortens=("context",))


@RULE.detector(needs=ProgramFacts)
def detect(program: ProgramFacts) -> Iterator[ProgramCause]:
    if remade := program.loops("context"):
        seconds = sum(calls.exposed_seconds for calls in remade)
        yield ProgramCause(
            f"a CUDA context is made {units.count(sum(calls.count for calls in remade))} times",
            [Evidence(f"that takes {units.seconds(seconds)}")],
            Fix("make it once: do not reset the device, or start a process, for each item"),
            saved=seconds * (1 - 1 / remade[0].count),
            out_of=program.steady,
            site=remade[0].site,
        )
        return
    context = program.seconds("context")
    if context < program.steady:
        return
    yield ProgramCause(
        f"starting CUDA takes {units.seconds(context)}, and the work on the GPU"
        f" {units.seconds(program.steady)}",
        [Evidence(f"the whole run takes {units.seconds(program.wall)}")],
        Fix("do more work in each process, and leave start-up out of any timing"),
        note_only=program.launches >= LOOP or context < max(30 * program.steady, program.wall / 2),
        saved=context,
        out_of=program.wall,
        spread=(0.5, 1),
        site=next((calls.site for calls in program.calls("context")), None),
        one_time=True,
        gives_way_to_all=True,
    )
