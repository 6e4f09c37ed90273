"""Connections and transactions, and what differs between SQLite and PostgreSQL."""

import os
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, NullPool, QueuePool, Table, create_engine, event, exc, make_url
from tenacity import retry, retry_if_exception, stop_after_delay, wait_fixed

from bench_core.errors import BenchError
from bench_db import migrate, schema

_LOCK_WAIT = 30
_WRITE_LOCK = int.from_bytes(b"rlbench")
# PostgreSQL's read_only_sql_transaction and insufficient_privilege.
_MAY_NOT_WRITE = ("25006", "42501")


class UnavailableError(BenchError):
    """The database cannot be used just now."""


def parse_url(text: str) -> URL:
    """A `sqlite:///` or `postgresql://` URL, or the path of an SQLite file."""
    forms = "Give a file's path, sqlite:///PATH or postgresql://USER:PASSWORD@HOST/DATABASE"
    try:
        url = make_url(text) if "://" in text else URL.create("sqlite", database=text)
    except (exc.ArgumentError, ValueError) as error:
        # The text is not repeated, since it may hold a password.
        raise BenchError(f"the store's URL cannot be read. {forms}") from error
    if url.get_backend_name() in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() != "sqlite":
        hint = "For a dashboard, use --server" if url.drivername in ("http", "https") else forms
        raise BenchError(f"a store cannot be kept in {url.drivername}://. {hint}")
    if url.host or not url.database or url.database == ":memory:":
        raise BenchError(f"{text!r} names no file. {forms}")
    return URL.create("sqlite", database=str(Path(url.database).expanduser().absolute()))


class Database:
    """An open store, migrated to today's format. Threads may share it.

    An older store that is read-only, or is opened without `upgrade`, is read as it is, and migrated by the first write.
    """

    def __init__(self, url: str, *, create: bool = True, upgrade: bool = True) -> None:
        address = parse_url(url)
        self.is_sqlite = address.drivername == "sqlite"
        self.place = (
            str(address.database)
            if self.is_sqlite
            else address.set(drivername="postgresql", query={}).render_as_string(hide_password=True)
        )
        if self.is_sqlite and not create and not Path(self.place).exists():
            raise BenchError(f"there is no store at {self.place}")
        self._engine = _sqlite_engine(address) if self.is_sqlite else _postgres_engine(address)
        self._turn = threading.Lock()
        self._current = False
        try:
            self._prepare(create, upgrade)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._engine.dispose()

    def is_current(self) -> bool:
        """Whether it has today's tables. Another program may add them at any time."""
        return self._version() == migrate.VERSIONS[-1]

    def has(self, table: Table) -> bool:
        """An older store that is read as it is lacks the newer tables."""
        return schema.exists(table, self._version())

    def _version(self) -> str | None:
        if self._current:
            return migrate.VERSIONS[-1]
        with self.reading() as connection:
            version = migrate.known_version(connection, self.place)
        self._current = version == migrate.VERSIONS[-1]
        return version

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """A connection outside any transaction. A record is only ever added to, so readers need none."""
        try:
            with self._engine.connect() as connection:
                yield connection
        except (exc.DBAPIError, exc.TimeoutError) as error:
            cause = str(getattr(error, "orig", error)).strip().partition("\n")[0]
            if self.is_sqlite and _is_sealed(Path(self.place)) and _has_log(Path(self.place)):
                cause += ". Its folder is read-only and holds a -wal file with its latest writes: copy both elsewhere"
            raise UnavailableError(f"the store at {self.place} cannot be used: {cause}") from error

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        """A connection that sees none of the writes made while it is open."""
        with self.reading() as connection:
            repeatable = "BEGIN ISOLATION LEVEL REPEATABLE READ"
            connection.exec_driver_sql("BEGIN" if self.is_sqlite else repeatable)
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """A transaction that runs alone, so that writers cannot deadlock and ids are committed in order."""
        if not self.is_current():
            try:
                self._upgrade()
            except UnavailableError as error:
                raise UnavailableError(
                    f"{error}. It needs an upgrade to store format {migrate.VERSIONS[-1]} before it takes anything "
                    "new: open it once as a user who may write to it and create tables"
                ) from error
        with self._exclusive() as connection:
            migrate.known_version(connection, self.place)
            yield connection

    @contextmanager
    def _exclusive(self) -> Iterator[Connection]:
        # Threads queue here rather than in the database, where each would hold one of the pool's connections.
        with self._turn, self.reading() as connection:
            advisory = f"BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock({_WRITE_LOCK})"
            connection.exec_driver_sql("BEGIN IMMEDIATE" if self.is_sqlite else advisory)
            yield connection
            connection.commit()

    def _prepare(self, create: bool, upgrade: bool) -> None:
        with self.snapshot() as connection:
            version = migrate.stored_version(connection, self.place)
        if version is None and not create:
            raise BenchError(f"there is no store at {self.place}")
        self._current = version == migrate.VERSIONS[-1]
        try:
            if self.is_sqlite:
                self._use_write_ahead_log()
            if version is None or (upgrade and not self._current):
                self._upgrade()
        except UnavailableError as error:
            if version is None or not _is_read_only(error):
                raise

    def _upgrade(self) -> None:
        with self._exclusive() as connection:
            if migrate.stored_version(connection, self.place) != migrate.VERSIONS[-1]:
                migrate.upgrade(connection)
        self._current = True

    # SQLite does not wait for a lock when it changes the journal mode.
    @retry(
        retry=retry_if_exception(lambda error: isinstance(error, UnavailableError) and "locked" in str(error)),
        stop=stop_after_delay(_LOCK_WAIT),
        wait=wait_fixed(0.02),
        reraise=True,
    )
    def _use_write_ahead_log(self) -> None:
        with self.reading() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode = WAL")


