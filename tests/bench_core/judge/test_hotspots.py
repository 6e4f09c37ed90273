import pytest

from bench_core.judge.hotspots import Function, hotspots

A, B, C = (Function("lib.py", name) for name in "abc")


def shown(spots):
    return [(spot.function, *(round(each, 9) for each in (spot.base, spot.head, spot.share))) for spot in spots]


def test_hotspots_are_shares_of_the_change_in_either_direction():
    less, more = {A: 10, B: 5, C: 100}, {A: 16, B: 8, C: 100.5}
    assert shown(hotspots(less, more, 10)) == [("a", 10, 16, 0.6), ("b", 5, 8, 0.3)]
    assert shown(hotspots(more, less, -10)) == [("a", 16, 10, 0.6), ("b", 8, 5, 0.3)]


def test_they_add_up_to_no_more_than_the_change():
    spots = hotspots({A: 10, C: 50}, {A: 40, B: 10, C: 14}, 4)
    assert shown(spots) == [("a", 10, 13, 0.75), ("b", 0, 1, 0.25)]
    assert sum(spot.head - spot.base for spot in spots) == pytest.approx(4)


def test_a_move_within_its_noise_is_not_named():
    assert shown(hotspots({A: 1, C: 100}, {A: 5, C: 106}, 10, noise={C: 7})) == [("a", 1, 5, 0.4)]
    assert hotspots({A: 1}, {A: 2}, 0) == ()
