"""Ratios, policies and edits, held against SQLite, PostgreSQL and a server."""

import random
from contextlib import closing
from datetime import timedelta

import numpy as np
import pytest

from bench_core import api
from bench_core.analysis.baselines import against_baseline
from bench_core.edits import Accept, Delete, Edit, Rename
from bench_core.project.policy import Policy
from bench_core.records import Ratio, Reading, Result, StoredPolicy
from bench_core.store import record_key
from bench_db import Database, SqlStore, copy_store
from tests.stored import PROJECT, START, make_comparison, make_row, make_run, sha

NONE = [np.nan] * 3


def edit(minute=0, project=PROJECT, **action):
    return Edit(project=project, time=START + timedelta(minutes=minute), **action)


def renaming(old, new, minute=0, project=PROJECT):
    return edit(minute, project, rename=Rename(names={old: new}))


def deleting(record, minute=0):
    kind = type(record).__name__.lower()
    return edit(minute, record.project, delete=Delete(kind=kind, key=record_key(record)))


def by_name(arrays):
    return {series.name: numbers for series, numbers in arrays.items()}


def test_ratios_come_back_in_the_run_and_as_arrays(store, project, add, monkeypatch):
    monkeypatch.setattr(api, "MAX_VALUE_RUNS", 2)
    slower, far = Ratio(log=-0.1, error=0.01, flagged=True), Ratio(log=0.3, error=0.02)
    memory = Reading(unit="bytes", value=8, ratios=[far])
    results = [
        Result(name="still", median=1, ratios=[Ratio()]),
        Result(name="both", median=1, ratios=[slower, far], metrics={"peak-memory": memory}),
        Result(name="anchored", median=1, ratios=[None, far]),
        Result(name="plain", median=1),
    ]
    run = make_run(2, project=project, paired=[sha(1), sha(0)], results=results)
    ids = add(make_run(0), make_run(1), run)
    assert store.run(ids[2]) == run
    assert [each.paired for each in store.runs(project)] == [(), (), (sha(1), sha(0))]
    last = {"still": [[0, 0, 0], NONE], "both": [[-0.1, 0.01, 1], [0.3, 0.02, 0]], "anchored": [NONE, [0.3, 0.02, 0]]}
    wanted = {name: np.array([[NONE, NONE], [NONE, NONE], own]) for name, own in last.items()}
    np.testing.assert_equal(by_name(store.ratios(ids)), wanted)
    np.testing.assert_equal(by_name(store.ratios(ids, name="both")), {"both": wanted["both"]})
    [(series, ratios)] = store.ratios(ids, metrics=True).items()
    np.testing.assert_equal((series.metric, ratios[2]), ("peak-memory", np.array([[0.3, 0.02, 0], NONE])))
    assert store.ratios(ids[:2]) == store.ratios([]) == store.ratios(ids, name="plain") == {}


def test_the_policy_is_that_of_the_newest_clean_commit_of_the_default_branch(store, project, add):
    def policy(percent):
        return StoredPolicy(threshold=percent / 100, thresholds={"z*": 0.5, "*": 0.1}, mute=["noisy"])

    add(make_run(0))
    assert store.policy(project) is None
    assert not store.add([make_run(0, project=project, policy=policy(1))])[0].new
    newest = make_run(5, project=project, policy=policy(5))
    others = [make_run(6, pr=1), make_run(7, branch="topic"), make_run(8, dirty=True), make_run(2)]
    add(newest, *(run.replace(policy=policy(2)) for run in others), make_run(9))
    assert store.policy(project) == policy(5)
    assert list(store.policy(project).thresholds) == ["z*", "*"]
    add(deleting(newest))
    assert store.policy(project) == policy(2)


