"""The paired judge, on seeded simulations."""

import math

import numpy as np
import pytest

from bench_core.judge import paired
from bench_core.judge.blocks import Blocks, drifts, period, spikes, time_per_call, watched
from bench_core.judge.verdict import Estimate, verdict
from bench_core.project.policy import Policy

ROWS = 50


def simulate(rng, times):
    """One comparison. Rows differ in noise, and its tails are heavy."""
    noise = rng.lognormal(math.log(0.01), 0.6, (ROWS, 1)) * rng.standard_t(3, (ROWS, paired.LOOKS[-1]))
    supply = [[paired.Pair(1.0, time * math.exp(e)) for e in row] for time, row in zip(times, noise, strict=True)]
    taken = [paired.LOOKS[0]] * ROWS
    while True:
        found = list(paired.judge({str(i): supply[i][: taken[i]] for i in range(ROWS)}, Policy(), ROWS).values())
        if not any(judgement.open for judgement in found):
            return found
        taken = [paired.next_look(j.pairs) if j.open else j.pairs for j in found]


def test_no_change_is_silent_and_mostly_settled():
    rng = np.random.default_rng(0)
    comparisons = [simulate(rng, [1.0] * ROWS) for _ in range(100)]
    assert sum(any(j.verdict in ("slower", "faster") for j in found) for found in comparisons) <= 1
    rows = [judgement for found in comparisons for judgement in found]
    assert np.mean([j.verdict == "unsure" for j in rows]) < 0.05
    assert np.mean([j.estimate.low <= 0 <= j.estimate.high for j in rows]) > 0.93


@pytest.mark.parametrize(
    ("time", "expected", "share"), [(1.1, "slower", 0.9), (1.25, "slower", 0.99), (0.8, "faster", 0.99)]
)
def test_a_real_change_is_found_with_an_interval_that_holds_it(time, expected, share):
    rng = np.random.default_rng(1)
    rows = [j for _ in range(40) for j in simulate(rng, [time] * 10 + [1.0] * 40)[:10]]
    assert np.mean([j.verdict == expected for j in rows]) >= share
    assert np.mean([j.estimate.low <= 1 / time - 1 <= j.estimate.high for j in rows]) > 0.93


def judged(times, rows=1):
    return paired.judge({"a": [paired.Pair(1.0, time) for time in times]}, Policy(), rows)["a"]


def test_the_test_is_corrected_for_the_size_of_the_whole_suite():
    times = [1.06, 1.12, 1.08, 1.10, 1.09]
    assert (judged(times).verdict, judged(times, rows=3000).verdict) == ("slower", "unsure")


def test_one_process_that_is_far_off_decides_nothing():
    assert judged([1.0, 1.5, 1.0]).verdict == "unsure"
    assert judged([1.0, 1.5, 1.0, 1.0, 1.0, 1.0, 1.0]).verdict == "same"


@pytest.mark.parametrize(
    ("time", "error", "threshold", "expected"),
    [
        (2.4, 0.001, 1.5, "same"),
        (2.6, 0.001, 1.5, "slower"),
        (1 / 2.6, 0.001, 1.5, "faster"),
        (1.052, 0.0001, 0.05, "slower"),
        (1.04, 0.01, 0.05, "unsure"),
        (1.2, 0.2, 0.05, "unsure"),
        (1.0, 0.2, 0.05, "unsure"),
    ],
)
def test_a_threshold_is_a_ratio_either_way(time, error, threshold, expected):
    assert verdict(Estimate(-math.log(time), error), threshold, alpha=0.01) == expected


def test_the_interval_is_student_s():
    estimate = Estimate(0.0, 0.1, freedom=4)
    assert (estimate.low, estimate.high) == pytest.approx((math.expm1(-0.27764), math.expm1(0.27764)), abs=1e-5)


