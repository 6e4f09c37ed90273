import numpy as np
import pytest
from pytest import approx

from bench_core.judge.shifts import Step, find_metric_steps, find_steps, levels, noise
from bench_core.metrics import PEAK_MEMORY, Metric


def series(*parts, scatter=0.02, seed=0):
    """From (level, length) parts."""
    flat = np.concatenate([np.full(length, float(level)) for level, length in parts])
    return flat * np.exp(np.random.default_rng(seed).normal(0, scatter, len(flat)))


@pytest.mark.parametrize("scale", [1e-9, 1.0, 1e9])
def test_steps_are_found_with_their_place_and_size(scale):
    steps = find_steps(scale * series((1, 40), (1.25, 30), (0.5, 20)))
    assert [step.index for step in steps] == [40, 70]
    assert [step.change(higher_is_better=False) for step in steps] == approx([-0.2, 1.5], rel=0.1)
    assert steps[1].change(higher_is_better=True) == approx(-0.6, abs=0.02)


@pytest.mark.parametrize("start", [0, 1, 20, 37, 38])
@pytest.mark.parametrize("length", [1, 2])
@pytest.mark.parametrize("factor", [0.1, 50])
def test_a_spike_is_no_shift_wherever_it_is(start, length, factor):
    values = series((1, 40))
    values[start : start + length] *= factor
    assert find_steps(values) == []


def test_a_new_level_shows_once_it_has_lasted_three_runs():
    assert [step.index for step in find_steps(series((1, 30), (2, 3)))] == [30]


def test_a_change_is_finite_however_far_apart_the_levels_are():
    assert np.isfinite(Step(3, 1e-300, 1e300).change(higher_is_better=True))


def test_a_step_must_pass_the_threshold():
    values = series((1, 30), (1.03, 30), scatter=0)
    assert find_steps(values) == []
    assert find_steps(values, 0.02) == [Step(30, approx(1), approx(1.03))]


def test_gaps_are_passed_over_and_indices_kept():
    values = series((1, 20), (2, 20))
    values[[0, 5, 20]], values[21] = np.nan, 0
    assert [step.index for step in find_steps(values)] == [22]


@pytest.mark.parametrize("values", [[], [1.0], [1, 1, 1, 2, 2], [3.0] * 50, [np.nan] * 9, [0.0] * 9])
def test_a_short_or_flat_series_has_no_shift(values):
    assert find_steps(values) == []


def test_heavy_tailed_noise_rarely_makes_a_shift():
    rng = np.random.default_rng(0)
    assert sum(bool(find_steps(np.exp(0.08 * rng.standard_t(3, 100)))) for _ in range(300)) <= 9


def test_noise_counts_neither_steps_nor_spikes():
    values = series((1, 1000), (3, 1000), scatter=0.05)
    values[::200] *= 10
    assert noise(values) == approx(0.05, rel=0.08)
    assert noise([1, 2, 3, 4, np.nan]) is None


def test_levels_follow_the_steps():
    assert levels([1, 1, 2, 2, 2], [Step(2, 1.0, 2.0)]) == [1, 1, 2, 2, 2]
    assert levels([1, np.nan, 2, 9], []) == [2, 2, 2, 2]


@pytest.mark.parametrize(
    ("metric", "heights", "expected"),
    [
        (Metric("calls", "calls", exact=True), [0, 500, 550, 551], [Step(8, 0, 500), Step(16, 500, 550.5)]),
        (Metric("calls", "calls", exact=True), [1000, 1100], [Step(8, 1000, 1100)]),
        (Metric("calls", "calls", exact=True), [0, 0], []),
        (Metric("return", "points"), [-200, -201, 50], [Step(16, -200.5, 50)]),
        (PEAK_MEMORY, [200, 40_000], []),
        (PEAK_MEMORY, [0, 40_000], []),
        (PEAK_MEMORY, [1e6, 1.06e6], []),
        (PEAK_MEMORY, [1e6, 1.25e6], [Step(8, 1e6, 1.25e6)]),
    ],
)
def test_a_metric_steps_through_zero_and_by_more_than_its_least_change(metric, heights, expected):
    assert find_metric_steps(np.repeat(heights, 8), metric, 0.05) == expected


def test_a_return_that_scatters_about_zero_has_a_step_only_where_one_was_planted():
    metric, draws = Metric("return", "points"), np.random.default_rng(2).normal(0, 10, (100, 40))
    assert sum(bool(find_metric_steps(values, metric, 0.05)) for values in draws) <= 5
    found = [find_metric_steps(values - 60 * (np.arange(40) >= 25), metric, 0.05) for values in draws]
    assert sum([step.index for step in steps] == [25] for steps in found) >= 90


def test_a_level_that_has_recovered_at_the_newest_run_is_no_shift():
    assert find_steps([*series((52.96, 30), scatter=0.002), 49.88, 50.02, 52.73]) == []


def test_a_step_amid_points_of_both_levels_has_a_range_that_holds_both_places():
    (step,) = find_steps([*series((0.23, 20), scatter=0.1), 1.349, 0.158, *series((0.8, 20), scatter=0.1)])
    assert (step.index - step.early, step.index + step.late) == (20, 22)


def test_the_range_of_a_noisy_step_nearly_always_holds_its_true_place():
    found = [find_steps(series((1, 30), (1.25, 30), scatter=0.1, seed=seed)) for seed in range(100)]
    steps = [each[0] for each in found if len(each) == 1]
    assert sum(step.index == 30 for step in steps) < 0.8 * len(steps)
    assert sum(step.index - step.early <= 30 <= step.index + step.late for step in steps) > 0.9 * len(steps) > 80