def _is_read_only(error: UnavailableError) -> bool:
    cause = getattr(error.__cause__, "orig", None)
    if isinstance(cause, sqlite3.Error):
        return cause.sqlite_errorname.startswith("SQLITE_READONLY")
    return getattr(cause, "sqlstate", None) in _MAY_NOT_WRITE


def insert_many(connection: Connection, table: Table, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Insert plain values by the driver's fastest road, past the columns' own conversions."""
    target = f"{table.name} ({', '.join(map(connection.dialect.identifier_preparer.quote, columns))})"
    driver_error = connection.dialect.loaded_dbapi.Error
    try:
        cursor: Any
        with closing(connection.connection.cursor()) as cursor:
            if connection.dialect.name == "sqlite":
                cursor.executemany(f"INSERT INTO {target} VALUES ({', '.join('?' * len(columns))})", rows)
                return
            with cursor.copy(f"COPY {target} FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)
    except driver_error as error:
        raise exc.DBAPIError(target, None, error) from error


def _is_sealed(file: Path) -> bool:
    """Whether it lies in a read-only folder, where SQLite cannot make the files that it keeps beside a store."""
    return file.exists() and not os.access(file.resolve().parent, os.W_OK)


def _has_log(file: Path) -> bool:
    return Path(f"{file.resolve()}-wal").exists()


def _sqlite_engine(url: URL) -> Engine:
    file = Path(str(url.database))
    folder, sealed = file.parent, _is_sealed(file)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise BenchError(f"the store's folder {folder} cannot be made: {error.strerror}") from error

    def connect() -> sqlite3.Connection:
        # Without a log nobody is writing, and the file alone can be read. Its owner may begin to, so none is pooled.
        address = file.as_uri() + ("?immutable=1" if sealed and not _has_log(file) else "")
        return sqlite3.connect(address, timeout=_LOCK_WAIT, isolation_level=None, check_same_thread=False, uri=True)

    engine = create_engine(url, creator=connect, poolclass=NullPool if sealed else QueuePool)

    @event.listens_for(engine, "connect")
    def _configure(connection: sqlite3.Connection, _record: object) -> None:
        connection.execute("PRAGMA foreign_keys = ON")
        connection.execute("PRAGMA synchronous = FULL")

    return engine


def _postgres_engine(url: URL) -> Engine:
    # Prepared statements get one plan for all parameters, and break behind a transaction pooler.
    options: dict[str, Any] = {"prepare_threshold": None, "client_encoding": "utf8"}
    if "connect_timeout" not in url.query:
        options["connect_timeout"] = 10
    try:
        return create_engine(url, pool_pre_ping=True, connect_args=options, isolation_level="AUTOCOMMIT")
    except ImportError as error:
        raise BenchError("PostgreSQL needs its driver: pip install 'rlcore-bench[postgres]'") from error