def test_a_deleted_record_is_in_no_listing_until_that_is_undone(store, project, add):
    bad = make_run(1, {"t.py::a": 9, "junk": 1}, project=project)
    typo = make_run(2, project=project, testbed="cpuu")
    compared = make_comparison(project=project, pr=7)
    deletions = [deleting(record) for record in (bad, typo, compared)]
    add(deletions[0])  # Before its run.
    good, bad_id, _, compared_id = add(make_run(0), bad, typo, compared)
    add(*deletions)

    def listed():
        points = store.history(project, "t.py::a", "s", testbed="cpu")
        counts = len(store.runs(project)), len(store.comparisons(project)), len(store.series(project))
        return counts, [point.run.id for point in points], store.testbeds(project)

    assert listed() == ((1, 0, 1), [good], ["cpu"])
    assert store.runs(project, commits=[sha(1)]) == []
    assert (store.run(bad_id), store.comparison(compared_id)) == (bad, compared)
    assert [(item.key, item.hidden) for item in store.contents(project)][1:] == [
        (each.delete.key, True) for each in deletions
    ]
    add(*(edit(1, undo=each.key) for each in deletions))
    assert listed() == ((3, 1, 2), [good, bad_id], ["cpu", "cpuu"])


def test_a_deleted_run_does_not_say_which_way_is_better(store, project):
    def run(number, higher):
        rate = {"unit": "fps", "higher_is_better": higher}
        result = Result(name="a", median=1, metrics={"frames": Reading(value=1, **rate)}, **rate)
        return make_run(number, project=project, results=[result])

    def directions():
        return [
            series.higher_is_better for metrics in (False, True) for series in store.series(project, metrics=metrics)
        ]

    deletion = deleting(run(1, False))
    store.add([run(0, True), run(1, False), deletion])
    assert directions() == [True, True]
    store.add([edit(1, project, undo=deletion.key)])
    assert directions() == [False, False]


def test_an_edit_is_stored_once_and_reaches_only_its_own_project(open_for, store, project, add):
    run = make_run(project=f"{project}-other")
    other = open_for(run.project)
    other.add([run])
    late, early = edit(2, project, accept=Accept(commit="abcd"), reason="Why"), deleting(run).replace(project=project)
    assert [(r.kind, r.new) for r in store.add([late, early, late])] == [
        ("edit", True),
        ("edit", True),
        ("edit", False),
    ]
    assert store.edits(project) == [early, late]
    assert (len(other.runs(run.project)), other.edits(run.project)) == (1, [])
    getattr(other, "close", bool)()


def test_a_rename_joins_every_view_of_a_benchmark(store, project, add):
    def run(number, name, seconds):
        metrics = {"size": Reading(unit="bytes", value=number)} if name == "old" else {}
        result = Result(name=name, median=seconds, rounds=50, metrics=metrics, ratios=[Ratio(log=number)])
        return make_run(number, results=[result])

    ids = add(run(0, "old", 1), run(1, "old", 1), run(2, "new", 2))
    [compared] = add(make_comparison(rows=[make_row("old")]))
    rename = renaming("old", "new", project=project)
    add(rename)
    assert [point.result.median for point in store.history(project, "new", "s")] == [1, 1, 2]
    assert [point.run.id for point in store.history(project, "new", "s", last=1, before=ids[2])] == [ids[1]]
    assert [point.result.median for point in store.history(project, "new", "bytes", metric="size")] == [0, 1]
    assert store.history(project, "old", "s") == []
    assert [series.name for metrics in (False, True) for series in store.series(project, metrics=metrics)] == [
        "new"
    ] * 2
    np.testing.assert_equal(by_name(store.values(ids)), {"new": np.array([1, 1, 2])})
    np.testing.assert_equal(by_name(store.values(ids, metrics=True)), {"new": np.array([0, 1, np.nan])})
    assert by_name(store.ratios(ids, name="new"))["new"][:, 0, 0].tolist() == [0, 1, 2]
    assert store.result_table(project, ids)["name"].to_pylist() == ["new"] * 3
    assert [(row.name, row.base, row.head) for row in against_baseline(store, ids[2], Policy()).rows] == [
        ("new", 1, 0.5)
    ]
    assert [store.comparison(compared, original=o).rows[0].name for o in (False, True)] == ["new", "old"]
    assert store.run(ids[0], original=True).results[0].name == "old"
    add(edit(1, undo=rename.key))
    assert [series.name for series in store.series(project)] == ["new", "old"]


