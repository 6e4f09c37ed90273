"""Histories whose runs are paired, as every view reads them."""

import math
from contextlib import closing
from datetime import timedelta

import pytest
from pytest import approx

from bench_core.analysis.baselines import against_baseline, against_latest, between_runs
from bench_core.analysis.health import needs, read_health
from bench_core.analysis.history import read_histories
from bench_core.analysis.partners import choose_partners
from bench_core.analysis.series import read_lines
from bench_core.analysis.shifts import find_shifts
from bench_core.analysis.trends import read_trend
from bench_core.edits import Accept, Edit
from bench_core.project.policy import Policy
from bench_core.records import Environment, Ratio, Reading, Result, Side
from bench_db import Database, SqlStore
from tests.stored import PROJECT, START, make_comparison, make_row, make_run, sha

NAME = "t.py::a"


@pytest.fixture
def store(tmp_path):
    with closing(Database(str(tmp_path / "store.db"))) as database:
        yield SqlStore(database)


def ratio(slower):
    return Ratio() if slower == 1 else Ratio(log=-math.log(slower), error=0.005, flagged=abs(slower - 1) > 0.05)


def paired(number, seconds, slower=1, base=None, **fields):
    """Commit `number`, which lock step found to take `slower` times as long as `base` or its parent."""
    result = Result(name=NAME, median=seconds, mean=seconds, rounds=100, ratios=[ratio(slower)])
    usual = {"results": [result], "paired": [sha(number - 1 if base is None else base)]}
    return make_run(number, **usual | fields)


def ranges(store):
    number = {sha(n): n for n in range(100)}
    return [
        (number[group.previous.commit], number[group.run.commit], shift.paired, round(shift.change, 3))
        for group in reversed(find_shifts(store, PROJECT, Policy(), metrics=True))
        for shift in group.shifts
    ]


def test_a_slower_machine_is_no_shift_and_a_slower_commit_is_one_in_every_view(store):
    machines = [1] * 6 + [2] * 8
    store.add(
        [paired(n, machine * (1.25 if n >= 9 else 1), 1.25 if n == 9 else 1) for n, machine in enumerate(machines)]
    )
    assert ranges(store) == [(8, 9, True, -0.2)]
    (history,) = read_histories(store, PROJECT, NAME, Policy())
    assert [point.level for point in history.points] == approx([0.5] * 9 + [0.4] * 5, rel=1e-5)
    assert [n for n, point in enumerate(history.points) if point.shift] == [9]
    (track,) = read_trend(store, PROJECT, "cpu", Policy()).tracks
    assert (track.paired, track.noise, track.shift.change) == (True, 0, approx(-0.2))


def test_plain_runs_before_the_paired_ones_keep_their_shifts(store):
    store.add([make_run(n, {NAME: 1 if n < 5 else 2}) for n in range(10)])
    store.add([paired(n, 4, 1.25 if n == 12 else 1) for n in range(10, 16)])
    assert ranges(store) == [(4, 5, False, -0.5), (11, 12, True, -0.2)]


def test_a_plain_run_among_paired_ones_only_widens_the_range(store):
    store.add([paired(0, 1), paired(1, 1), make_run(2, {NAME: 9}), paired(3, 2, 2, base=1)])
    assert ranges(store) == [(1, 3, True, -0.5)]


def test_a_plain_rerun_and_reruns_on_other_processors_leave_the_chain_whole(store):
    for cpu, hours in (("Xeon", 1), ("Epyc", 2)):
        times = {n: START + timedelta(days=n, hours=hours) for n in range(hours + 3)}
        machine = Environment(cpu=cpu)
        store.add([paired(n, 1, 2 if n == 2 else 1, environment=machine, time=time) for n, time in times.items()])
    store.add([make_run(2, {NAME: 7}, time=START + timedelta(days=9))])
    assert ranges(store) == [(1, 2, True, -0.5)]


