"""The arithmetic that the bench's and a program's comparisons with the CPU share."""

import pytest

from gpuwhy.cpu.payback import repeats_to_repay, winner


@pytest.mark.parametrize(("cpu", "side"), [(0.9, "cpu"), (0.92, None), (1.09, None), (1.11, "gpu")])
def test_times_within_a_tenth_are_level(cpu, side):
    assert winner(1, cpu) == side


@pytest.mark.parametrize(("cost", "repeats"), [(3, 2), (9.9, 5), (10, 6), (10.1, 6)])
def test_the_repeats_are_the_fewest_that_put_the_gpu_ahead(cost, repeats):
    assert repeats_to_repay(cost, gpu=1, cpu=3) == repeats
