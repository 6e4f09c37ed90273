import sqlite3
import subprocess
import sys
import threading
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import func, select, text

from bench_core.errors import BenchError
from bench_core.records import Reading, Result
from bench_db import Database, SqlStore, Tokens, copy_store, schema
from bench_db.migrate import VERSION_TABLE
from tests.stored import DATABASES, PROJECT, empty_database, make_comparison, make_row, make_run


@pytest.fixture(params=DATABASES)
def url(request, tmp_path):
    return empty_database(request.param, tmp_path)


@pytest.fixture
def database(url):
    with closing(Database(url)) as opened:
        yield opened


def row_counts(database):
    with database.reading() as connection:
        tables = schema.metadata.sorted_tables
        return {table.name: connection.scalar(select(func.count()).select_from(table)) for table in tables}


def test_the_migrations_build_the_schema_that_the_queries_use(database):
    with database.reading() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        assert compare_metadata(context, schema.metadata) == []


def test_a_batch_that_fails_half_way_leaves_nothing(database):
    def records():
        yield from (make_run(1, pr=3), make_comparison())
        raise BenchError("the third is bad")

    with pytest.raises(BenchError, match="third"):
        SqlStore(database).add(records())
    assert set(row_counts(database).values()) == {0}


def test_a_store_from_a_newer_version_is_refused_even_by_one_who_has_it_open(url, database):
    with database.writing() as connection:
        connection.execute(text(f"UPDATE {VERSION_TABLE} SET version_num = 'v9999'"))
    with pytest.raises(BenchError, match=r"newer rlcore-bench \(store format v9999"):
        Database(url)
    with pytest.raises(BenchError, match="newer rlcore-bench"):
        SqlStore(database).add([make_run()])
    assert set(row_counts(database).values()) == {0}


@pytest.mark.parametrize(
    ("script", "message"),
    [
        (f"CREATE TABLE {VERSION_TABLE} AS SELECT 'v9999' AS version_num", "newer rlcore-bench"),
        ("CREATE TABLE recipes (name)", "another program's table 'recipes'"),
    ],
)
def test_a_file_that_is_refused_keeps_every_byte(tmp_path, script, message):
    path = tmp_path / "theirs.db"
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)
    before = path.read_bytes()
    with pytest.raises(BenchError, match=message):
        Database(str(path))
    assert path.read_bytes() == before
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("address", "message"),
    [
        ("mysql://user:secret@localhost/db", "cannot be kept in mysql"),
        ("http://localhost", "use --server"),
        ("postgresql://user:secret@localhost:port/db", "cannot be read"),
        ("postgresql://user:secret@/db?host={folder}", "cannot be used"),
        ("sqlite://results.db", "names no file"),
        ("{folder}", "cannot be used"),
        ("{folder}/notes.txt", "file is not a database"),
        ("{folder}/notes.txt/store.db", "cannot be made"),
    ],
)
def test_a_bad_address_is_explained_without_its_password(tmp_path, address, message):
    (tmp_path / "notes.txt").write_text("not a database at all\n" * 20)
    with pytest.raises(BenchError, match=message) as caught:
        Database(address.format(folder=tmp_path))
    assert "secret" not in str(caught.value)


WRITER = """
import sys
import threading
from bench_db import Database, SqlStore
from bench_core.records import Result, Run
print(flush=True)
sys.stdin.read()
store = SqlStore(Database(sys.argv[1]))
for n in range(10):
    names = [f"b{n}-{i}" for i in range(20)][:: int(sys.argv[3])]
    store.add([Run(commit=f"{sys.argv[2]}-{n}", results=[Result(name=name, mean=1.0) for name in names])])
"""


def test_processes_that_create_and_fill_a_store_at_once_lose_nothing(url):
    commands = [[sys.executable, "-c", WRITER, url, str(n), str((-1) ** n)] for n in range(3)]
    writers = [subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) for command in commands]
    for writer in writers:
        with writer.stdout:
            writer.stdout.readline()
    for writer in writers:
        writer.stdin.close()
    assert [writer.wait(120) for writer in writers] == [0, 0, 0]
    with closing(Database(url)) as database:
        counts = row_counts(database)
    assert (counts["runs"], counts["series"], counts["results"]) == (30, 200, 600)


def test_opening_waits_for_a_writer_before_it_changes_the_journal_mode(tmp_path):
    path = tmp_path / "store.db"
    Database(str(path)).close()
    with closing(sqlite3.connect(path, check_same_thread=False)) as writer:
        writer.executescript("PRAGMA journal_mode = DELETE; BEGIN IMMEDIATE")
        finish = threading.Timer(0.3, writer.commit)
        finish.start()
        with closing(Database(str(path))) as database, database.reading() as connection:
            assert connection.scalar(text("PRAGMA journal_mode")) == "wal"
        finish.join()


def test_a_copy_to_postgres_and_back_keeps_ids_records_and_tokens(tmp_path):
    measured = [Result(name="a", mean=1.0, metrics={"score": Reading(unit="points", value=-1.5)})]
    compared = make_comparison(pr=4, rows=[make_row(reached=True)])
    records = [make_run(1, {"a\\N\t": 1.0, "b": 2.0}), make_run(0, results=measured), compared]
    with (
        closing(Database(str(tmp_path / "first.db"))) as first,
        closing(Database(empty_database("postgres", tmp_path))) as postgres,
        closing(Database(str(tmp_path / "last.db"))) as last,
    ):
        SqlStore(first).add(records)
        _, secret = Tokens(first).create(PROJECT)
        assert copy_store(first, postgres) == row_counts(first) == row_counts(postgres)
        receipts = SqlStore(postgres).add([records[0], make_run(2, results=[measured[0].replace(name="c")])])
        assert [(receipt.id, receipt.new) for receipt in receipts] == [(1, False), (3, True)]

        copy_store(postgres, last)
        store = SqlStore(last)
        assert [store.run(1), store.run(2), store.comparison(1)] == records
        assert [run.id for run in store.runs(PROJECT)] == [2, 1, 3]
        assert [point.result.value for point in store.history(PROJECT, "a", "points", metric="score")] == [-1.5]
        assert store.comparisons(PROJECT)[0].reached == 1
        assert Tokens(last).check(secret).project == PROJECT
        with pytest.raises(BenchError, match="already holds data"):
            copy_store(first, last)


def test_a_copy_holds_one_moment_of_a_store_that_is_being_written_to(database, tmp_path):
    store = SqlStore(database)
    store.add([make_run(0)])
    before = row_counts(database)
    with closing(Database(str(tmp_path / "backup.db"))) as backup:
        copy_store(database, backup, lambda table, rows: store.add([make_run(1, {table: 1.0})]))
        assert row_counts(backup) == before != row_counts(database)


def test_a_token_works_until_it_is_revoked_and_is_never_stored(database):
    tokens = Tokens(database)
    token, secret = tokens.create(PROJECT, name="ci")
    assert tokens.check(secret) == token
    assert tokens.check(secret[:-1]) is None
    assert SqlStore(database).projects() == []
    with database.reading() as connection:
        assert secret.removeprefix("bench_") not in str(connection.execute(select(schema.tokens)).all())
    tokens.revoke(token.id)
    assert tokens.check(secret) is None
    assert tokens.issued(PROJECT)[0].revoked is not None
    with pytest.raises(BenchError, match="no token"):
        tokens.revoke(2**70)