@pytest.mark.parametrize(("cpu", "expected"), [("Xeon", [(5, 6, False, -0.5)]), ("Epyc", [])])
def test_an_upgrade_that_lock_step_cannot_see_is_reported_unless_the_machine_changed_too(store, cpu, expected):
    old, new = Environment(cpu="Xeon", packages={"numpy": "2.1"}), Environment(cpu=cpu, packages={"numpy": "2.2"})
    store.add([paired(n, 1 if n < 6 else 2, environment=old if n < 6 else new) for n in range(12)])
    assert ranges(store) == expected


def test_a_metric_for_which_more_is_better_is_chained_too(store):
    def run(n):
        frames = Reading(unit="fps", value=100 + 50 * (n % 2), higher_is_better=True, ratios=[ratio(1 + (n == 2))])
        return paired(n, 1, results=[Result(name=NAME, median=1, ratios=[Ratio()], metrics={"frames": frames})])

    store.add([run(n) for n in range(4)])
    ((shift,),) = (group.shifts for group in find_shifts(store, PROJECT, Policy(), metrics=True))
    assert (shift.metric, shift.verdict, shift.after / shift.before) == ("frames", "worse", approx(0.5))


@pytest.mark.parametrize(
    ("commit", "expected"),
    [
        (9, [(2, False), (1.03**7, True)]),
        (8, [(2, False), (1.03**7, True)]),
        (6, [(2, False), (1.03**4, True), (1.03**3, False)]),
        (4, [(2, True), (1.03**7, False)]),
        (2, [(2, False), (1.03**7, False)]),
    ],
)
def test_a_drift_is_accepted_as_far_as_the_accepted_commit_and_not_with_a_step_in_it(store, commit, expected):
    store.add([paired(n, 1, 2 if n == 4 else 1.03 if 2 <= n <= 9 else 1) for n in range(12)])
    store.add([Edit(project=PROJECT, time=START, reason="Checks its input", accept=Accept(commit=sha(commit)))])
    shifts = [shift for group in reversed(find_shifts(store, PROJECT, Policy())) for shift in group.shifts]
    assert [(1 / (1 + each.change), bool(each.accepted)) for each in shifts] == [
        (approx(slower, rel=1e-4), accepted) for slower, accepted in expected
    ]


@pytest.mark.parametrize("last", [5, 9])
def test_a_step_is_kept_when_the_run_that_it_was_paired_with_is_gone(store, last):
    store.add([paired(n, 2 if n >= 5 else 1, 2 if n == 5 else 1) for n in range(last + 1) if n != 4])
    assert ranges(store) == [(3, 5, True, -0.5)]
    (line,) = read_lines(store, PROJECT, store.series(PROJECT)[0], "cpu", Policy())
    assert [point.run.commit for point in line.restarts] == [sha(5)]


def test_filling_in_a_gap_narrows_its_shift(store):
    noisy = [Result(name=NAME, median=1, ratios=[Ratio(log=-0.1, error=0.025, flagged=True)])]
    store.add([paired(1, 1), paired(5, 1, base=1, results=noisy)])
    assert ranges(store) == [(1, 5, True, -0.095)]
    store.add([paired(n, 1) for n in (2, 3, 4)])
    assert ranges(store) == [(4, 5, True, -0.095)]


@pytest.mark.parametrize(
    ("ratios", "memory", "lead"),
    [
        ([Ratio()], 1e6, "same"),
        ([Ratio()], 3e6, "slower"),
        ([Ratio(log=-0.4, error=0.2)], 1e6, "unsure"),
        ([None], 1e6, "slower"),
    ],
)
def test_the_overview_speaks_of_what_the_chain_did_not_judge(store, ratios, memory, lead):
    def result(seconds, ratios, memory):
        metrics = {"peak-memory": Reading(unit="bytes", value=memory)}
        return Result(name=NAME, median=seconds, rounds=100, ratios=ratios, metrics=metrics)

    store.add([paired(n, 1, results=[result(1, [Ratio()], 1e6)]) for n in range(12)])
    store.add([paired(12, 1, results=[result(1.4, ratios, memory)])])
    trend = read_trend(store, PROJECT, "cpu", Policy())
    assert needs(read_health(store, PROJECT, "cpu", trend, Policy()), []).lead == lead


