"""`bench token`. It works on the database itself, so only those who run the server can make tokens."""

from contextlib import closing
from typing import TYPE_CHECKING, Annotated

import typer

from bench_cli.options import DbOption, ProjectOption
from bench_core.errors import BenchError

if TYPE_CHECKING:
    from bench_db import Database

app = typer.Typer()
token = typer.Typer(help="Create, list and revoke the dashboard's access tokens.", no_args_is_help=True)
app.add_typer(token, name="token")


@token.command()
def create(
    project: ProjectOption = None,
    name: Annotated[str, typer.Option(metavar="TEXT", help="What it is for, such as ci.")] = "",
    read_only: Annotated[bool, typer.Option("--read-only", help="For reading a private server.")] = False,
    db: DbOption = None,
) -> None:
    """Print a new token for one project."""
    from bench_cli.stores import open_database
    from bench_cli.terminal import tell
    from bench_core.project.context import Context
    from bench_core.records import MAX_LABEL_LENGTH
    from bench_db import Tokens

    project = Context().project(project)
    if project is None:
        raise BenchError("a token is for one project, and this is no git repository. Give --project NAME")
    if max(len(project), len(name)) > MAX_LABEL_LENGTH:
        raise BenchError(f"--project and --name can have at most {MAX_LABEL_LENGTH} characters")
    with open_database(db) as database:
        made, secret = Tokens(database).create(project, name=name, can_write=not read_only)
    rights = "read" if read_only else "read and write"
    tell(f"Token {made.id} can {rights} {made.project} on a server of {database.place}.")
    tell("Keep it as BENCH_TOKEN: it is not shown again.")
    print(secret)


@token.command("list")
def list_tokens(
    project: Annotated[str | None, typer.Option(metavar="NAME", help="Only this project's.")] = None,
    db: DbOption = None,
) -> None:
    """List the tokens, without their secrets."""
    from bench_cli.terminal import show, tell
    from bench_core.report.terminal import literal, plain_table
    from bench_db import Tokens

    with _existing(db) as database:
        issued = Tokens(database).issued(project)
    if not issued:
        whose = f" for {project}" if project else ""
        tell(f"{database.place} has no tokens{whose}. Make one with `bench token create`.")
        return
    headers = ("Id", "Project", "Name", "Access", "Created", "State")
    table = plain_table(*headers, left=headers[1:])
    for one in issued:
        access = "write" if one.can_write else "read"
        state = f"revoked {one.revoked:%Y-%m-%d}" if one.revoked else "active"
        table.add_row(*map(literal, [str(one.id), one.project, one.name, access, f"{one.created:%Y-%m-%d}", state]))
    show(table)


@token.command()
def revoke(
    token_id: Annotated[int, typer.Argument(metavar="ID", help="From `bench token list`.")],
    db: DbOption = None,
) -> None:
    """Revoke a token. A running server refuses it from the next request on."""
    from bench_cli.terminal import tell
    from bench_db import Tokens

    with _existing(db) as database:
        revoked = Tokens(database).revoke(token_id)
    tell(f"Token {revoked.id} of {revoked.project} is revoked.")


def _existing(db: str | None) -> "closing[Database]":
    """A misspelt store is refused. Made anew, it would seem to show that no token is live."""
    from bench_cli.stores import open_database
    from bench_db import Database

    return closing(Database(db, create=False)) if db else open_database(None)
