"""Untouched rows and small changes, on simulated processes."""

import functools
import random

import pytest

from bench_core.measure.harness.protocol import Target
from bench_core.measure.schedule.looks import Family
from bench_core.project.policy import Policy
from tests.bench_core.measure.schedule.simulated import Simulation

NAMES = [f"row{index}" for index in range(24)]


def noisy(factors, deviation):
    """Each head process is off by its own amount for life."""

    own = functools.cache(lambda name, pair: random.Random(f"{name} {pair}").lognormvariate(0, deviation))
    return lambda name, side, pair, call: 0.002 * (factors.get(name, 1) * own(name, pair) if side == "head" else 1)


@pytest.mark.parametrize("target", [Target(), Target(rounds=500)])
def test_a_screen_is_one_short_pair(target):
    machine = Simulation(lambda *_: 0.002, target)
    row = machine.compare(["one"], unreached=["one"])["one"]
    assert (row.verdict, row.pairs, row.head) == ("same", 1, pytest.approx(500))
    assert machine.now < 1.06


def test_a_slow_benchmark_is_screened_by_its_second_call():
    machine = Simulation(lambda name, side, pair, call: 3 if call == 1 else 2)
    assert machine.compare(["one"], unreached=["one"])["one"].head == 0.5
    assert len(machine.turns) == 4


def test_a_screen_that_was_off_by_chance_plays_no_part_in_the_verdict():
    machine = Simulation(lambda name, side, pair, call: 0.003 if (side, pair) == ("head", 0) else 0.002)
    row = machine.compare(["one"], unreached=["one"])["one"]
    assert (row.verdict, row.pairs, row.change) == ("same", 3, pytest.approx(0))


@pytest.mark.parametrize("changed", [NAMES[:1], NAMES[:12], NAMES])
def test_an_untraced_change_is_found_however_many_rows_it_moves(changed):
    rows = Simulation(noisy(dict.fromkeys(changed, 1.1), 0.01)).compare(NAMES, unreached=NAMES)
    assert {name: row.verdict for name, row in rows.items()} == {n: "slower" if n in changed else "same" for n in NAMES}


def test_noisy_untouched_rows_are_not_left_unsure():
    rows = Simulation(noisy({}, 0.05)).compare(NAMES, unreached=NAMES)
    assert {row.verdict for row in rows.values()} == {"same"}


def test_three_percent_is_found_with_more_pairs():
    changed = NAMES[:6]
    machine = Simulation(noisy(dict.fromkeys(changed, 1.03), 0.015))
    rows = machine.compare(NAMES, unreached=NAMES[6:], policy=Policy(threshold=0.02))
    assert [name for name, row in rows.items() if row.verdict == "slower"] == changed


def test_all_rows_of_all_shards_together_have_one_error_rate():
    family = Family(reached=12, unreached=123, shards=3)
    reached, others = (1 / family.sharers(reached=each, followed_up=4) for each in (True, False))
    assert 12 * reached + 3 * 4 * others == pytest.approx(1)
    assert 12 * reached == pytest.approx(0.9)
