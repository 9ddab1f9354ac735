from pytest import approx

from gpuwhy.rules.debug_build import detect, detect_in_binary
from rules.made_up import WARPS, blamed, compiled, elementwise, evidence, kernel, uncounted, work

#: A thousand instructions a warp, of which only the load and the store are real work.
UNOPTIMISED = elementwise("MOV R8, R4  # runs=980", "STL [R1], R8  # runs=10")


def test_fires_and_predicts_the_optimised_workload():
    [cause] = detect(kernel(UNOPTIMISED, debug=True))
    assert cause.summary == "the kernel was built for the debugger, with optimisation off"
    assert evidence(cause)[1] == "a warp runs 1,000 instructions"
    assert cause.after.instructions == approx(80 * WARPS)
    assert cause.after.l2_write_sectors == 4 * WARPS
    assert blamed(cause)["MOV"] == 980 * WARPS


def test_fires_and_never_predicts_fewer_instructions_than_the_real_work_needs():
    [cause] = detect(kernel(elementwise("MOV R8, R4  # runs=892", work(98)), debug=True))
    assert cause.after.instructions == approx(150 * WARPS)


def test_fires_without_counts_and_predicts_nothing():
    [traced], [in_binary] = detect(uncounted(debug=True)), detect_in_binary(compiled(debug=True))
    for cause in (traced, in_binary):
        assert evidence(cause) == ["its cubin holds debug information for its variables"]
        assert (cause.after, blamed(cause)) == (None, {"S2R": 1})


def test_stays_quiet_on_an_optimised_build():
    assert not list(detect(kernel()))
    assert not list(detect(uncounted()))


def test_nearly_fires_on_code_that_only_looks_unoptimised():
    assert not list(detect(kernel(UNOPTIMISED)))
    assert not list(detect_in_binary(compiled(UNOPTIMISED)))
    [cause] = detect_in_binary(compiled(UNOPTIMISED, debug=True))
    assert "-G" in cause.fix.text
