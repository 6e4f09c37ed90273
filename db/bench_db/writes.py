"""Records into rows. Every function here runs inside `Database.writing`."""

import hashlib
import json
import zlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from operator import attrgetter
from typing import Any

from pydantic_core import to_json
from sqlalchemy import Connection, Table, delete, insert, select, update

from bench_core.edits import Edit
from bench_core.records import Comparison, Reading, Result, Run, Status, StoredPolicy
from bench_core.store import Kind, Receipt, Storable, record_key, require_whole
from bench_db import schema
from bench_db.database import insert_many
from bench_db.edits import hide_deleted
from bench_db.order import place_commit
from bench_db.packed import Packed, pack_ratios, pack_values
from bench_db.queries import latest_policy

_RESULT_FIELDS = ("higher_is_better", "status.value", "note", *schema.STATISTICS, "rounds")
_RESULT_EXTRAS = ("samples", "details", "metrics", "ratios")
_RESULT_COLUMNS = ("run_id", "series_id", "place", *(name.partition(".")[0] for name in _RESULT_FIELDS))


def add_records(connection: Connection, records: Iterable[tuple[Storable, datetime | None]]) -> list[Receipt]:
    receipts, changed = [], set()
    for record, stored in records:
        require_whole(record)
        if isinstance(record, Edit):
            receipt = _add_edit(connection, record)
        else:
            receipt = _add_measured(connection, record, record.time or stored or datetime.now(UTC))
        receipts.append(receipt)
        if receipt.new:
            changed.add(record.project)
    for project in changed:
        hide_deleted(connection, ensure_project(connection, project))
    return receipts


def _find(connection: Connection, table: Table, digest: bytes) -> int | None:
    found: int | None = connection.scalar(select(table.c.id).where(table.c.digest == digest))
    return found


def _add_edit(connection: Connection, edit: Edit) -> Receipt:
    digest = bytes.fromhex(edit.key)
    if found := _find(connection, schema.edits, digest):
        return Receipt(kind="edit", id=found, new=False)
    project_id, document = ensure_project(connection, edit.project), edit.model_dump_json(exclude_defaults=True)
    insert_one(connection, schema.revisions, project_id=project_id)
    edit_id = insert_one(connection, schema.edits, project_id=project_id, digest=digest, document=document)
    return Receipt(kind="edit", id=edit_id, new=True)


def _add_measured(connection: Connection, record: Run | Comparison, time: datetime) -> Receipt:
    kind: Kind = "run" if isinstance(record, Run) else "comparison"
    table = schema.runs if isinstance(record, Run) else schema.comparisons
    key = digest = bytes.fromhex(record_key(record))
    found = _find(connection, table, digest)
    if found and isinstance(record, Run) and not _amend(connection, found, record, key):
        digest = bytes.fromhex(record_key(record, metrics=True))
        found = _find(connection, table, digest)
    if found:
        return Receipt(kind=kind, id=found, new=False)
    project_id = ensure_project(connection, record.project)
    _note_testbed(connection, project_id, record.testbed)
    if record.pr is not None:
        _note_pull(connection, project_id, record.pr, time)
    shared = {"project_id": project_id, "digest": digest, "testbed": record.testbed, "time": time}
    if isinstance(record, Comparison):
        return Receipt(kind=kind, id=_add_comparison(connection, record, shared), new=True)
    run_id = _add_run(connection, record, shared)
    _note_keys(connection, run_id, record, key)
    return Receipt(kind=kind, id=run_id, new=True)


def ensure_project(connection: Connection, name: str) -> int:
    found = connection.scalar(select(schema.projects.c.id).where(schema.projects.c.name == name))
    return int(found or insert_one(connection, schema.projects, name=name))


def insert_one(connection: Connection, table: Table, /, **values: Any) -> int:
    """The new row's id. RETURNING would need SQLite 3.35, and RHEL 9 and Debian 11 have 3.34."""
    key = connection.execute(insert(table), values).inserted_primary_key
    assert key is not None
    return int(key.id)


def _amend(connection: Connection, run_id: int, run: Run, key: bytes) -> bool:
    """Give a stored run the readings of its twin. False if the two disagree on a value, and so are different runs."""
    if not any(result.metrics for result in run.results):
        return True
    extras = json.loads(
        zlib.decompress(connection.scalar(select(schema.run_extras.c.document).filter_by(run_id=run_id)) or b"")
    )
    results, changed = [], False
    for place, result in enumerate(run.results):
        extra = extras["results"].setdefault(str(place), {})
        stored = {name: Reading(**fields) for name, fields in extra.get("metrics", {}).items()}
        if any(name in stored and stored[name].value != each.value for name, each in result.metrics.items()):
            return False
        extra["metrics"] = stored | result.metrics
        changed |= extra["metrics"] != stored
        results.append(result.model_copy(update={"metrics": extra["metrics"]}))
    if changed:
        for table in (schema.readings, schema.run_readings, schema.reading_ratios, schema.run_keys):
            connection.execute(delete(table).filter_by(run_id=run_id))
        _note_keys(connection, run_id, run.model_copy(update={"results": tuple(results)}), key)
        _add_readings(connection, ensure_project(connection, run.project), run_id, results)
        document = zlib.compress(to_json(extras), 1)
        connection.execute(update(schema.run_extras).filter_by(run_id=run_id).values(document=document))
        connection.execute(insert(schema.amendments), {"run_id": run_id})
    return True


