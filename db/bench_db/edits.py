"""Storing edits, and what follows from them for the listings."""

from sqlalchemy import Connection, delete, insert, or_, select, update

from bench_core.edits import Edit, deleted_keys, in_order
from bench_db import schema


def read_edits(connection: Connection, project_id: int) -> list[Edit]:
    documents = connection.scalars(select(schema.edits.c.document).filter_by(project_id=project_id))
    return in_order(map(Edit.model_validate_json, documents))


def hide_deleted(connection: Connection, project_id: int) -> None:
    """Work out anew what is hidden. A deletion may arrive before its run, or after its undoing."""
    edits = read_edits(connection, project_id)
    if not any(edit.delete for edit in edits):
        return
    hidden_runs = select(schema.hidden_runs.c.run_id)
    hidden_before = set(connection.scalars(hidden_runs))
    digests = [bytes.fromhex(key) for key in deleted_keys(edits)]
    twins = select(schema.run_keys.c.run_id).where(schema.run_keys.c.digest.in_(digests))
    for table, hidden in schema.HIDDEN.items():
        own = select(table.c.id).filter_by(project_id=project_id)
        named = or_(table.c.digest.in_(digests), table.c.id.in_(twins if table is schema.runs else []))
        connection.execute(delete(hidden.table).where(hidden.in_(own)))
        connection.execute(insert(hidden.table).from_select([hidden], own.where(named)))
    if changed := hidden_before ^ set(connection.scalars(hidden_runs)):
        _reset_directions(connection, project_id, changed)


def _reset_directions(connection: Connection, project_id: int, run_ids: set[int]) -> None:
    """A series takes which way is better from the run stored last, which must not be a deleted one."""
    runs = schema.runs.c
    shown = select(runs.id).where(runs.project_id == project_id, runs.id.not_in(select(schema.hidden_runs.c.run_id)))
    newest_first = connection.scalars(shown.order_by(runs.id.desc())).all()
    for series, table in ((schema.series, schema.results), (schema.metric_series, schema.readings)):
        waiting = set(connection.scalars(select(table.c.series_id).where(table.c.run_id.in_(run_ids))))
        stored = select(table.c.series_id, table.c.higher_is_better, series.c.higher_is_better).join(series)
        for run_id in newest_first:
            if not waiting:
                break
            query = stored.where(table.c.run_id == run_id, table.c.series_id.between(min(waiting), max(waiting)))
            for series_id, direction, held in connection.execute(query).all():
                if series_id in waiting and direction != held:
                    connection.execute(update(series).filter_by(id=series_id).values(higher_is_better=direction))
                waiting.discard(series_id)
