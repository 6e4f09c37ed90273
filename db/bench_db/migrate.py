"""Which version of the format a store has, and bringing it up to date."""

from pathlib import Path

from sqlalchemy import Connection, inspect, text

from bench_core.errors import BenchError
from bench_db.schema import metadata

VERSION_TABLE = "bench_version"
_FOLDER = Path(__file__).parent / "migrations"

# Read from the files' names, since importing Alembic to ask would slow down every command.
VERSIONS = sorted(path.name.partition("_")[0] for path in (_FOLDER / "versions").glob("v*.py"))


def stored_version(connection: Connection, place: str) -> str | None:
    """The store's version, or None for an empty database. Refuses what this release must not write to."""
    tables = set(inspect(connection).get_table_names())
    if VERSION_TABLE in tables:
        return known_version(connection, place)
    # A PostgreSQL database often starts with its extensions' tables.
    foreign = tables if connection.dialect.name == "sqlite" else tables & set(metadata.tables)
    if foreign:
        raise BenchError(f"{place} is not a bench store: it holds another program's table {min(foreign)!r}")
    return None


def known_version(connection: Connection, place: str) -> str | None:
    version: str | None = connection.scalar(text(f"SELECT version_num FROM {VERSION_TABLE}"))
    if version is not None and version not in VERSIONS:
        raise BenchError(
            f"{place} was written by a newer rlcore-bench (store format {version}; this one knows up to "
            f"{VERSIONS[-1]}). It was left untouched: upgrade rlcore-bench to use it"
        )
    return version


def upgrade(connection: Connection, version: str = "head") -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(_FOLDER).replace("%", "%%"))
    command.upgrade(config, version)
