"""Sizes and times, as they come."""

import pytest

from gpuwhy import GpuwhyError, units


@pytest.mark.parametrize(
    ("text", "size"),
    [
        ("4096", 4096),
        ("1e6", 10**6),
        ("2^20", 2**20),
        ("10M", 10**7),
        ("1.5k", 1500),
        ("4Ki", 4096),
        ("1,000,000", 10**6),
    ],
)
def test_sizes(text, size):
    assert units.parse_size(text) == size


@pytest.mark.parametrize("text", ["", "0", "-4", "1.5", "1,5", "2^99", "nan", "1e99"])
def test_what_is_no_size(text):
    with pytest.raises(GpuwhyError):
        units.parse_size(text)


def test_times_carry_into_the_next_unit():
    assert [units.seconds(s) for s in (1.76e-6, 0.99996e-3, 0.0424, 1234)] == [
        "1.76 us",
        "1.00 ms",
        "42.4 ms",
        "1,234 s",
    ]
