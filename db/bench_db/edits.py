"""Storing edits, and what follows from them for the listings."""

from sqlalchemy import Connection, delete, insert, or_, select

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
    digests = [bytes.fromhex(key) for key in deleted_keys(edits)]
    twins = select(schema.run_keys.c.run_id).where(schema.run_keys.c.digest.in_(digests))
    for table, hidden in schema.HIDDEN.items():
        own = select(table.c.id).filter_by(project_id=project_id)
        named = or_(table.c.digest.in_(digests), table.c.id.in_(twins if table is schema.runs else []))
        connection.execute(delete(hidden.table).where(hidden.in_(own)))
        connection.execute(insert(hidden.table).from_select([hidden], own.where(named)))
