"""`bench db`."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from bench_db import Database

app = typer.Typer()
db = typer.Typer(help="Copy a store, to move it or to back it up.", no_args_is_help=True)
app.add_typer(db, name="db")


@db.command()
def copy(
    source: Annotated[str, typer.Argument(metavar="FROM", help="A store's URL, or an SQLite file.")],
    target: Annotated[str, typer.Argument(metavar="TO", help="A new file, or an empty database.")],
) -> None:
    """Copy a whole store, with its ids and tokens. The source is not changed, and may be in use meanwhile."""
    from rich.console import Console

    from bench_core import wording
    from bench_db import Database, copy_store

    with (
        closing(Database(source, create=False, upgrade=False)) as old,
        _target(target) as new,
        Console(stderr=True).status("Copying") as status,
    ):
        rows = copy_store(old, new, lambda table, count: status.update(f"Copying {table}: {count:,}"))
    copied = [wording.count(rows[f"{noun}s"], noun) for noun in ("run", "result", "comparison", "token")]
    print(f"Copied {', '.join(copied[:-1])} and {copied[-1]} to {new.place}")


@contextmanager
def _target(url: str) -> Iterator["Database"]:
    """A new file is removed if the copy fails, since an empty store there would pass for a backup."""
    from bench_db import Database, parse_url

    address = parse_url(url)
    file = Path(str(address.database))
    fresh = address.drivername == "sqlite" and not file.exists()
    database = Database(url)
    try:
        with closing(database):
            yield database
    except BaseException:
        if fresh:
            file.unlink(missing_ok=True)
        raise
