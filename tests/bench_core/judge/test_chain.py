import math

import numpy as np
import pytest
from pytest import approx

from bench_core.judge.chain import Change, Links, judge_ratio, stretches
from bench_core.judge.verdict import Estimate


def links(*every):
    """From (base, head, log, error) and then the words `flagged` and `anchor`."""
    base, head, log, error = (np.array([link[at] for link in every]) for at in range(4))
    flagged, anchor = (np.array([word in link[4:] for link in every]) for word in ("flagged", "anchor"))
    return Links(base, head, log.astype(float), error.astype(float), flagged, anchor)


def chain(*every, points=None):
    return stretches(links(*every), np.ones(points or max(link[1] for link in every) + 1, bool), 0.05)


def untouched(first, last):
    return [(at, at + 1, 0, 0) for at in range(first, last)]


def measured(truth, rng, reached=1.0, scatter=0.01):
    """Links as `bench run --paired` makes them, whose errors come from t intervals. `truth` has each change."""
    levels, every = np.cumsum(truth), []
    for at in range(1, len(truth)):
        for base in [at - 1, *[(at - 1) // 64 * 64] * (at % 8 == 0)]:
            anchor, log = base != at - 1, levels[at] - levels[base] + rng.normal(0, scatter)
            if anchor or truth[at] or rng.random() < reached:
                every.append((base, at, log, 1.15 * scatter, "flagged" * int(abs(log) > 0.06), "anchor" * anchor))
            else:
                every.append((base, at, 0, 0))
    return chain(*every)[0]


def test_a_flagged_link_is_a_step_at_its_commit_and_untouched_ones_add_nothing():
    (found,) = chain(*untouched(0, 3), (3, 4, -0.1, 0.02, "flagged"), *untouched(4, 6))
    assert found.logs.tolist() == [0, 0, 0, 0, -0.1, -0.1, -0.1]
    assert found.changes == [Change(3, 4, approx(-0.1))]


def test_a_large_link_that_lock_step_was_unsure_of_is_no_step():
    assert chain((0, 1, -0.15, 0.06), *untouched(1, 4))[0].changes == []


def test_an_anchor_is_averaged_with_the_links_by_their_precision():
    (found,) = chain((0, 1, 0, 0.01), (1, 2, 0, 0), (2, 3, 0, 0.01), (0, 3, 0.03, 0.01, "anchor"))
    assert found.logs == approx([0, 0.01, 0.01, 0.02], abs=1e-5)


def test_two_pushes_that_were_paired_with_the_same_commit_share_one_step():
    (found,) = chain((0, 1, -0.2, 0.01, "flagged"), (0, 2, -0.2, 0.01, "flagged"), (2, 3, 0, 0))
    assert [(change.start, change.end) for change in found.changes] == [(0, 1)]


def test_an_anchor_takes_back_a_false_flag():
    flag = (3, 4, -0.08, 0.005, "flagged")
    assert chain(*untouched(0, 3), flag, *untouched(4, 8), (0, 8, 0, 0.005, "anchor"))[0].changes == []


def test_an_anchor_finds_what_tracing_missed_in_every_commit():
    (found,) = chain(*untouched(0, 8), (0, 8, -0.12, 0.01, "flagged", "anchor"))
    assert found.changes == [Change(0, 8, approx(-0.12, abs=0.005), drift=True)]


def test_a_drift_leaves_out_a_step_in_its_middle_and_the_quiet_commits_around_it():
    creeps = [(at, at + 1, -0.02, 0.003) for at in (2, 3, 5, 6)]
    (found,) = chain(*untouched(0, 2), *creeps, (4, 5, 0.3, 0.01, "flagged"), *untouched(7, 9))
    assert found.changes == [Change(4, 5, approx(0.3)), Change(2, 7, approx(-0.08), drift=True)]


def test_commits_that_no_link_joins_are_apart_and_one_outside_the_series_can_join_them():
    assert [each.points.tolist() for each in chain((0, 1, 0, 0), (3, 4, 0, 0))] == [[0, 1], [3, 4]]
    (found,) = chain((7, 0, 0.5, 0.01), (7, 2, 0.3, 0.01, "flagged"), points=3)
    assert (found.points.tolist(), found.logs) == ([0, 2], approx([0, -0.2]))


@pytest.mark.parametrize("reached", [0.25, 1.0])
def test_noise_alone_hardly_ever_makes_a_shift(reached):
    rng = np.random.default_rng(0)
    assert sum(len(measured(np.zeros(200), rng, reached).changes) for _ in range(100)) <= 1


@pytest.mark.parametrize("reached", [0.25, 1.0])
def test_eight_creeps_are_one_drift(reached):
    rng, truth = np.random.default_rng(1), np.zeros(40)
    truth[10:26:2] = -math.log(1.015)
    found = [measured(truth, rng, reached).changes for _ in range(100)]
    assert sum(len(changes) == 1 and changes[0].drift and changes[0].log < -0.08 for changes in found) >= 95


def test_creep_far_below_the_noise_of_one_link_shows_through_the_anchors():
    rng = np.random.default_rng(2)
    found = [measured(np.full(100, -0.002), rng).changes for _ in range(50)]
    assert sum(bool(changes) and all(each.drift and each.log < 0 for each in changes) for changes in found) >= 45


@pytest.mark.parametrize(
    ("log", "error", "alpha", "flagged", "expected"),
    [
        (0, 0, None, False, "same"),
        (-0.1, 0.02, None, True, "slower"),
        (-0.1, 0.02, None, False, "unsure"),
        (-0.1, 0.02, 0.001, False, "slower"),
        (-0.1, 0.04, 0.001, False, "unsure"),
        (0.001, 0.01, 0.001, True, "same"),
    ],
)
def test_a_sum_of_links_is_judged_without_testing_one_link_twice(log, error, alpha, flagged, expected):
    assert judge_ratio(Estimate(log, error), 0.05, alpha, flagged=flagged) == expected
