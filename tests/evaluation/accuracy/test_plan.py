from collections import Counter

import pytest

from evaluation.accuracy import plan
from evaluation.accuracy.kinds import KINDS

CALIBRATION = dict.fromkeys(KINDS, (0.45, 4.0))


def edits(number, *, planted=True, machine="quiet", seed=1, twins=15):
    return plan.edits(plan.Trial(machine, planted, number, plain=False, twins=twins), seed, CALIBRATION)


def test_a_run_that_stops_halfway_has_half_of_each_sort_of_trial():
    trials = plan.trials(unchanged=10, planted=4, plain=1, twins=15)
    assert len({trial.name for trial in trials}) == 28
    half = Counter((trial.machine, trial.planted) for trial in trials[:14])
    assert half == {("quiet", False): 5, ("loaded", False): 5, ("quiet", True): 2, ("loaded", True): 2}
    assert [trial.plain for trial in trials] == [True] * 4 + [False] * 24


def test_the_seed_draws_the_sizes_and_both_machines_get_the_same():
    assert edits(0) == edits(0, machine="loaded")
    assert {edit.aim for edit in edits(0)} & {edit.aim for edit in edits(0, seed=2)} == {0, 0.1}


def test_two_trials_give_each_kind_one_size_near_the_line_and_one_large():
    for kind in KINDS:
        near, large = sorted(edit.aim for edit in edits(0) + edits(1) if edit.module == kind)
        assert 0.3 < near <= 0.6 and large >= 1


def test_a_no_change_trial_holds_each_twin_and_nothing_else():
    assert sorted((edit.kind, edit.version) for edit in edits(3, planted=False)) == [(k, "twin") for k in sorted(KINDS)]


def test_with_fewer_twins_in_a_trial_the_kinds_take_turns():
    seen = Counter(edit.kind for number in range(5) for edit in edits(number, planted=False, twins=6))
    assert seen == dict.fromkeys(KINDS, 2)


@pytest.mark.parametrize(
    ("size", "doses", "sizes", "expected"),
    [
        (1.0, (50, 400), (0.5, 4.0), 100),
        (0.1, (50, 400), (0.5, 4.0), 10),
        (9.0, (50, 400), (0.5, 4.0), 400),
        (1.0, (800, 100), (0.5, 4.0), 400),
        (0.4, (50, 400), (0.3, 0.2), 50),
        (2.0, (50, 400), (0.3, 0.2), 400),
    ],
)
def test_a_dose_follows_the_calibration_unless_that_shows_no_growth(size, doses, sizes, expected):
    assert plan.dose(size, doses, sizes) == expected
