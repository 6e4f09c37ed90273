from itertools import pairwise

import pytest

from bench_core.analysis.health import open_slowdowns
from bench_core.analysis.shifts import Shift, ShiftGroup
from bench_core.project.policy import Policy


def still_open(levels, *, accepted=(), metric=None):
    """The positions of the open shifts, in a series that moves through these levels. Lower is better."""
    groups = []
    for at, (old, new) in enumerate(pairwise(levels), 1):
        shift = Shift(
            name="a",
            unit="calls",
            metric=metric,
            before=old,
            after=new,
            change=old / new - 1 if min(old, new) > 0 else None,
            verdict=(("slower", "faster"), ("worse", "better"))[bool(metric)][new < old],
            since=str(at),
            accepted="Meant" if at in accepted else None,
        )
        groups.insert(0, ShiftGroup.model_construct(testbed="cpu", setting=None, shifts=(shift,)))
    return sorted(int(group.shifts[0].since) for group in open_slowdowns(groups, Policy(threshold=0.05)))


@pytest.mark.parametrize(
    ("levels", "expected"),
    [
        ([100, 200, 104], []),
        ([100, 200, 106], [1]),
        ([100, 200, 150, 100], []),
        ([100, 110, 220, 110], [1]),
        ([100, 200, 100, 200], [3]),
    ],
)
def test_a_slowdown_is_open_until_its_old_level_is_back(levels, expected):
    assert still_open(levels) == expected


def test_an_accepted_slowdown_does_not_keep_an_earlier_one_open():
    assert still_open([100, 200, 300, 150], accepted={2}) == []


def test_undoing_an_accepted_slowdown_does_not_close_an_earlier_one():
    assert still_open([100, 200, 400, 200], accepted={2}) == [1]


@pytest.mark.parametrize(("levels", "expected"), [([0, 50, 0], []), ([0, 50, 10], [1]), ([-9, -2, -9], [])])
def test_a_metric_at_or_below_zero_recovers_by_its_levels(levels, expected):
    assert still_open(levels, metric="retries") == expected
