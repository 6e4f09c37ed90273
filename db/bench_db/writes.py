"""Records into rows. Every function here runs inside `Database.writing`."""

import hashlib
import json
import zlib
from collections.abc import Sequence
from datetime import UTC, datetime
from operator import attrgetter
from typing import Any

import numpy as np
from pydantic_core import to_json
from sqlalchemy import Connection, Table, insert, select, update

from bench_core.records import Comparison, Result, Run, Status
from bench_core.store import Receipt, require_whole
from bench_db import schema
from bench_db.database import insert_many
from bench_db.order import place_commit

# What a clone adds to a result file depends on its depth, and must not make the same file a new run.
_FROM_THE_CLONE = {"ancestors", "message", "commit_time", "default_branch"}
_RESULT_FIELDS = ("higher_is_better", "status.value", "note", *schema.STATISTICS, "rounds")
_RESULT_COLUMNS = ("run_id", "series_id", "place", *(name.partition(".")[0] for name in _RESULT_FIELDS))


def add_record(connection: Connection, record: Run | Comparison) -> Receipt:
    require_whole(record)
    table = schema.runs if isinstance(record, Run) else schema.comparisons
    digest = _digest(record)
    found = connection.scalar(select(table.c.id).where(table.c.digest == digest))
    new = found is None
    if new:
        project_id, time = ensure_project(connection, record.project), record.time or datetime.now(UTC)
        _note_testbed(connection, project_id, record.testbed)
        if record.pr is not None:
            _note_pull(connection, project_id, record.pr, time)
        shared = {"project_id": project_id, "digest": digest, "testbed": record.testbed, "time": time}
        if isinstance(record, Run):
            found = _add_run(connection, record, shared)
        else:
            found = _add_comparison(connection, record, shared)
    return Receipt(kind="run" if isinstance(record, Run) else "comparison", id=found, new=new)


def ensure_project(connection: Connection, name: str) -> int:
    found = connection.scalar(select(schema.projects.c.id).where(schema.projects.c.name == name))
    return int(found or insert_one(connection, schema.projects, name=name))


def insert_one(connection: Connection, table: Table, /, **values: Any) -> int:
    """The new row's id. RETURNING would need SQLite 3.35, and RHEL 9 and Debian 11 have 3.34."""
    key = connection.execute(insert(table), values).inserted_primary_key
    assert key is not None
    return int(key.id)


def _digest(record: Run | Comparison) -> bytes:
    """Defaults are left out, so that a field added in a later release does not make old content new."""
    if isinstance(record, Comparison):
        content = record.model_dump_json(exclude_defaults=True, exclude={"counts", "reported"})
    else:
        content = f"{record.mainline}{record.model_dump_json(exclude_defaults=True, exclude=_FROM_THE_CLONE)}"
    return hashlib.sha256(content.encode()).digest()


def _note_testbed(connection: Connection, project_id: int, name: str) -> None:
    key = {"project_id": project_id, "name": name}
    if connection.execute(select(schema.testbeds).filter_by(**key)).first() is None:
        connection.execute(insert(schema.testbeds), key)


def _note_pull(connection: Connection, project_id: int, number: int, time: datetime) -> None:
    key = {"project_id": project_id, "number": number}
    updated = connection.scalar(select(schema.pulls.c.updated).filter_by(**key))
    if updated is None:
        connection.execute(insert(schema.pulls), {**key, "updated": time})
    elif updated < time:
        connection.execute(update(schema.pulls).filter_by(**key).values(updated=time))


def _add_comparison(connection: Connection, comparison: Comparison, shared: dict[str, Any]) -> int:
    return insert_one(
        connection,
        schema.comparisons,
        **shared,
        pr=comparison.pr,
        method=comparison.method.value,
        base=comparison.base.commit,
        head=comparison.head.commit,
        dirty=comparison.head.dirty,
        branch=comparison.head.branch,
        message=comparison.head.message,
        counts=json.dumps(comparison.reported),
        document=zlib.compress(comparison.model_dump_json().encode(), 3),
    )


def _add_run(connection: Connection, run: Run, shared: dict[str, Any]) -> int:
    described = ("dirty", "message", "commit_time", "branch", "pr", "base", "mainline", "source")
    run_id = insert_one(
        connection,
        schema.runs,
        **shared,
        **{name: getattr(run, name) for name in described},
        sha=run.commit,
        position=place_commit(connection, shared["project_id"], run, shared["time"]),
        benchmarks=len(run.results),
        protocol=run.protocol.model_dump_json(),
        environment=run.environment.model_dump_json(),
    )
    series_ids = _ensure_series(connection, shared["project_id"], run.results)
    fields = attrgetter(*_RESULT_FIELDS)
    rows = [(run_id, series_ids[place], place, *fields(result)) for place, result in enumerate(run.results)]
    insert_many(connection, schema.results, _RESULT_COLUMNS, sorted(rows))

    measured = [place for place, result in enumerate(run.results) if result.status is Status.MEASURED]
    ids = np.array([series_ids[place] for place in measured], "<i4").tobytes()
    numbers = np.array([run.results[place].value for place in measured], "<f8").tobytes()
    connection.execute(insert(schema.run_values), {"run_id": run_id, "series_ids": ids, "numbers": numbers})

    extras = {
        "run": run.model_dump(mode="json", include={"time", "default_branch", "ancestors", "details"}),
        "results": {
            place: {"samples": result.samples, "details": result.details}
            for place, result in enumerate(run.results)
            if result.samples or result.details
        },
    }
    document = zlib.compress(to_json(extras), 1)
    connection.execute(insert(schema.run_extras), {"run_id": run_id, "document": document})
    return run_id


def series_digest(name: str, unit: str) -> bytes:
    return hashlib.sha256(f"{name}\0{unit}".encode(errors="backslashreplace")).digest()


def _ensure_series(connection: Connection, project_id: int, results: Sequence[Result]) -> list[int]:
    """The id of each result's series."""
    table = schema.series
    query = select(table.c.digest, table.c.id, table.c.higher_is_better).filter_by(project_id=project_id)
    wanted = {series_digest(result.name, result.unit): result for result in results}
    known = {row.digest: row for row in connection.execute(query)}
    new = []
    for digest, result in wanted.items():
        if digest not in known:
            new.append((project_id, digest, result.name, result.unit, result.higher_is_better))
        elif known[digest].higher_is_better != result.higher_is_better:
            change = update(table).filter_by(id=known[digest].id)
            connection.execute(change.values(higher_is_better=result.higher_is_better))
    if new:
        insert_many(connection, table, ("project_id", "digest", "name", "unit", "higher_is_better"), new)
        known = {row.digest: row for row in connection.execute(query)}
    return [known[digest].id for digest in wanted]
