from contextlib import closing

import pytest
from pytest import approx

from bench_core.analysis.baselines import NoBaselineError, against_baseline, against_latest, between_runs
from bench_core.analysis.shifts import find_shifts
from bench_core.project.policy import Policy
from bench_core.records import Environment, Protocol, Result, Row, Side
from bench_db import Database, SqlStore
from tests.stored import PROJECT, make_comparison, make_row, make_run, sha

XEON, EPYC = Environment(cpu="Xeon"), Environment(cpu="EPYC")


@pytest.fixture
def store(tmp_path):
    with closing(Database(str(tmp_path / "store.db"))) as database:
        yield SqlStore(database)


def main(number, time, **fields):
    return make_run(number, {"t.py::a": time}, **fields)


def push(number, time, *, fork, **fields):
    ancestors = [sha(n) for n in reversed(range(fork + 1))]
    return main(number, time, **{"branch": "topic", "pr": 7, "base": sha(fork), "ancestors": ancestors} | fields)


def judged(store, *runs):
    return against_baseline(store, store.add(runs)[-1].id, Policy())


def test_each_push_is_compared_with_the_base_and_not_with_the_push_before(store):
    first = judged(store, main(0, 0.1), push(1, 0.15, fork=0))
    second = judged(store, push(2, 0.15, fork=0, base=None, ancestors=[sha(1), sha(0)]))
    for comparison in (first, second):
        assert (comparison.base.commit, comparison.pr) == (sha(0), 7)
        assert (comparison.rows[0].change, comparison.rows[0].verdict) == (approx(-1 / 3), "slower")


def test_a_later_speed_up_of_main_is_not_held_against_a_pull_request(store):
    comparison = judged(store, main(0, 0.1), main(1, 0.08), push(2, 0.1, fork=0))
    assert (comparison.base.commit, comparison.rows[0].change) == (sha(0), 0)


def test_an_unmeasured_base_gives_way_to_its_nearest_measured_ancestor_and_says_so(store):
    comparison = judged(store, main(0, 0.3), main(1, 0.1), main(4, 0.2), push(5, 0.1, fork=3))
    assert comparison.base.commit == sha(1)
    assert "nearest measured ancestor" in comparison.notes[0]


@pytest.mark.parametrize("other", [{"testbed": "gpu"}, {"project": "other"}, {"pr": 3}, {"branch": "fork:main"}])
def test_other_testbeds_projects_and_pull_requests_are_no_baseline(store, other):
    with pytest.raises(NoBaselineError, match="there is no baseline"):
        judged(store, main(0, 0.1, **other), push(1, 0.1, fork=0))


def test_a_like_machine_is_preferred_to_a_nearer_commit(store):
    runs = (
        main(0, 0.1, environment=XEON),
        main(1, 0.2, environment=EPYC),
        push(2, 0.1, fork=1, environment=XEON),
    )
    assert judged(store, *runs).base.commit == sha(0)


def test_uncommitted_changes_are_compared_with_their_own_commit(store):
    comparison = judged(store, main(0, 0.3), main(1, 0.1), main(1, 0.5, dirty=True), main(1, 0.2, dirty=True))
    assert (comparison.base.commit, comparison.rows[0].change) == (sha(1), approx(-0.5))


def test_enough_history_turns_a_small_change_into_a_verdict(store):
    store.add([main(number, 0.1 + number % 3 / 2000) for number in range(10)])
    early, late = judged(store, push(20, 0.11, fork=3)), judged(store, push(21, 0.11, fork=9))
    assert (early.method, early.rows[0].verdict) == ("files", "unsure")
    assert (late.method, late.rows[0].verdict) == ("history", "slower")


def test_history_comes_only_from_like_machines(store):
    runs = [main(n, 0.2 if n % 2 else 0.1, environment=EPYC if n % 2 else XEON) for n in range(13)]
    assert judged(store, *runs, push(20, 0.11, fork=12, environment=XEON)).rows[0].verdict == "slower"


