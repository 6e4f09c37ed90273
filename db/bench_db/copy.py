"""Moving a whole store, with its ids, so that links and tokens keep working."""

from collections.abc import Callable

from sqlalchemy import Connection, Table, func, insert, select

from bench_core.errors import BenchError
from bench_db import migrate, schema
from bench_db.database import Database, insert_many

# Their rows can be megabytes each.
_BULKY = ("run_extras", "run_values", "run_readings", "run_ratios", "reading_ratios", "comparisons", "edits")


def copy_store(
    source: Database, target: Database, progress: Callable[[str, int], None] = lambda table, rows: None
) -> dict[str, int]:
    """Copy one moment of `source` into the empty `target`, all or nothing. Returns the rows per table."""
    if source.place == target.place and source.is_sqlite:
        raise BenchError(f"{source.place} is both the source and the target")
    copied = {}
    with source.snapshot() as reader, target.writing() as writer:
        if writer.scalar(select(func.count()).select_from(schema.projects)):
            raise BenchError(f"{target.place} already holds data. Copy into a new, empty database")
        version = migrate.known_version(reader, source.place)
        for table in schema.metadata.sorted_tables:
            copied[table.name] = _copy_table(reader, writer, table, progress) if schema.exists(table, version) else 0
            if not target.is_sqlite and "id" in table.c:
                sequence = func.pg_get_serial_sequence(table.name, "id")
                writer.execute(select(func.setval(sequence, func.max(table.c.id))))
        if not target.is_sqlite:
            writer.exec_driver_sql(f"ANALYZE {', '.join(schema.metadata.tables)}")
    return copied


def _copy_table(reader: Connection, writer: Connection, table: Table, progress: Callable[[str, int], None]) -> int:
    query = select(table).order_by(*table.primary_key)
    count = 0
    for rows in reader.execute(query.execution_options(yield_per=20 if table.name in _BULKY else 10_000)).partitions():
        if table in (schema.results, schema.readings):
            insert_many(writer, table, table.c.keys(), map(tuple, rows))
        else:
            writer.execute(insert(table), [row._asdict() for row in rows])
        count += len(rows)
        progress(table.name, count)
    return count