@pytest.mark.parametrize(
    ("blocks", "expected"),
    [
        (Blocks(20, (20, 20, 2000, 20)), 1),
        (Blocks(20, (20, 60, 20, 60)), 2),
        (Blocks(1, (*[1] * 19, 21) * 2), 2),
        (Blocks(1, (*[1] * 19, 21)), 1),
        (Blocks(1, (*[1] * 19, 21), recurring=True), 2),
        (Blocks(20, (20, 20, 2000, 20), recurring=True), 1),
        (Blocks(1, (90, 1, 1)), 1),
        (Blocks(5, (15,)), 3),
        (Blocks(20, (20, 20, 100, 20), whole=True), 2),
    ],
)
def test_time_per_call_counts_what_happens_twice(blocks, expected):
    assert time_per_call(blocks) == expected


def test_a_spike_stands_out_from_both_neighbours():
    assert (spikes([3, 1, 1, 3, 1]), spikes([1, 1, 2, 2, 2]), spikes([1])) == (2, 0, 0)


def slow_at(count, *positions):
    return [30 if index in positions else 1 for index in range(count)]


@pytest.mark.parametrize(("positions", "blocks"), [((), 100), ((10,), 89), ((70,), 70), ((20, 70), 100)])
def test_a_lone_slow_block_limits_the_watch_to_the_longer_run_beside_it(positions, blocks):
    assert watched(slow_at(100, *positions)) == blocks


@pytest.mark.parametrize(
    ("positions", "calls"),
    [((70,), None), ((20, 70), 200), ((5, 20, 50, 65, 80), 60), ((40, 42), 133), ((5, 10, 20, 25, 30), None)],
)
def test_a_period_is_the_usual_gap_between_slow_blocks_if_a_cycle_is_shorter(positions, calls):
    assert period(4, slow_at(100, *positions)) == calls


@pytest.mark.parametrize(("growth", "least", "most"), [(0, 0, 2), (0.002, 95, 100)])
def test_a_ratio_that_moves_with_the_calls_is_told_from_noise(growth, least, most):
    rng = np.random.default_rng(2)

    def blocks(slope):
        return Blocks(4, tuple((1 + slope * np.arange(30)) * rng.lognormal(0, 0.01, 30)))

    assert least <= sum(drifts([(blocks(0), blocks(growth)) for _ in range(3)]) for _ in range(100)) <= most


@pytest.mark.parametrize(
    ("time", "threads", "expected"),
    [(1, 0, "unsure"), (2, 0, "slower"), (2, -1, "slower"), (0.5, -1, "unsure"), (0.5, 1, "faster"), (2, 1, "unsure")],
)
def test_a_busy_machine_withholds_only_the_verdicts_that_it_could_have_caused(time, threads, expected):
    pairs = [paired.Pair(1.0, time, crowded=True, threads=threads)] * 5
    assert paired.judge({"a": pairs}, Policy(), 1)["a"].verdict == expected


def test_medians_find_a_small_change_under_flicker_and_hide_no_rare_cost():
    rng = np.random.default_rng(0)

    def blocks(time, spike=0.0):
        flicker = np.where(rng.random(20) < 0.15, 1.6, 1.0) * rng.lognormal(0, 0.005, 20)
        return Blocks(20, tuple((time + spike * (np.arange(20) % 5 == 0)) * flicker))

    sides = {"small": ((1,), (1.03,)), "rare": ((1,), (1, 2)), "traded": ((1, 2), (1.03,)), "equal": ((1,), (1,))}
    rows = {name: [paired.pair(blocks(*old), blocks(*new)) for _ in range(12)] for name, (old, new) in sides.items()}
    found = {name: each.verdict for name, each in paired.judge(rows, Policy(0.02), len(rows)).items()}
    assert found == {"small": "slower", "rare": "slower", "traded": "faster", "equal": "unsure"}
    means_alone = {"small": [paired.Pair(pair.base, pair.head) for pair in rows["small"]]}
    assert paired.judge(means_alone, Policy(0.02), len(rows))["small"].verdict == "unsure"
