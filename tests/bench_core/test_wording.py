import pytest

from bench_core import wording
from bench_core.records import Hotspot, MetricChange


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


@pytest.mark.parametrize(
    ("base", "head", "verdict", "interval", "expected"),
    [
        (100, 150, "worse", (1 / 1.6 - 1, 1 / 1.4 - 1), "100 x → 150 x, up 50.0% (40.0% to 60.0%)"),
        (100, 150, "better", (0.4, 0.6), "100 x → 150 x, up 50.0% (40.0% to 60.0%)"),
        (100, 50, "worse", (-0.6, -0.4), "100 x → 50 x, down 50.0% (40.0% to 60.0%)"),
        (100, 50, "better", (0.25, 1.5), "100 x → 50 x, down 50.0% (20.0% to 60.0%)"),
        (0, 500, "worse", (None, None), "0 x → 500 x, up 500 x"),
        (-150, -900, "worse", (None, None), "-150 x → -900 x, down 750 x"),
        (None, 5, "unsure", (None, None), "– → 5 x"),
    ],
)
def test_a_metric_says_which_way_its_own_value_went(base, head, verdict, interval, expected):
    metric = MetricChange(unit="x", base=base, head=head, low=interval[0], high=interval[1], verdict=verdict)
    assert wording.metric_change("m", metric) == f"m is {verdict}: {expected}"


@pytest.mark.parametrize(
    ("lines", "side", "expected"),
    [
        ([7], "head", "line 7"),
        ([9, 7, 8, 12], "base", "lines 7–9, 12 of the base"),
        ([1, 3, 5, 7, 9, 10], "head", "lines 1, 3, 5, 7 and 2 more"),
    ],
)
def test_a_hotspot_gives_its_share_and_its_lines_in_runs(lines, side, expected):
    spot = Hotspot(function="f", file="a.py", line=1, base=0.003, head=0.001, share=0.8, lines=lines, side=side)
    assert wording.hotspot(spot) == f"-2.000 ms per call in f (a.py:1), 80% of the change, {expected}"
