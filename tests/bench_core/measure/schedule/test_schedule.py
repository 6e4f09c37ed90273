"""The whole schedule, from blocks to verdicts, on simulated processes and a fake clock."""

import pytest

from bench_core.measure.harness.protocol import Target
from bench_core.measure.schedule.evidence import Evidence
from tests.bench_core.measure.schedule.simulated import Simulation


def test_sides_alternate_short_equal_blocks_and_go_first_equally_often():
    machine = Simulation(lambda name, side, pair, call: 1e-5 if side == "base" else 2e-5)
    samples = machine.one()
    firsts, seconds = machine.turns[0::2], machine.turns[1::2]
    assert all(one[0] != other[0] and one[1] == other[1] for one, other in zip(firsts, seconds, strict=True))
    assert abs(sum(1 if side == "base" else -1 for side, _ in firsts)) <= 1
    assert 0.001 < max(samples["head"].blocks.seconds) < 0.005


def test_slow_first_calls_neither_count_nor_shrink_the_blocks():
    blocks = Simulation(lambda name, side, pair, call: 0.5 if call <= 2 else 1e-5).one()["head"].blocks
    assert blocks.calls >= 100
    assert blocks.per_call == pytest.approx([1e-5] * len(blocks.seconds))


def test_a_requested_warm_up_is_not_timed():
    machine = Simulation(lambda name, side, pair, call: 0.004 if call <= 50 else 0.002, Target(warmup=50))
    assert set(machine.one()["head"].blocks.per_call) == {0.002}


def test_a_long_set_up_counts_against_pedantic_rounds():
    machine = Simulation(lambda *_: 174e-6, Target(rounds=1000), set_up=0.13)
    sample = machine.one()["head"]
    assert (sample.cut, len(sample.sizes)) == (True, 9)  # The fewest in which a trend could show.


@pytest.mark.parametrize("seconds", [2e-5, 7e-4, 0.003, 0.1, 0.13, 0.19])
def test_a_cost_on_every_20th_call_is_counted_but_a_one_off_is_not(seconds):
    def cost(name, side, pair, call):
        periodic = name == "periodic" and call % 20 == 0
        once = name == "once" and call == int(0.03 / seconds) + 10
        return seconds + (2 * seconds * periodic + max(0.05, 2 * seconds) * once) * (side == "head")

    rows = Simulation(cost).compare(["periodic", "once"])
    assert (rows["periodic"].verdict, rows["periodic"].change) == ("slower", pytest.approx(1 / 1.1 - 1))
    assert (rows["once"].verdict, rows["once"].change) == ("same", pytest.approx(0, abs=1e-9))


@pytest.mark.parametrize(
    ("seconds", "spike", "calls"),
    [(0.13, 5, [40, 20, 20]), (0.13, 60, [40, 20, 20]), (0.13, 0, [20, 3, 3]), (0.3, 5, [9, 3, 3]), (9, 5, [2, 2, 2])],
)
def test_slow_calls_get_no_more_cycles_than_they_need(seconds, spike, calls):
    machine, known = Simulation(lambda name, side, pair, call: seconds * (1 + spike * (call % 20 == 0))), Evidence()
    for _ in calls:
        known.record(machine.one(plan=known.plan))
    assert [len(samples["head"].blocks.seconds) for samples in known.samples] == calls


def test_calls_that_are_often_very_slow_are_not_run_for_a_whole_cycle():
    machine = Simulation(lambda name, side, pair, call: 10 if call % 2 else 0.01)
    assert len(machine.one()["head"].blocks.seconds) == 4


def test_a_long_max_time_is_honoured_without_running_on():
    machine = Simulation(lambda *_: 1e-3, Target(max_time=40))
    assert sum(machine.one()["head"].blocks.seconds) == pytest.approx(4, abs=0.03)


def suite(name, side, pair, call):
    factor = {"slower": 1.25, "noisy": (0.7, 1.4)[pair % 2], "unlucky": 1.5 if pair < 3 else 1}.get(name, 1)
    return 0.002 * (factor if side == "head" else 1)


NAMES = ["slower", "noisy", "unlucky", *(f"steady{index}" for index in range(5))]


def test_further_pairs_go_only_to_flagged_and_undecided_rows():
    rows = Simulation(suite).compare(NAMES)
    assert {name: (row.verdict, row.pairs) for name, row in rows.items() if name != "unlucky"} == {
        "slower": ("slower", 5),
        "noisy": ("unsure", 15),
        **{f"steady{index}": ("same", 3) for index in range(5)},
    }
    assert "quieter machine" in rows["noisy"].notes[0]
    assert rows["slower"].head / rows["slower"].base - 1 == pytest.approx(rows["slower"].change)


def test_a_flag_that_fresh_processes_do_not_repeat_is_never_reported():
    assert Simulation(suite).compare(NAMES)["unlucky"].verdict != "slower"


def test_a_row_that_looks_flagged_is_confirmed_whatever_the_budget():
    rows = Simulation(suite).compare(NAMES, budget=1)
    assert (rows["slower"].verdict, rows["slower"].pairs) == ("slower", 5)
    assert (rows["noisy"].verdict, rows["noisy"].pairs) == ("unsure", 3)
    assert "--budget" in rows["noisy"].notes[0]


def test_measuring_stops_within_the_budget():
    machine = Simulation(suite)
    assert 3 < machine.compare(["noisy"], budget=12)["noisy"].pairs < 15
    assert machine.now <= 12