def _note_keys(connection: Connection, run_id: int, run: Run, key: bytes) -> None:
    if any(result.metrics for result in run.results):
        whole = bytes.fromhex(record_key(run, metrics=True))
        connection.execute(insert(schema.run_keys), {"run_id": run_id, "digest": key, "whole": whole})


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
    comparison_id = insert_one(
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
    if tally := _tally(comparison):
        connection.execute(
            insert(schema.comparison_tallies), {"comparison_id": comparison_id, "tally": json.dumps(tally)}
        )
    return comparison_id


def _tally(comparison: Comparison) -> dict[str, Any]:
    """The fields of its summary that are not about times, where it has any."""
    tally: dict[str, Any] = {}
    for row in comparison.rows:
        for name, change in (row.metrics | (row.trial.metrics if row.trial else {})).items():
            if change.verdict in ("worse", "better"):
                tally.setdefault(change.verdict.value, Counter())[name] += 1
    if any(row.reached is not None for row in comparison.rows):
        tally["reached"] = sum(row.reached is not False for row in comparison.rows)
    return tally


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
    wanted = {
        series_digest(each.name, each.unit): {
            "name": each.name,
            "unit": each.unit,
            "higher_is_better": each.higher_is_better,
        }
        for each in run.results
    }
    series_ids = _ensure_series(connection, schema.series, shared["project_id"], wanted)
    fields = attrgetter(*_RESULT_FIELDS)
    rows = [(run_id, series_ids[place], place, *fields(result)) for place, result in enumerate(run.results)]
    insert_many(connection, schema.results, _RESULT_COLUMNS, sorted(rows))

    measured = [place for place, result in enumerate(run.results) if result.status is Status.MEASURED]
    ids, numbers = [series_ids[place] for place in measured], [run.results[place].value for place in measured]
    _add_packed(connection, schema.run_values, run_id, pack_values(ids, numbers))
    _add_packed(connection, schema.run_ratios, run_id, pack_ratios(series_ids, (each.ratios for each in run.results)))
    _add_readings(connection, shared["project_id"], run_id, run.results)
    if run.paired:
        connection.execute(insert(schema.pairings), {"run_id": run_id, "commits": json.dumps(run.paired)})
    if run.policy and run.mainline and not run.dirty:
        _add_policy(connection, run.project, run_id, run.policy)

    extras = {
        "run": run.model_dump(mode="json", include={"time", "default_branch", "ancestors", "details", "policy"}),
        "results": {
            place: extra
            for place, result in enumerate(run.results)
            if (extra := {name: value for name in _RESULT_EXTRAS if (value := getattr(result, name))})
        },
    }
    document = zlib.compress(to_json(extras), 1)
    connection.execute(insert(schema.run_extras), {"run_id": run_id, "document": document})
    return run_id


def _add_policy(connection: Connection, project: str, run_id: int, policy: StoredPolicy) -> None:
    document = policy.model_dump_json()
    if document != connection.scalar(latest_policy(project)):
        insert_one(connection, schema.revisions, project_id=ensure_project(connection, project))
    connection.execute(insert(schema.policies), {"run_id": run_id, "document": document})


def _add_readings(connection: Connection, project_id: int, run_id: int, results: Sequence[Result]) -> None:
    wanted: dict[bytes, dict[str, Any]] = {}
    readings = []
    for result in results:
        for metric, reading in result.metrics.items() if result.status is Status.MEASURED else ():
            digest = series_digest(result.name, metric, reading.unit)
            # A benchmark with results in two units may give a metric twice.
            if digest not in wanted:
                meaning = {key: getattr(reading, key) for key in ("unit", "higher_is_better", "exact")}
                wanted[digest] = {"name": result.name, "metric": metric, **meaning}
                readings.append(reading)
    if readings:
        ids = _ensure_series(connection, schema.metric_series, project_id, wanted)
        rows = [
            (run_id, i, each.higher_is_better, each.value, each.note) for i, each in zip(ids, readings, strict=True)
        ]
        insert_many(connection, schema.readings, schema.readings.c.keys(), sorted(rows))
        _add_packed(connection, schema.run_readings, run_id, pack_values(ids, [each.value for each in readings]))
        _add_packed(connection, schema.reading_ratios, run_id, pack_ratios(ids, (each.ratios for each in readings)))


def _add_packed(connection: Connection, table: Table, run_id: int, packed: Packed | None) -> None:
    if packed:
        connection.execute(insert(table), {"run_id": run_id, **packed})


def series_digest(*key: str) -> bytes:
    """Of a name and a unit, or of a name, a metric and a unit."""
    return hashlib.sha256("\0".join(key).encode(errors="backslashreplace")).digest()


def _ensure_series(
    connection: Connection, table: Table, project_id: int, wanted: Mapping[bytes, Mapping[str, Any]]
) -> list[int]:
    """The id of each series, given by its digest and its columns. Its flags become those given."""
    flags = [name for name in ("higher_is_better", "exact") if name in table.c]
    query = select(table.c.digest, table.c.id, *(table.c[name] for name in flags)).filter_by(project_id=project_id)
    known = {row.digest: row for row in connection.execute(query)}
    new = []
    for digest, columns in wanted.items():
        if digest not in known:
            new.append((project_id, digest, *columns.values()))
        elif known[digest][2:] != tuple(columns[name] for name in flags):
            connection.execute(update(table).filter_by(id=known[digest].id).values(columns))
    if new:
        insert_many(connection, table, ("project_id", "digest", *next(iter(wanted.values()))), new)
        known = {row.digest: row for row in connection.execute(query)}
    return [known[digest].id for digest in wanted]
