import pytest
from pytest import approx

from bench_core.judge.exact import judge_exact
from bench_core.metrics import PEAK_MEMORY, Metric

CALLS, RETURN = Metric("calls", "calls", exact=True), Metric("return", "points", higher_is_better=True, exact=True)


@pytest.mark.parametrize(
    ("metric", "base", "head", "verdict", "change"),
    [
        (CALLS, 0, 500, "worse", None),
        (CALLS, 500, 0, "better", None),
        (CALLS, 0, 0, "same", None),
        (CALLS, 1000, 1100, "worse", approx(-1 / 11)),
        (CALLS, 1000, 1050, "same", approx(-1 / 21)),
        (RETURN, -200, -150, "better", None),
        (RETURN, -200, -201, "same", None),
        (RETURN, 10, -10, "worse", None),
        (RETURN, 100, 150, "better", 0.5),
        (PEAK_MEMORY, 100, 60_000, "same", approx(100 / 60_000 - 1)),
    ],
)
def test_an_exact_value_moves_once_it_passes_the_threshold_and_the_least_change(metric, base, head, verdict, change):
    found = judge_exact(metric, base, head, 0.05)
    assert (found.verdict, found.change) == (verdict, change)
