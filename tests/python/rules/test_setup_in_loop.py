import pytest
from pytest import approx
from simulated import SimulatedProgram

import gpuwhy
from gpuwhy.rules.setup_in_loop import detect
from gpuwhy.trace.events import IN_GRAPH, Kind

PLAN = (Kind.COMPILE, 0.5, "cuModuleLoadData", 15), {"library": "cuFFT"}


def run(call=None, every=1, library=None):
    """The diagnosis of a loop that makes this call on line 15, and the program's own time."""
    program = SimulatedProgram()

    def step(number):
        if call and number % every == 0:
            program.call(*call[0], **call[1])
        program.launch("work", 0.1, 15 if library else 16, library=library)
        program.sync(17)

    seconds = program.timed(step, 60)
    return gpuwhy.diagnose(program.profile()), seconds


def causes(*arguments, **options):
    return list(detect(run(*arguments, **options)[0].job.recurring))


@pytest.mark.parametrize(
    ("call", "what"),
    [
        (PLAN, "a plan or a handle of cuFFT"),
        (
            ((Kind.ALLOCATE, 0.5, "cuMemAlloc", 15), {"library": "cuBLAS"}),
            "a plan or a handle of cuBLAS",
        ),
        (((Kind.COMPILE, 0.5, "cuModuleLoadData", 15), {}), "a module"),
        (((Kind.COMPILE, 0.5, "cuGraphInstantiate", 15), {"flags": IN_GRAPH}), "a CUDA graph"),
        (((Kind.ALLOCATE, 0.5, "cuStreamCreate", 15), {}), "a stream"),
    ],
)
def test_fires_with_the_gain_that_making_it_once_gives(call, what):
    (diagnosis, before), (_, after) = run(call), run()
    first = diagnosis.result.findings[0]
    assert (first.rule, first.line) == ("setup-in-loop", 15)
    assert first.summary.startswith(f"{what} is made again in each step")
    assert first.job_speedup == approx(before / after, rel=0.05)


def test_nearly_fires_on_what_is_made_only_now_and_then():
    assert not causes(PLAN, every=10)


def test_stays_quiet_on_a_call_that_allocates_for_its_own_kernel():
    workspace = (Kind.ALLOCATE, 0.5, "cuMemAlloc", 15), {"library": "cuSPARSE"}
    assert not causes(workspace, library="cuSPARSE")


def test_stays_quiet_on_compiling():
    assert not causes(((Kind.COMPILE, 50, "nvrtcCompileProgram", 15), {}))
