from dataclasses import replace

from pytest import approx

from gpuwhy.profile.format import Parameter
from gpuwhy.rules.tile_order import detect
from rules.made_up import MMA, MS, elementwise, evidence, kernel, with_tensor_cores, work

PRODUCT = elementwise(f"{MMA}  # runs=100")


def causes(sass=PRODUCT, held=1e8, read=8e8, seconds=MS):
    counters = {"dram_read_bytes": read, "l2_read_sectors": read / 32}
    facts = kernel(sass, seconds=seconds, ceilings=with_tensor_cores(), counters=counters)
    return list(detect(replace(facts, parameters=[Parameter(0, bytes=held and int(held))])))


def test_fires_when_dram_supplies_a_products_inputs_many_times():
    [cause] = causes()
    assert cause.summary.startswith("DRAM supplies the inputs over 8 times")
    assert evidence(cause)[0] == "it reads 800 MB from DRAM, and its allocations hold 100 MB"
    assert cause.after.dram_read_bytes == approx(1.2e8)


def test_nearly_fires_on_under_four_times():
    assert causes(held=2e8)
    assert not causes(held=2.1e8)


def test_nearly_fires_when_dram_is_not_busy():
    assert causes(seconds=1.3 * MS)
    assert not causes(seconds=1.4 * MS)


def test_stays_quiet_on_a_kernel_that_is_no_product():
    assert not causes(elementwise(work(100)))


def test_stays_quiet_when_the_size_of_its_data_is_unknown():
    assert not causes(held=None)
    by_pointer = "LDG.E.64 R2, desc[UR4][R2.64]", "LDG.E R8, desc[UR4][R2.64]", f"{MMA}  # runs=100"
    assert not causes(elementwise(*by_pointer))
