from datetime import timedelta

import pytest

from bench_core.analysis.accepted import Acceptances
from bench_core.edits import Accept, Edit, Rename
from tests.stored import START, sha

NAME = "t.py::test_sort[10]"


def accepting(reason="Safer", minute=0, **fields):
    accept = Accept(**{"commit": sha(1)} | fields)
    return Edit(time=START + timedelta(minutes=minute), reason=reason, accept=accept)


@pytest.mark.parametrize(
    ("fields", "accepted"),
    [
        ({}, True),
        ({"commit": sha(1)[:7]}, True),
        ({"commit": sha(3)}, False),
        ({"commit": "v1.2"}, False),
        ({"testbed": "cpu"}, True),
        ({"testbed": "gpu"}, False),
        ({"benchmarks": ["other", "test_sort"]}, True),
        ({"benchmarks": ["t.py::*"]}, True),
        ({"benchmarks": ["test_sort[1]", "sort"]}, False),
    ],
)
def test_a_shift_is_accepted_by_a_commit_in_its_range_on_its_testbed_and_by_its_name(fields, accepted):
    assert bool(Acceptances([accepting(**fields)]).find("cpu", NAME, [None, sha(1), "v1.20"])) is accepted


def test_the_newest_reason_that_is_not_undone_counts():
    first, second, third = (accepting(reason, minute) for minute, reason in enumerate("abc"))
    edits = [Edit(time=START, undo=third.key), second, third, first]
    assert Acceptances(edits).find("cpu", NAME, [sha(1)]).reason == "b"


def test_an_acceptance_follows_a_later_rename():
    edits = [accepting(benchmarks=["test_sort"]), Edit(time=START, rename=Rename(names={NAME: "new"}))]
    assert Acceptances(edits).find("cpu", "new", [sha(1)])


@pytest.mark.parametrize("fields", [{}, {"undo": "0" * 64, "rename": Rename(names={"a": "b"})}])
def test_an_edit_does_exactly_one_thing(fields):
    with pytest.raises(ValueError, match="exactly one"):
        Edit(time=START, **fields)
