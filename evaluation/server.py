"""A real `bench serve` on a free loopback port."""

import subprocess
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench_db import Database, SqlStore, Tokens
from evaluation import BENCH


@dataclass
class LiveServer:
    url: str
    db: str
    store: SqlStore
    process: subprocess.Popen[str]

    def token(self, project: str, **options: Any) -> str:
        """The secret of a new token, which can write unless `can_write=False`."""
        return Tokens(self.store.database).create(project, **options)[1]


@contextmanager
def live_server(folder: Path, *options: str, db: str | None = None) -> Iterator[LiveServer]:
    """Serve `db`, or a new SQLite store in `folder`. `url` ends in no slash; `store` reads the same."""
    db = db or str(folder / "server.db")
    command = [*BENCH, "serve", "--port", "0", "--db", db, *options]
    with (
        closing(Database(db)) as database,
        subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as process,
    ):
        try:
            line = process.stdout.readline() if process.stdout else ""
            if not line.startswith("Dashboard: "):
                raise RuntimeError("the server did not start")
            yield LiveServer(line.split()[1].rstrip("/"), db, SqlStore(database), process)
        finally:
            process.terminate()
            try:
                process.wait(30)
            except subprocess.TimeoutExpired:
                process.kill()
                raise
