"""The Store protocol, held against SQLite, PostgreSQL and a server."""

import itertools
import math
from contextlib import closing
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from bench_core import api
from bench_core.records import Environment, Hotspot, MetricChange, Reading, Result, Side, Verdict
from bench_core.store import NotFoundError, Series, every_result
from bench_db import Database, SqlStore
from tests.stored import START, make_comparison, make_row, make_run, sha


def test_a_run_comes_back_exactly_as_it_was_stored(store, project):
    awkward = "t.py::x['; DROP TABLE runs; --\t\\N\n\0\ud800 é 😀]"
    run = make_run(
        3,
        project=project,
        time=None,
        commit_time=datetime(1, 1, 1, tzinfo=UTC),
        default_branch="trunk",
        environment=Environment(cpu="Zen", packages={"b": "1", "a": "2"}),
        details={"deep": [{"x": None, "big": 2**70}]},
        results=[
            Result(name="z", median=5e-324, mean=1.7e308, rounds=2**63 - 1, samples=(0.1, 0.2)),
            Result(name=awkward, status="failed", note="line\tone\\N\r\ntwo", details={"params": None}),
            Result(name="z", unit="bytes", higher_is_better=True, mean=0.1 + 0.2),
            Result(name="".join(chr(0x4E00 + i * 7919 % 20000) for i in range(4096)), median=-1.0),
        ],
    )
    [receipt] = store.add([run])
    assert store.run(receipt.id) == run


def test_a_comparison_comes_back_exactly_as_it_was_stored(store, project):
    spot = Hotspot(function="f", base=1.0, head=2.0)
    rows = [make_row("a", -0.5, "slower", hotspots=[spot]), make_row("b")]
    comparison = make_comparison(project=project, pr=7, rows=rows)
    [receipt] = store.add([comparison])
    assert store.comparison(receipt.id) == comparison
    [summary] = store.comparisons(project)
    assert (summary.pr, summary.head, summary.counts[Verdict.SLOWER]) == (7, sha("head"), 1)


def test_the_same_content_is_stored_once(store, project):
    run, comparison = make_run(5, project=project), make_comparison(project=project)
    first = store.add([run, comparison, run])
    assert [(r.kind, r.new) for r in first] == [("run", True), ("comparison", True), ("run", False)]
    from_a_shallow_clone = run.replace(ancestors=(), message=None)
    again = store.add([comparison, from_a_shallow_clone])
    assert [(r.id, r.new) for r in again] == [(first[1].id, False), (first[0].id, False)]
    assert store.add([run.replace(testbed="gpu")])[0].new


def test_runs_are_in_commit_order_whenever_they_were_measured(store, project, add):
    add(make_run(2), make_run(0, time=START + timedelta(days=99)), make_run(1))
    add(make_run(0, {"t.py::a": 2.0}, commit_time=None, time=START + timedelta(days=100)))
    assert [run.commit for run in store.runs(project)] == [sha(0), sha(0), sha(1), sha(2)]


@pytest.mark.parametrize("days", [(0, 0, 0, 0), (3, 2, 1, 0), (0, 9, 1, 1)], ids=["rebase", "back", "skew"])
def test_ancestry_beats_commit_times(tmp_path, days):
    with closing(Database(str(tmp_path / "order.db"))) as database:
        store = SqlStore(database)
        for order in itertools.permutations(range(4)):
            times = {n: START + timedelta(days=days[n]) for n in order}
            store.add([make_run(n, project=str(order), commit_time=times[n], time=START) for n in order])
            assert [run.commit for run in store.runs(str(order))] == [sha(n) for n in range(4)], order


def test_runs_are_filtered(store, project, add):
    main, dirty, gpu, pull, topic = add(
        make_run(0),
        make_run(1, dirty=True),
        make_run(2, testbed="gpu"),
        make_run(3, pr=7),
        make_run(4, branch="topic"),
    )

    def ids(**filters):
        return [run.id for run in store.runs(project, **filters)]

    assert ids(mainline=True) == [main, dirty, gpu]
    assert ids(mainline=True, dirty=False, testbed="cpu") == [main]
    assert ids(pr=7) == [pull]
    assert ids(commits=[sha(4), sha(0)[:7].upper()]) == [main, topic]
    assert ids(commits=[sha(n) for n in range(3, 300)], last=1) == [topic]
    assert ids(commits=[]) == ids(commits=[sha(0)[:3]]) == ids(commits=["%%%%"]) == ids(testbed="\0") == []
    assert ids(last=2) == [pull, topic]
    assert ids(before=pull, last=2) == [dirty, gpu]
    assert store.testbeds(project) == ["cpu", "gpu"]
    assert project in store.projects()


def test_comparisons_are_found_by_pull_request_and_commit(store, project, add):
    late, early, other = add(
        make_comparison(pr=7, time=START + timedelta(hours=2), head=Side(commit=sha(2))),
        make_comparison(pr=7, time=START, head=Side(commit=sha(1))),
        make_comparison(pr=8, testbed="gpu"),
    )
    assert [c.id for c in store.comparisons(project, pr=7)] == [early, late]
    assert [c.id for c in store.comparisons(project, commit=sha(1)[:8])] == [early]
    assert [c.id for c in store.comparisons(project, testbed="gpu")] == [other]
    assert [c.id for c in store.comparisons(project, before=other, last=1)] == [late]


def test_history_holds_only_the_default_branch(store, project, add):
    add(make_run(0, {"a": 1.0}), make_run(1, {"b": 5.0}), make_run(2, {"a": 2.0}, dirty=True))
    add(make_run(3, {"a": 9.0}, pr=1), make_run(4, results=[Result(name="a", status="failed")]))
    points = store.history(project, "a", "s")
    assert [(p.result.value, p.run.dirty) for p in points] == [(1.0, False), (2.0, True), (None, False)]
    assert store.history(project, "a", "s", before=points[2].run.id, last=1) == [points[1]]
    assert store.history(project, "a", "bytes") == []


