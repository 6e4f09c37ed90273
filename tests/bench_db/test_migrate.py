"""The store that the release wrote, in format v0001, on its way to today's."""

import shutil
import subprocess
import sys
from contextlib import closing

import pytest
from sqlalchemy import Pool, event, insert, inspect, select, text

from bench_core.analysis.editing import Editor
from bench_core.records import Reading, Result
from bench_core.store import record_key
from bench_db import Database, SqlStore, UnavailableError, copy_store, migrate, schema
from tests.released.compatible import DATA, losses, pinned
from tests.released.test_stored_data import contents
from tests.stored import DATABASES, PROJECT, empty_database, make_run

OLD_TABLES = [table for table in schema.metadata.sorted_tables if table not in schema.ADDED_IN]
MEASURED = make_run(99, results=[Result(name="a", mean=1, metrics={"score": Reading(unit="points", value=-1)})])


@pytest.fixture(params=DATABASES)
def url(request, tmp_path):
    file = str(shutil.copy(DATA / "store.db", tmp_path))
    if request.param == "sqlite":
        return file
    url = empty_database("postgres", tmp_path)
    with closing(Database(file, upgrade=False)) as old, closing(Database(url)) as new, new.writing() as writer:
        writer.execute(text(f"DROP TABLE {migrate.VERSION_TABLE}, {', '.join(schema.metadata.tables)}"))
        migrate.upgrade(writer, "v0001")
        with old.reading() as reader:
            for table in OLD_TABLES:
                writer.execute(insert(table), [row._asdict() for row in reader.execute(select(table))])
                if "id" in table.c:
                    writer.execute(text(f"SELECT setval('{table.name}_id_seq', max(id)) FROM {table.name}"))
    return url


def state(url):
    """The version, the tables, and every row of those that the release had."""
    with closing(Database(url, upgrade=False)) as database, database.reading() as connection:
        rows = [connection.execute(select(table).order_by(*table.primary_key)).all() for table in OLD_TABLES]
        return migrate.known_version(connection, url), set(inspect(connection).get_table_names()), rows


def is_whole(database):
    return losses(pinned("records.json"), contents(SqlStore(database))) == []


def test_an_upgrade_keeps_every_row_and_then_takes_metrics(url):
    version, _, rows = state(url)
    assert version == "v0001"
    with closing(Database(url)) as database:
        assert state(url) == (migrate.VERSIONS[-1], {migrate.VERSION_TABLE, *schema.metadata.tables}, rows)
        assert is_whole(database)
        store = SqlStore(database)
        [receipt] = store.add([MEASURED])
        assert [line[1] for line in store.values([1, receipt.id], metrics=True).values()] == [-1]


OPENER = """
import os, sys
from sqlalchemy import Engine, event
from bench_db import Database

@event.listens_for(Engine, "before_cursor_execute")
def die(connection, cursor, statement, *rest):
    if sys.argv[2] == "die" and statement.startswith("UPDATE bench_version"):
        os._exit(9)

print(flush=True)
sys.stdin.read()
Database(sys.argv[1]).close()
"""


def open_at_once(url, *fates):
    commands = [[sys.executable, "-c", OPENER, url, fate] for fate in fates]
    openers = [subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) for command in commands]
    for opener in openers:
        with opener.stdout:
            opener.stdout.readline()
    for opener in openers:
        opener.stdin.close()
    return [opener.wait(120) for opener in openers]


def test_an_upgrade_that_is_killed_changes_nothing_and_two_at_once_both_succeed(url):
    before = state(url)
    assert open_at_once(url, "die") == [9]
    assert state(url) == before
    assert open_at_once(url, "live", "live") == [0, 0]
    assert state(url)[::2] == (migrate.VERSIONS[-1], before[2])


def test_an_upgrade_that_fails_half_way_changes_nothing(url):
    with closing(Database(url, upgrade=False)) as database, database.reading() as connection:
        connection.execute(text("CREATE TABLE run_readings (theirs integer)"))
    before = state(url)
    with pytest.raises(UnavailableError, match=r"run_readings.* already exists"):
        Database(url)
    assert state(url) == before


