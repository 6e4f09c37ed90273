"""A project's table of contents: all that is stored, by key."""

from collections.abc import Callable

from sqlalchemy import false, select

from bench_core.records import Run
from bench_core.store import Item, record_key
from bench_db import schema
from bench_db.database import Database
from bench_db.queries import in_project, is_shown


def read_contents(database: Database, project: str, load: Callable[[int], Run]) -> list[Item]:
    items, editable = [], database.has(schema.edits)
    for kind, table in (("run", schema.runs), ("comparison", schema.comparisons)):
        hidden = ~is_shown(table) if editable else false()
        query = select(table.c.id, table.c.digest, table.c.time, hidden.label("hidden"))
        with database.reading() as connection:
            rows = connection.execute(query.where(in_project(table, project)).order_by(table.c.id)).mappings().all()
        keys = _keys_with_readings(database, project, load) if table is schema.runs else {}
        for row in rows:
            key, whole = keys.get(row["id"], (row["digest"].hex(),) * 2)
            items.append(Item.model_validate({**row, "kind": kind, "key": key, "whole_key": whole}))
    return items


def _keys_with_readings(database: Database, project: str, load: Callable[[int], Run]) -> dict[int, tuple[str, str]]:
    """The two keys of each run that has readings. One that was stored in an older format has to be loaded for them."""
    own = select(schema.runs.c.id).where(in_project(schema.runs, project))
    has_readings, has_keys = database.has(schema.run_readings), database.has(schema.run_keys)
    with database.reading() as connection:
        measured = connection.scalars(own.join(schema.run_readings)).all() if has_readings else ()
        noted = connection.execute(select(schema.run_keys).where(schema.run_keys.c.run_id.in_(own))) if has_keys else ()
        keys = {row.run_id: (row.digest.hex(), row.whole.hex()) for row in noted}
    for run_id in set(measured) - set(keys):
        run = load(run_id)
        keys[run_id] = record_key(run), record_key(run, metrics=True)
    return keys