def test_values_line_up_with_the_runs_asked_for(store, project, add):
    failed = [Result(name="a", status="failed", median=7.0), Result(name="c", status="skipped")]
    ids = add(make_run(0, {"a": 1.0, "b": 2.0}), make_run(1, {"b": 3.0}), make_run(2, results=failed))
    values = {series.name: line for series, line in store.values(ids[::-1]).items()}
    assert list(values) == ["a", "b"]
    np.testing.assert_array_equal(values["a"], [math.nan, math.nan, 1.0])
    np.testing.assert_array_equal(values["b"], [math.nan, 3.0, 2.0])
    assert store.values([]) == {}


def test_a_series_takes_the_direction_stored_last(store, project, add):
    for number, up in enumerate([False, True]):
        add(make_run(number, results=[Result(name="score", unit="points", higher_is_better=up, mean=1.0)]))
    assert store.series(project) == [Series(name="score", unit="points", higher_is_better=True)]


def test_listings_longer_than_a_page_are_whole(store, project, add, monkeypatch):
    monkeypatch.setattr(api, "MAX_PAGE", 2)
    monkeypatch.setattr(api, "MAX_VALUE_RUNS", 2)
    ids = add(*(make_run(n, {f"b{4 - n}": 1.0, "a": n + 1.0}) for n in range(5)))
    assert [run.id for run in store.runs(project)] == ids
    assert [run.id for run in store.runs(project, last=3)] == ids[2:]
    assert [series.name for series in store.series(project)] == ["a", "b0", "b1", "b2", "b3", "b4"]
    assert next(iter(store.values(ids).values())).tolist() == [1, 2, 3, 4, 5]
    assert [r.value for _, r in every_result(store, project) if r.name == "a"] == [1, 2, 3, 4, 5]


def test_what_is_not_there_is_named(store):
    for read in (store.run, store.comparison, lambda number: store.values([number])):
        with pytest.raises(NotFoundError, match=r"has no \w+ 999999"):
            read(999_999)


def with_metrics(number, **readings):
    return make_run(number, results=[Result(name="a", median=1.0 + number, metrics=readings)])


def test_other_metrics_are_series_of_their_own_that_only_those_who_ask_get(store, project, add, monkeypatch):
    monkeypatch.setattr(api, "MAX_PAGE", 1)
    first, score = Reading(unit="s", value=9.0, samples=(8.0, 10.0), note="cold"), Reading(unit="points", value=-150)
    runs = [
        with_metrics(0, score=score, first=first),
        with_metrics(1),
        with_metrics(2, score=score.replace(value=0, higher_is_better=True, exact=True)),
    ]
    ids = add(*runs)
    assert [store.run(number).results for number in ids] == [run.results for run in runs]

    own = Series(name="a", unit="s", higher_is_better=False)
    assert store.series(project) == [own]
    assert [point.result.value for point in store.history(project, "a", "s")] == [1, 2, 3]
    assert {series: line.tolist() for series, line in store.values(ids).items()} == {own: [1, 2, 3]}

    others = [
        own.replace(metric="first"),
        own.replace(metric="score", unit="points", higher_is_better=True, exact=True),
    ]
    assert store.series(project, metrics=True) == others
    [point] = store.history(project, "a", "s", metric="first")
    assert (point.run.id, point.result) == (ids[0], Result(name="a", median=9.0, note="cold"))
    assert [point.result.value for point in store.history(project, "a", "points", metric="score")] == [-150, 0]
    values = store.values(ids, metrics=True)
    assert list(values) == others
    np.testing.assert_array_equal(list(values.values()), [[9, math.nan, math.nan], [-150, math.nan, 0]])


def test_a_metric_that_two_units_of_a_benchmark_give_is_one_series(store, project, add):
    results = [
        Result(name="a", unit=u, mean=1, metrics={"m": Reading(unit="x", value=v)}) for u, v in [("s", 1), ("b", 2)]
    ]
    [number] = add(make_run(results=results))
    assert list(store.run(number).results) == results
    assert [point.result.value for point in store.history(project, "a", "x", metric="m")] == [1]


def test_a_summary_says_which_metrics_moved_and_how_many_rows_were_reached(store, project, add):
    worse, better, same = (MetricChange(unit="bytes", verdict=word) for word in ("worse", "better", "same"))
    rows = [
        make_row("a", reached=True, metrics={"peak-memory": worse, "frames": better}),
        make_row("b", reached=True, metrics={"peak-memory": worse, "frames": same}),
        make_row("c", reached=False),
    ]
    add(make_comparison(rows=rows, time=START), make_comparison())
    found = [(each.worse, each.better, each.reached) for each in store.comparisons(project)]
    assert found == [({"peak-memory": 2}, {"frames": 1}, 2), ({}, {}, None)]


def test_a_run_that_is_sent_again_with_more_metrics_gains_them_and_stays_one_run(store, project, add):
    one, two = Reading(unit="x", value=1), Reading(unit="x", value=2)
    exact = one.replace(exact=True)
    sent = [{}, {"m": one}, {"n": two}, {"m": exact}, {}, {"m": two}, {"m": two}]
    first, *others = (add(with_metrics(0, **readings))[0] for readings in sent)
    assert [number == first for number in others] == [True] * 4 + [False] * 2
    assert others[-1] == others[-2]
    assert store.run(first).results[0].metrics == {"m": exact, "n": two}
    assert [point.result.value for point in store.history(project, "a", "x", metric="m")] == [1, 2]
    assert [line[0] for line in store.values([first], metrics=True).values()] == [1, 2]