@pytest.fixture
def read_only(url):
    """Opens the store so. A file's mode would not stop root."""

    def forbid(connection, _record):
        connection.execute("PRAGMA query_only = ON")

    if url.startswith("postgres"):
        return Database(f"{url}{'&' if '?' in url else '?'}options=-cdefault_transaction_read_only%3Don")
    event.listen(Pool, "connect", forbid)
    try:
        return Database(url)
    finally:
        event.remove(Pool, "connect", forbid)


def test_a_read_only_store_is_read_and_copied_as_it_is_until_another_upgrades_it(url, read_only, tmp_path):
    with closing(read_only), closing(Database(str(tmp_path / "copy.db"))) as copy:
        store = SqlStore(read_only)
        assert is_whole(read_only)
        assert store.series(PROJECT, metrics=True) == store.history(PROJECT, "a", "points", metric="score") == []
        assert store.values([1], metrics=True) == store.ratios([1]) == {}
        assert (store.edits(PROJECT), store.policy(PROJECT), store.is_deleted("run", 1)) == ([], None, False)
        assert store.contents(PROJECT)[0].key == record_key(store.run(1))
        with pytest.raises(UnavailableError, match="needs an upgrade to store format"):
            store.add([MEASURED])
        copy_store(read_only, copy)
        assert is_whole(copy)
        assert state(url)[0] == "v0001"

        with closing(Database(url)) as writer:
            SqlStore(writer).add([MEASURED])
        assert [series.metric for series in store.series(PROJECT, metrics=True)] == ["score"]


def test_a_store_with_metrics_but_no_edits_is_read_as_it_is_and_upgraded_by_its_first_edit(tmp_path):
    file = str(tmp_path / "v0002.db")
    with closing(Database(file)) as database:
        SqlStore(database).add([MEASURED])
        with database.writing() as writer:
            for table in (table for table, version in schema.ADDED_IN.items() if version > "v0002"):
                table.drop(writer)
            writer.execute(text("DROP INDEX unmeasured_results"))
            writer.execute(text(f"UPDATE {migrate.VERSION_TABLE} SET version_num = 'v0002'"))
    with closing(Database(file, upgrade=False)) as database, closing(Database(str(tmp_path / "copy.db"))) as copy:
        store = SqlStore(database)
        assert [line[0] for line in store.values([1], metrics=True).values()] == [-1]
        assert [item.whole_key for item in store.contents(PROJECT)] == [record_key(MEASURED, metrics=True)]
        assert copy_store(database, copy)["readings"] == 1
        assert state(file)[0] == "v0002"
        Editor(store, PROJECT).delete("run", 1)
        assert store.runs(PROJECT) == []


def test_a_store_in_a_read_only_folder_is_read_with_no_file_beside_it(tmp_path, monkeypatch):
    (folder := tmp_path / "odd #%41").mkdir()
    file = str(folder / "backup.db")
    with closing(Database(file)) as database:
        SqlStore(database).add([MEASURED])
    # A folder's mode would not stop root, and a read-only mount needs root.
    monkeypatch.setattr("os.access", lambda path, mode: False)
    with closing(Database(file)) as database:
        with database.snapshot() as connection:
            assert connection.scalar(select(schema.runs.c.id)) == 1
            assert [path.name for path in folder.iterdir()] == ["backup.db"]
        with pytest.raises(UnavailableError, match="readonly"):
            SqlStore(database).add([make_run()])


def test_a_run_that_the_release_stored_gains_metrics_and_a_server_can_tell(url):
    with closing(Database(url)) as database:
        store = SqlStore(database)
        run = store.run(1)
        before = store.revision(run.project, run.testbed, mainline=True)
        again = run.replace(results=[result.replace(metrics=MEASURED.results[0].metrics) for result in run.results])
        assert [(receipt.id, receipt.new) for receipt in store.add([again])] == [(1, False)]
        assert store.run(1) == again
        assert store.revision(run.project, run.testbed, mainline=True) > before
