"""The problem is too small to pay for a launch.

Why it is slow: a launch and the wait for its result take about ten microseconds, whatever the
kernel does. One CPU core does tens of thousands of operations in that time. No tuning of the kernel
can help.

The CPU's time is estimated from the instructions that all the kernel's threads ran, at one per
cycle. That overstates it, as a CPU would not repeat each thread's set-up. In the bench it is
measured: the rule fires when the CPU would still be faster if the kernel itself took no time.

Stays quiet: when any kernel of the program has real work. A long loop over data that stays on the
card gets a note, along with `launch-overhead` or `excess-sync`.
"""

from collections.abc import Iterator

from gpuwhy import units
from gpuwhy.facts.cpu_result import CpuResult
from gpuwhy.facts.program import KernelTimes, ProgramFacts
from gpuwhy.rules.base import Cause, Evidence, Fix, ProgramCause, Rule, estimated

RULE = Rule("too-small", "program", order=270)

CPU_INSTRUCTIONS_PER_SECOND = 3e9
#: From this many launches on, a graph could hide most of their cost.
MANY_LAUNCHES = 100
# Assumed where instructions were not counted. A thread seldom takes fewer.
_CYCLES_PER_INSTRUCTION = 16
_SYMPTOMS = ("launch-overhead", "excess-sync", "transfer-bound", "pageable-transfer", "host-bound")


def _cpu_seconds(kernel: KernelTimes, program: ProgramFacts) -> float:
    instructions = kernel.lane_instructions
    if instructions is None:
        running = max(kernel.median_seconds - program.ceilings.kernel_floor_seconds, 0.25e-6)
        instructions = kernel.threads * running * program.ceilings.clock / _CYCLES_PER_INSTRUCTION
    return instructions / CPU_INSTRUCTIONS_PER_SECOND


@RULE.detector(
    needs=ProgramFacts,
    having=("launch_and_sync_seconds", "graph_node_seconds", "kernel_floor_seconds", "clock"),
    described_as="measured ceilings",
)
def detect(program: ProgramFacts) -> Iterator[ProgramCause]:
    # The thread count of a kernel that was launched from the device is not known.
    if not program.kernels or not all(kernel.threads for kernel in program.kernels):
        return
    ceilings = program.ceilings
    # Many launches that each bring their own data are many small problems, and not one long loop.
    uploads = sum(calls.count for calls in program.loops("copy_to_device"))
    separate = program.launches < MANY_LAUNCHES or 4 * uploads >= program.launches
    launch_cost = ceilings.launch_and_sync_seconds if separate else ceilings.graph_node_seconds
    cpu = sum(kernel.launches * _cpu_seconds(kernel, program) for kernel in program.kernels)
    if cpu >= launch_cost * program.launches:
        return
    kernel = max(program.kernels, key=lambda kernel: kernel.total_seconds)
    yield ProgramCause(
        f"the kernel takes {units.seconds(kernel.median_seconds)}, and at this size it can never"
        " beat the CPU",
        [
            Evidence(
                "a launch and the wait for it take"
                f" {units.seconds(ceilings.launch_and_sync_seconds)} on this machine"
            ),
            estimated(
                f"one CPU core would need under {units.seconds(_cpu_seconds(kernel, program))} for"
                f" the work of its {units.counted(kernel.threads, 'thread')}"
            ),
        ],
        Fix(
            "do this on the CPU, or give each launch thousands of such problems",
            {"numba": "do this with NumPy, or give each launch thousands of such problems"},
        ),
        supersedes=_SYMPTOMS if separate else (),
        note_only=not separate,
        saved=max(program.steady - cpu, 0),
        out_of=program.steady,
        spread=(0.7, 1),
        site=kernel.site,
        is_inherent=True,
    )


@RULE.detector(needs=CpuResult)
def detect_against_cpu(at: CpuResult) -> Iterator[Cause]:
    if not at.is_too_small:
        return
    yield Cause(
        f"the CPU needs {units.seconds(at.cpu)} for the whole job, so at this size no kernel can"
        " beat it",
        [
            Evidence(
                f"launch to result takes {units.seconds(at.resident)}, of which the kernel takes"
                f" {units.seconds(at.sample.kernel or 0)}"
            )
        ],
        Fix(
            "do this on the CPU, or give each launch more work"
            + (
                f": with the data resident, the GPU wins from {at.wins_from}"
                if at.wins_from
                else ""
            )
        ),
    )
