"""DataFrames and Parquet files, from both databases and from a server."""

import csv
import io
import json
import math
import subprocess
import sys
from contextlib import closing

import pandas as pd
import pytest

from bench_core import NotFoundError, RemoteStore, comparisons_frame, every_result, results_frame
from bench_core.analysis import tables
from bench_core.edits import Delete, Edit, Rename
from bench_core.records import Ratio, Reading, Result, Trial
from bench_core.store import record_key
from bench_db import Database, SqlStore
from tests.cli import bench
from tests.explained import HUNGRY, SLOWER, UNTOUCHED, explained
from tests.pages import HOSTILE
from tests.server import live_server
from tests.stored import DATABASES, PROJECT, START, empty_database, make_comparison, make_row, make_run, sha

MEMORY = {"peak-memory": Reading(unit="bytes", value=8e6)}
BAD = make_run(3, {"new": 99.0})
TRIED = make_row("edited", trial=Trial(definition="base", base=10, head=5, change=-0.5, verdict="slower"))
RECORDS = [
    make_run(
        2,
        paired=[sha(1)],
        results=[
            Result(name="new", median=0.5, rounds=2**62 + 1, ratios=[Ratio(log=math.log(0.8), error=0.01)]),
            Result(name="new", unit="MB/s", mean=7.0, higher_is_better=True),
            Result(name=HOSTILE, status="failed", note="It broke.", median=1.0),
        ],
    ),
    make_run(0, results=[Result(name="zero", median=0.0), Result(name="old", median=0.25, metrics=MEMORY)]),
    make_run(1, {"old": 1.0, "new": 2.0}),
    BAD,
    make_run(4, {"old": 4.0}, pr=5, branch="topic", testbed="gpu"),
    make_run(project="another", commit=None, branch=None, commit_time=None),
    explained(time=START),
    make_comparison(rows=[TRIED]),
    Edit(project=PROJECT, time=START, rename=Rename(names={"old": "new"})),
    Edit(project=PROJECT, time=START, delete=Delete(kind="run", key=record_key(BAD))),
]


