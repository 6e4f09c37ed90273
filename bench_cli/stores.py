"""Which store a command means."""

import os
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from bench_core.errors import BenchError
from bench_core.project.context import Context
from bench_core.store import Store

if TYPE_CHECKING:
    from bench_db import Database


@contextmanager
def open_store(db: str | None, server: str | None, *, writes: str | None = None) -> Iterator[Store]:
    """The store named by `--db` or `--server`. A bad address or token is refused here, before any work.

    `writes` is the project that the command will store into, so that a token that cannot is refused too.
    """
    if server and not _prefers_db(db, server):
        from bench_core.remote import RemoteStore

        with closing(RemoteStore(server, os.environ.get("BENCH_TOKEN"))) as remote:
            remote.check(writes)
            yield remote
    else:
        from bench_db import SqlStore

        with open_database(db) as database:
            yield SqlStore(database)


def open_database(db: str | None) -> "closing[Database]":
    from bench_db import Database

    return closing(Database(db or str(Context().local_folder() / "bench.db")))


def store_options(db: str | None, server: str | None) -> list[str]:
    """The options that name the same store. They may be logged, so a database's password is hidden."""
    if server and not _prefers_db(db, server):
        return ["--server", server]
    if not db or db == os.environ.get("BENCH_DB"):
        return []
    return ["--db", re.sub(r"(://[^:/@]*:).*(?=@)|(password=)[^&]*", r"\1\2PASSWORD", db)]


def _prefers_db(db: str | None, server: str) -> bool:
    """With both set, an option beats the environment, and BENCH_SERVER beats BENCH_DB."""
    typed_db = bool(db) and db != os.environ.get("BENCH_DB")
    if typed_db and server != os.environ.get("BENCH_SERVER"):
        raise BenchError("--db and --server each name a store. Give only one")
    return typed_db
