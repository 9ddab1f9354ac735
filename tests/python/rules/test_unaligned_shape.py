from dataclasses import replace

from gpuwhy.rules.unaligned_shape import detect, detect_from_sizes
from rules.made_up import (
    INDEX,
    MMA,
    MS,
    STORE,
    by_sizes,
    evidence,
    kernel,
    listing,
    sizes,
    with_tensor_cores,
)

VOCABULARY = sizes(m=50_257, k=768)


def causes(product=VOCABULARY, narrow=80, wide=0, library="cuBLAS"):
    """Each thread makes this many loads of 2 bytes, and of 16."""
    sass = listing(
        INDEX,
        f"LDG.E.U16 R8, desc[UR4][R2.64]  # runs={narrow}",
        f"LDG.E.128 R16, desc[UR4][R2.64]  # runs={wide}",
        f"{MMA}  # runs=200",
        STORE,
    )
    facts = kernel(sass, ceilings=with_tensor_cores())
    return list(detect(replace(facts, library=library, product=product)))


def test_fires_with_the_size_to_pad_to():
    [cause] = causes()
    assert cause.summary.startswith("rows of 50,257 elements are not aligned to 16 bytes")
    assert cause.fix.worded_for("library") == "pad 50,257 to 50,264, or to any larger multiple of 8"
    assert evidence(cause)[0] == "cuBLAS's m, n and k are 50,257, 4,096 and 768"


def test_fires_on_a_slice_that_starts_at_an_odd_element():
    [cause] = causes(sizes(alignment=2))
    assert cause.summary.startswith("a matrix does not start at a multiple of 16 bytes")


def test_fires_on_narrow_loads_where_the_sizes_are_unknown():
    [cause] = causes(None)
    assert cause.fix.text == "pad the product's sizes and leading dimensions to multiples of 8"


def test_fires_from_the_sizes_alone():
    [cause] = detect_from_sizes(by_sizes(VOCABULARY, 4 * MS))
    assert cause.fix.text.startswith("pad 50,257 to 50,264")
    assert cause.after.busy["tensor"] < MS


def test_nearly_fires_when_most_bytes_come_by_wide_loads():
    assert causes(wide=15)
    assert not causes(wide=16)


def test_stays_quiet_on_aligned_sizes_and_on_the_users_own_kernel():
    assert not causes(sizes())
    assert not causes(library=None)
    assert not list(detect_from_sizes(by_sizes(sizes(m=50_264, k=768), 4 * MS)))


def test_stays_quiet_on_fp32_and_on_a_thin_product():
    assert not list(detect_from_sizes(by_sizes(sizes(m=50_257, type="R_32F"), 80 * MS)))
    assert not list(detect_from_sizes(by_sizes(sizes(m=50_257, n=1), MS)))