def test_history_and_the_latest_run_are_found_behind_many_runs_of_another_machine(store):
    store.add([main(n, 0.1, environment=XEON if n < 8 or n == 50 else EPYC) for n in range(53)])
    assert judged(store, push(60, 0.11, fork=50, environment=XEON)).method == "history"
    paired = make_comparison(rows=[make_row("t.py::a")], head=Side(environment=XEON))
    assert against_latest(store, paired, Policy()).base.commit == sha(50)


def test_the_same_samples_everywhere_are_no_change(store):
    results = [Result(name="a", samples=(2.0, 1.0), mean=1.5, median=1.5, min=1, max=2, stddev=0.707, rounds=2)]
    runs = [*(make_run(n, results=results) for n in range(10)), push(20, 1, fork=9, results=results)]
    (row,) = judged(store, *runs).rows
    assert (row.change, row.verdict) == (0, "unsure")


def test_any_two_runs_can_be_compared(store):
    first, _, last = store.add([main(0, 0.1), main(1, 0.2), main(2, 0.4)])
    assert between_runs(store, last.id, first.id, Policy()).rows[0].change == approx(3)


def test_a_paired_head_is_compared_with_the_latest_run_over_its_own_rows(store):
    blocks = Protocol(timing="blocks")
    comparison = make_comparison(
        head=Side(commit=sha("head"), protocol=blocks),
        rows=[
            make_row("a"),
            Row(name="b", verdict="failed", notes=["Failed on head: KeyError", "Skipped on base."]),
            Row(name="c", base=1, verdict="removed"),
        ],
    )
    with pytest.raises(NoBaselineError):
        against_latest(store, comparison, Policy())
    store.add([make_run(n, dict.fromkeys("abcd", time), protocol=blocks) for n, time in enumerate((1e-3, 5e-4))])
    latest = against_latest(store, comparison, Policy())
    assert (latest.base.commit, latest.head, latest.rows[0].change) == (sha(1), comparison.head, approx(-0.5))
    assert {row.name: row.verdict for row in latest.rows} == {"a": "slower", "b": "failed", "c": "removed"}
    assert latest.rows[1].notes == ("Failed on head: KeyError",)


def test_shifts_are_grouped_by_commit_and_name_a_change_of_machine(store):
    def times(n):
        return {"a": 1.0 if n < 8 else 2.0, "b": 1.0 if n < 8 else 0.8, "c": 1.0 if n < 16 else 1.5, "d": 1.0}

    store.add([make_run(n, times(n), environment=XEON if n < 16 else EPYC) for n in range(24) if n != 7])
    store.add([make_run(23, {"d": 9.0}, pr=pr) for pr in range(1, 5)])
    store.add([make_run(23, {"d": 9.0 + n}, dirty=True) for n in range(4)])
    machine, code = find_shifts(store, PROJECT, Policy(mute=("b",)))
    assert (code.previous.commit, code.run.commit, code.differences) == (sha(6), sha(8), ())
    assert [(s.name, s.before, s.after, s.change, s.verdict, s.muted) for s in code.shifts] == [
        ("a", approx(1), approx(0.5), approx(-0.5), "slower", False),
        ("b", approx(1), approx(1.25), approx(0.25), "faster", True),
    ]
    assert ([shift.name for shift in machine.shifts], machine.differences) == (["c"], ("CPU Xeon → EPYC",))


def test_a_gap_in_one_series_does_not_widen_its_neighbours_range(store):
    times = [dict.fromkeys("a" if n in (6, 7) else "ab", 1.0 if n < 8 else 2.0) for n in range(16)]
    store.add([make_run(number, each) for number, each in enumerate(times)])
    found = [(g.previous.commit, g.run.commit, g.shifts[0].name) for g in find_shifts(store, PROJECT, Policy())]
    assert found == [(sha(7), sha(8), "a"), (sha(5), sha(8), "b")]