def test_with_no_history_a_push_of_several_commits_is_compared_whole():
    assert choose_partners([sha(3), sha(2), sha(1)], [], sha(1)).previous == [sha(1), sha(3)]


def test_two_runs_on_unlike_machines_are_compared_through_the_chain_in_either_order(store):
    runs = [paired(n, 3 - n, (1, 1.25, 2)[n], environment=Environment(cpu=f"cpu {n}")) for n in range(3)]
    first, _, last = (receipt.id for receipt in store.add(runs))
    cases = [
        (against_baseline(store, last, Policy()), "slower", 0.5),
        (between_runs(store, first, last, Policy()), "slower", 0.4),
        (between_runs(store, last, first, Policy()), "faster", 2.5),
    ]
    for comparison, verdict, speed in cases:
        (row,) = comparison.rows
        assert (comparison.method, row.verdict) == ("paired", verdict)
        assert (1 + row.change, row.head / row.base) == approx((speed, speed))


@pytest.mark.parametrize(
    ("own", "main", "verdict", "change"),
    [(0.0, 1, "same", 0), (-0.2, 1, "slower", -0.2), (0.0, 0.5, "slower", -0.5), (-0.2, 1.25, "same", 0)],
)
def test_against_main_now_adds_what_main_gained_whatever_its_machine(store, own, main, verdict, change):
    store.add([paired(0, 1), paired(1, 5, main, environment=Environment(cpu="Epyc"))])
    head = Side(commit=sha("head"), environment=Environment(cpu="Xeon"))
    comparison = make_comparison(head=head, rows=[make_row(NAME, own, "slower" if own else "same")])
    found = against_latest(store, comparison, Policy())
    assert (found.method, found.base.commit) == ("paired", sha(1))
    assert (found.rows[0].verdict, found.rows[0].change) == (verdict, approx(change, abs=1e-3))


def test_against_main_now_says_so_where_a_benchmark_has_no_chain(store):
    both = [Result(name=NAME, median=1, ratios=[Ratio()]), Result(name="t.py::b", median=0.001, rounds=50)]
    store.add([paired(0, 1), paired(1, 1, results=both)])
    found = against_latest(store, make_comparison(rows=[make_row(NAME), make_row("t.py::b")]), Policy())
    assert "That leaves out 1 benchmark, judged by the runs' own numbers instead." in found.notes


def test_each_push_is_paired_with_the_last_and_every_eighth_with_an_anchor_that_is_kept(store):
    anchors = {}
    for n in range(1, 90):
        ancestors = [sha(at) for at in reversed(range(n))]
        partners = choose_partners(ancestors, store.runs(PROJECT))
        assert partners.previous[0] == sha(n - 1)
        store.add([paired(n, 1, paired=[partners.previous[0], *partners.anchor[:1]])])
        anchors |= dict.fromkeys([n] * bool(partners.anchor), partners.anchor[:1])
    assert anchors == {n: [sha(1 if n <= 65 else 65)] for n in range(9, 90, 8)}


@pytest.mark.parametrize(("plain", "expected"), [(1, [1, 2, 9]), (2, [1, 3, 9]), (3, [4, 9])])
def test_a_few_plain_runs_are_passed_over_so_that_the_chain_goes_on(store, plain, expected):
    store.add([paired(1, 1), *(make_run(2 + n) for n in range(plain))])
    ancestors = [sha(at) for at in reversed(range(10))]
    assert choose_partners(ancestors, store.runs(PROJECT)).previous == [sha(n) for n in expected]
