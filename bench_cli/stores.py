"""Which store, and which project in it, a command means."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from bench_core.errors import BenchError
from bench_core.project.git import Repository
from bench_core.project.settings import load_settings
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

    return closing(Database(db or str(_default_file())))


def own_project(option: str | None) -> str | None:
    """The project that the option, the settings or the repository names."""
    named = option or load_settings(Path.cwd()).project
    repository = None if named else Repository.find(Path.cwd())
    return repository.project() if repository else named


def pick_project(store: Store, option: str | None) -> str:
    """The project to read: the one that is named, else this repository's, else the store's only one."""
    projects = store.projects()
    if not projects:
        raise BenchError("the store is empty. Fill it with `bench run`, `bench compare` or `bench ingest FILE`")
    own = own_project(option)
    if own is not None and own in projects:
        return own
    listing = ", ".join(projects)
    if option or load_settings(Path.cwd()).project:
        raise BenchError(f"the store has no project {own!r}. It has {listing}")
    if len(projects) > 1:
        raise BenchError(f"the store has several projects: choose one with --project. They are {listing}")
    return projects[0]


def _prefers_db(db: str | None, server: str) -> bool:
    """With both set, an option beats the environment, and BENCH_SERVER beats BENCH_DB."""
    typed_db = bool(db) and db != os.environ.get("BENCH_DB")
    if typed_db and server != os.environ.get("BENCH_SERVER"):
        raise BenchError("--db and --server each name a store. Give only one")
    return typed_db


def _default_file() -> Path:
    repository = Repository.find(Path.cwd())
    folder = (repository.root if repository else Path.cwd()) / ".bench"
    try:
        folder.mkdir(exist_ok=True)
        if not (folder / ".gitignore").exists():
            (folder / ".gitignore").write_text("*\n")
    except OSError as error:
        raise BenchError(f"{folder} cannot be made: {error.strerror}. Name another store with --db") from error
    return folder / "bench.db"
