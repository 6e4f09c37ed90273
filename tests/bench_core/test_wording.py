import pytest

from bench_core import wording


@pytest.mark.parametrize(
    ("value", "unit", "expected"),
    [
        (12_582_912, "bytes", "12.58 MB"),
        (999_990, "bytes", "1.000 MB"),
        (-2048, "bytes", "-2.048 kB"),
        (240, "bytes", "240 B"),
        (0, "bytes", "0 B"),
        (0.51, "s", "510.0 ms"),
        (0, "s", "0 s"),
        (100_001.0, "calls", "100,001 calls"),
        (32_456.7, "frames/s", "32.46k frames/s"),
        (None, "bytes", "–"),
    ],
)
def test_a_value_reads_well_in_any_unit(value, unit, expected):
    assert wording.quantity(value, unit) == expected
