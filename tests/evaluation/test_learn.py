import json

import pytest

from evaluation.learn import Goal, judge, train


def runs(*returns, steps=100):
    common = {"algorithm": "x", "env": "E", "unit": "steps", "steps": steps, "data_return": 400}
    return [common | {"return": value} for value in returns]


@pytest.mark.parametrize(
    ("mark", "results", "met"),
    [
        (475, runs(9, 475, 500), True),
        (475, runs(474, 474, 500), False),
        (475, runs(500, 500, 500, steps=101), False),
        (None, runs(0, 401, 401), True),
        (None, runs(400, 400, 500), False),
    ],
)
def test_the_median_must_reach_the_mark_within_the_budget(mark, results, met):
    verdict, row = judge(Goal((), mark, 100), results)
    assert verdict is met
    assert ("missed" in row) is not met


def test_a_control_must_stay_under_the_mark():
    control = Goal((), 475, 100, control=True)
    assert [judge(control, runs(40, middle, 500))[0] for middle in (474, 475)] == [True, False]


def test_a_finished_run_is_not_repeated(tmp_path):
    (tmp_path / "ppo-1.finished.json").write_text(json.dumps({"return": 123}))
    assert train("ppo", 1, tmp_path) == {"return": 123}
