"""The rule behind the pins lets additions pass, and nothing else."""

import pytest

from tests.released.compatible import losses

RELEASED = {"f()": ["a", "b=1", "*", "c", "d=2"], "row": {"values": [1.5, None]}}


@pytest.mark.parametrize(
    "change",
    [
        {"g()": ["x"]},
        {"f()": ["a", "b=1", "new=0", "*", "c", "d=2", "newer=0"]},
        {"f()": ["a=0", "b=1", "*", "d=2", "c=0"]},
        {"f()": ["a", "b=1", "c=0", "d=2", "**more"]},
        {"row": {"new": 0, "values": [1.5 + 1e-14, None]}},
    ],
)
def test_an_addition_passes(change):
    assert losses(RELEASED, RELEASED | change) == []


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"f()": ["a", "b=1", "*", "c"]}, "d is gone"),
        ({"f()": ["a", "new=0", "b=1", "*", "c", "d=2"]}, "the order was"),
        ({"f()": ["a", "*", "b=1", "c", "d=2"]}, "the order was"),
        ({"f()": ["a", "b", "*", "c", "d=2"]}, "b had the default 1, and has none"),
        ({"f()": ["a", "b=1", "*", "c", "d=3"]}, "d had the default 2, and has 3"),
        ({"f()": ["a", "b=1", "*", "c", "d=2", "new"]}, "new is new and required"),
        ({"row": {}}, "row values is gone"),
        ({"row": {"values": [1.5]}}, "row values was"),
        ({"row": {"values": [1.5001, None]}}, "row values[0] was 1.5"),
    ],
)
def test_any_other_change_is_named(change, said):
    (loss,) = losses(RELEASED, RELEASED | change)
    assert said in loss