def test_a_record_without_a_time_keeps_the_one_it_had_in_another_store(store, project):
    store.restore([(make_run(project=project, time=None), START)])
    assert [run.time for run in store.runs(project)] == [item.time for item in store.contents(project)] == [START]


@pytest.fixture
def local(tmp_path):
    with closing(Database(str(tmp_path / "store.db"))) as database:
        yield SqlStore(database)


@pytest.mark.parametrize("seed", range(8))
def test_random_edits_in_any_order_give_what_editing_the_runs_by_hand_would(local, seed):
    rng = random.Random(seed)
    held = [
        {name: rng.choice([None, *range(1, 6)]) for name in rng.sample("abcde", rng.randint(1, 3))} for _ in range(9)
    ]
    runs = [
        make_run(n, results=[Result(name=k, median=v, status="measured" if v else "failed") for k, v in own.items()])
        for n, own in enumerate(held)
    ]
    pairs = [rng.sample("abcdef", 2) for _ in range(4)]
    renames = [renaming(old, new, minute) for minute, (old, new) in enumerate(pairs)]
    deletions = [deleting(run) for run in runs[3:6]]
    records = [*runs, *renames, *deletions, edit(9, undo=renames[1].key), edit(9, undo=deletions[1].key)]
    for record in rng.sample(records, len(records)):
        local.add([record])
        local.series(PROJECT)  # What it remembers must not outlast the next record.

    del pairs[1], held[5], held[3]
    for own in held:
        for old, new in pairs:
            if old in own and new not in own:
                own[new] = own.pop(old)
    ids, names = [run.id for run in local.runs(PROJECT)], sorted({name for own in held for name in own})
    assert [{result.name: result.median for result in local.run(number).results} for number in ids] == held
    assert [series.name for series in local.series(PROJECT)] == names
    assert sorted(series.name for series in local.series_after(PROJECT, 0, 99).values()) == names
    columns = {name: np.array([own.get(name) for own in held], float) for name in names}
    np.testing.assert_equal(by_name(local.values(ids)), {k: v for k, v in columns.items() if not np.isnan(v).all()})
    for name in "abcdef":
        assert [p.result.median for p in local.history(PROJECT, name, "s")] == [o[name] for o in held if name in o]
        assert len(local.find_series(PROJECT, name)) == (name in names)


def test_runs_that_differ_only_in_a_metric_are_deleted_together(local):
    twins = [make_run(results=[Result(name="a", mean=1, metrics={"m": Reading(unit="x", value=v)})]) for v in (1, 2)]
    local.add([*twins, deleting(twins[1])])
    assert [(item.whole_key, item.hidden) for item in local.contents(PROJECT)] == [
        (record_key(twin, metrics=True), True) for twin in twins
    ]


def test_an_edit_or_a_new_policy_on_any_testbed_raises_the_revision(local):
    pull = make_run(1, pr=7)
    local.add([make_run(0), pull])
    seen = [local.revision(PROJECT, "cpu", mainline=True)]
    on_gpu = [make_run(number, testbed="gpu", policy=StoredPolicy(threshold=0.1)) for number in (2, 3)]
    for record in (deleting(pull), *on_gpu):
        local.add([record])
        seen.append(local.revision(PROJECT, "cpu", mainline=True))
    assert seen[0] < seen[1] < seen[2] == seen[3]
    assert local.pulls(PROJECT) == []


def test_a_copy_keeps_the_edits_in_effect(local, tmp_path):
    local.add([make_run(0), make_run(1), deleting(make_run(1)), renaming("t.py::a", "b")])
    with closing(Database(str(tmp_path / "copy.db"))) as copy:
        copy_store(local.database, copy)
        assert [point.run.commit for point in SqlStore(copy).history(PROJECT, "b", "s")] == [sha(0)]
