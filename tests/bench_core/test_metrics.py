import math

import pytest
from pytest import approx

from bench_core import Policy, Result
from bench_core.judge.readings import Reading, Readings
from bench_core.judge.unpaired import judge_unpaired
from bench_core.metrics import Metric


@pytest.mark.parametrize(
    ("unit", "higher", "shown_unit", "shown", "doubling"),
    [("s", False, "ops/s", 0.25, -1), ("bytes", False, "bytes", 4, -1), ("frames/s", True, "frames/s", 4, 1)],
)
def test_a_metric_knows_its_direction_and_how_it_is_shown(unit, higher, shown_unit, shown, doubling):
    metric = Metric.of(Result(name="a", unit=unit, higher_is_better=higher, mean=4))
    assert (metric.shown_unit, metric.shown(4), metric.stored(shown)) == (shown_unit, shown, 4)
    assert metric.gain(4, 8) == approx(doubling * math.log(2))


@pytest.mark.parametrize(("exact", "verdicts"), [(True, ["slower", "same"]), (False, ["unsure", "unsure"])])
def test_no_noise_is_allowed_for_in_an_exact_metric(exact, verdicts):
    calls = Metric("calls", "calls", exact=exact)
    suite = {(str(head), "calls"): Readings(calls, Reading(1000), Reading(head)) for head in (1100, 1000)}
    assert [finding.verdict for finding in judge_unpaired(suite, {}, Policy())[1].values()] == verdicts


@pytest.mark.parametrize(
    ("name", "unit", "least"),
    [("peak-memory", "bytes", 65536), ("first-call", "s", 0.01), ("peak-memory", "MB", 0), ("frames", "s", 0)],
)
def test_a_built_in_metric_has_a_least_change_in_its_own_unit(name, unit, least):
    metric = Metric.named(name, Result(name="a", unit=unit, mean=4))
    assert (metric.least, metric.shown(4)) == (least, 4)
