"""A private PostgreSQL cluster, reached only through a socket in a temporary folder."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import psycopg

FOLDERS = sorted(Path("/usr/lib/postgresql").glob("*/bin"))
"""Where Debian keeps the server's programs, which are not on the PATH."""


@contextmanager
def cluster(data: Path | None = None) -> Iterator[Callable[[str], str]]:
    """Yield a function from a database's name to its URL, which makes the database if need be.

    With `data`, the cluster is kept in that folder and has default settings. Otherwise it is thrown away.
    """
    initdb = shutil.which("initdb", path=os.pathsep.join(map(str, [*os.get_exec_path(), *FOLDERS])))
    if initdb is None:
        raise FileNotFoundError("initdb was not found. Install the PostgreSQL server.")
    programs = Path(initdb).resolve().parent
    user = "postgres" if os.geteuid() == 0 else None
    # Not under pytest's folder: the postgres user cannot enter it, and its path is too long for a socket.
    with tempfile.TemporaryDirectory(prefix="bench-pg-") as folder:
        options = f"-k {folder} -c listen_addresses=" + ("" if data else " -c fsync=off -c timezone=Asia/Tokyo")
        data = data or Path(folder) / "data"
        data.mkdir(mode=0o700, exist_ok=True)
        if user:
            shutil.chown(folder, user)
            shutil.chown(data, user)

        def call(program: str, *args: str) -> None:
            command = [str(programs / program), "-D", str(data), *args]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        def database(name: str) -> str:
            with psycopg.connect(host=folder, user="bench", dbname="postgres", autocommit=True) as admin:
                if not admin.execute("SELECT 1 FROM pg_database WHERE datname = %s", [name]).fetchone():
                    admin.execute(f"CREATE DATABASE {name}")
            return f"postgresql://bench@/{name}?host={folder}"

        if not (data / "PG_VERSION").exists():
            call("initdb", "-U", "bench", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
        call("pg_ctl", "start", "-w", "-l", "log", "-o", options)
        try:
            yield database
        finally:
            call("pg_ctl", "stop", "-m", "fast")