@pytest.fixture(scope="module", params=[*DATABASES, "server"])
def store(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("frames")
    if request.param == "server":
        with live_server(folder) as server, closing(RemoteStore(server.url, None)) as remote:
            server.store.add(RECORDS)
            yield remote
    else:
        with closing(Database(empty_database(request.param, folder))) as database:
            SqlStore(database).add(RECORDS)
            yield SqlStore(database)


@pytest.fixture
def db(tmp_path):
    with closing(Database(str(tmp_path / "store.db"))) as database:
        SqlStore(database).add(RECORDS)
        yield database


def cells(frame, *columns):
    return [
        tuple(None if pd.isna(cell) else cell for cell in row) for row in frame[list(columns)].astype(object).values
    ]


def test_results_come_in_commit_order_with_edits_in_effect(store):
    frame = results_frame(store, PROJECT)
    assert cells(frame, "commit", "name", "value", "ops", "peak-memory (bytes)", "pr", "mainline") == [
        (sha(0), "zero", 0.0, None, None, None, True),
        (sha(0), "new", 0.25, 4.0, 8e6, None, True),
        (sha(1), "old", 1.0, 1.0, None, None, True),
        (sha(1), "new", 2.0, 0.5, None, None, True),
        (sha(2), "new", 0.5, 2.0, None, None, True),
        (sha(2), "new", 7.0, None, None, None, True),
        (sha(2), HOSTILE, None, None, None, None, True),
        (sha(4), "new", 4.0, 0.25, None, 5, False),
    ]
    paired = frame.dropna(subset="paired_change")
    assert cells(paired, "unit", "paired_with", "paired_change") == [("s", sha(1), pytest.approx(-0.2))]
    assert list(frame["name"].cat.categories) == [HOSTILE, "new", "old", "zero"]


@pytest.mark.parametrize("at_once", [1, 100])
def test_every_cell_is_that_of_the_stored_record(store, monkeypatch, at_once):
    monkeypatch.setattr(tables, "_ROWS_AT_ONCE", at_once)
    of_run = ("project", "testbed", "commit", "dirty", "branch", "commit_time", "time", "source", "message")
    of_result = ("name", "unit", "higher_is_better", "status", "median", "mean", "max", "stddev", "rounds", "note")
    assert cells(results_frame(store), "run", *of_run, *of_result) == [
        (run.id, *(getattr(run, name) for name in of_run), *(getattr(result, name) for name in of_result))
        for project in store.projects()
        for run, result in every_result(store, project)
    ]


def test_comparison_rows_are_as_reports_show_them(store):
    frame = comparisons_frame(store).set_index("name")
    assert len(frame) == 11
    assert cells(frame.loc[[SLOWER, UNTOUCHED[0], "edited"]], "pr", "verdict", "change", "reached", "threshold") == [
        (7, "slower", -1 / 3, True, 0.05),
        (7, "same", 0.03, False, 0.05),
        (None, "slower", -0.5, None, 0.05),
    ]
    memory = [f"peak-memory (bytes) {part}" for part in ("base", "head", "verdict")]
    assert cells(frame.loc[[HUNGRY, "edited"]], *memory) == [(8e6, 12e6, "worse"), (None, None, None)]


@pytest.mark.parametrize(("read", "pr", "rows"), [(results_frame, 5, 1), (comparisons_frame, 7, 10)])
def test_filters_keep_the_columns_types_and_refuse_a_misspelt_name(store, read, pr, rows):
    some, none = read(store, PROJECT, pr=pr), read(store, PROJECT, pr=1)
    assert (len(some), len(none)) == (rows, 0)
    assert list(map(str, none.dtypes)) == list(map(str, some[none.columns].dtypes))
    assert set(read(store, testbed="cpu")["testbed"]) == {"cpu"}
    with pytest.raises(NotFoundError, match=r"no project 'acme'\. It has acme/widgets, another"):
        read(store, "acme")
    with pytest.raises(NotFoundError, match=r"no testbed 'tpu'\. It has cpu, gpu"):
        read(store, testbed="tpu")


def test_a_run_of_another_project_is_not_given(store):
    assert len(store.result_table(PROJECT, [run.id for run in store.runs("another")])) == 0


@pytest.mark.parametrize(("flags", "read"), [([], results_frame), (["--comparisons"], comparisons_frame)])
def test_a_parquet_file_holds_the_frame(db, tmp_path, flags, read):
    bench("export", "--format", "parquet", "--output", "all.parquet", *flags, "--db", db.place, cwd=tmp_path)
    saved, frame = pd.read_parquet(tmp_path / "all.parquet", dtype_backend="pyarrow"), read(SqlStore(db))
    assert list(saved) == list(frame) and cells(saved, *saved) == cells(frame, *frame)

    bench("export", "--format", "parquet", "--output", "none.parquet", *flags, "--db", "empty.db", cwd=tmp_path)
    assert pd.read_parquet(tmp_path / "none.parquet")["name"].empty


def test_comparison_rows_as_csv_and_json(db, tmp_path):
    printed = bench("export", "--comparisons", "--pr", 7, "--db", db.place, cwd=tmp_path).stdout
    bench("export", "--comparisons", "--format", "json", "--output", "rows.json", "--db", db.place, cwd=tmp_path)
    for rows in (csv.DictReader(io.StringIO(printed)), json.loads((tmp_path / "rows.json").read_text())[:10]):
        assert [row["name"] for row in rows if row["verdict"] == "slower"] == [SLOWER]


@pytest.mark.parametrize(
    ("options", "error"),
    [
        (["--format", "parquet"], "needs a file"),
        (["--output", "old.parquet"], "Give --format parquet"),
        (["--format", "parquet", "--output", "missing/a.parquet"], "cannot be written"),
        (["--format", "parquet", "--output", "old.parquet", "--project", "acme"], "no project"),
    ],
)
def test_a_refused_export_leaves_the_earlier_file(db, tmp_path, options, error):
    (tmp_path / "old.parquet").write_text("Earlier")
    assert error in bench("export", *options, "--db", db.place, cwd=tmp_path, expect=2).stderr
    assert (tmp_path / "old.parquet").read_text() == "Earlier" and not list(tmp_path.glob(".bench-*"))


def test_nothing_else_loads_pandas_or_arrow():
    modules = "bench_cli.main, bench_core.remote, bench_core.workflows.export, bench_dashboard.static_site"
    code = f"import sys, {modules}; assert not {{'pandas', 'pyarrow'}} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
