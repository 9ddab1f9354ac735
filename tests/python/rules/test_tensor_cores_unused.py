from pytest import approx

from gpuwhy.facts.unsized_products import UnsizedProducts
from gpuwhy.hardware.ceilings import CardCeilings
from gpuwhy.rules.tensor_cores_unused import detect, detect_from_names, detect_from_sizes
from rules.made_up import (
    MMA,
    MS,
    WARPS,
    blamed,
    by_sizes,
    elementwise,
    evidence,
    kernel,
    product_on_lanes,
    sizes,
    with_tensor_cores,
    work,
)


def causes(sass, **rates):
    return list(detect(kernel(sass, ceilings=with_tensor_cores(**rates))))


def test_fires_on_fp32_with_a_gain_for_each_precision():
    [cause] = causes(product_on_lanes())
    assert cause.summary.startswith("it multiplies FP32 matrices on the ordinary lanes")
    assert evidence(cause)[0] == "its products run at 6.40 TFLOP/s"
    assert blamed(cause) == {"FFMA": 1000 * WARPS}
    times = {name: after.tensor_seconds for name, after in cause.options.items()}
    assert times == approx({"TF32": 35e-6, "bf16": 19e-6})
    assert cause.after == cause.options["TF32"]
    assert "rounding" in cause.fix.text
    assert "set_float32_matmul_precision" in cause.fix.worded_for("library from torch")


def test_fires_on_bf16_that_is_widened_for_the_lanes():
    [cause] = causes(product_on_lanes().replace("LDG.E ", "LDG.E.U16 "))
    assert cause.summary.startswith("it multiplies FP16 or bf16 matrices on the ordinary lanes")
    assert not cause.concerns_whole_case
    simple, library = (after.tensor_seconds for after in cause.options.values())
    assert (simple, library) == approx((cause.after.tensor_seconds, simple * 0.45))


def test_nearly_fires_on_an_older_instruction_that_is_almost_as_fast():
    sass = elementwise(f"{MMA}  # runs=400")
    [cause] = causes(sass, wgmma_f16=2.6e14)
    assert cause.summary.startswith("it uses mma.sync, but")
    assert not causes(sass, wgmma_f16=2.5e14)


def test_nearly_fires_on_short_sums():
    assert causes(product_on_lanes(64))
    assert not causes(product_on_lanes(63))


def test_stays_quiet_on_multiply_adds_that_are_no_product():
    assert not causes(elementwise(work(1000)))
    assert not causes(product_on_lanes(second="RZ"))  # A filter, whose taps all threads share.


def test_stays_quiet_on_a_matrix_times_a_vector():
    streamed = kernel(
        product_on_lanes(), ceilings=with_tensor_cores(), counters={"dram_read_bytes": 1.28e10}
    )
    assert not list(detect(streamed))


def test_stays_quiet_on_a_card_with_no_tensor_cores():
    assert not list(detect(kernel(product_on_lanes())))


def test_fires_on_an_fp32_call_of_cublas_from_its_sizes_alone():
    [cause] = detect_from_sizes(by_sizes(sizes(type="R_32F"), 6 * MS))
    assert list(cause.options) == ["TF32", "bf16"]
    assert evidence(cause)[0] == "its products run at 22.9 TFLOP/s"


def test_stays_quiet_on_a_call_that_is_too_fast_for_the_lanes_or_too_thin():
    assert not list(detect_from_sizes(by_sizes(sizes(type="R_32F"), 1 * MS)))
    assert not list(detect_from_sizes(by_sizes(sizes(n=8, type="R_32F"), 1 * MS)))
    assert not list(detect_from_sizes(by_sizes(sizes(), 6 * MS)))


def test_tf32_is_not_advised_on_a_card_where_it_is_as_slow_as_fp32():
    [cause] = causes(product_on_lanes(), mma_tf32=2.56e13, wgmma_tf32=2.56e13)
    assert list(cause.options) == ["bf16"]
    for caller in ("cuda", "library from cuda", "library from torch", "triton"):
        assert "TF32 would not gain" in cause.fix.worded_for(caller)


def test_bf16_that_is_widened_only_after_a_shared_tile_is_not_taken_for_fp32():
    [cause] = causes(product_on_lanes(load="LDS.U16"))
    assert cause.summary.startswith("it multiplies FP16 or bf16")


def test_fires_on_names_alone_only_where_the_products_hold_much_of_the_time():
    def named(share):
        return list(detect_from_names(UnsizedProducts(2, share, CardCeilings({}, {}))))

    [cause] = named(0.25)
    assert cause.after is None
    assert not named(0.24)
