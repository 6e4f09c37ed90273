"""`bench archive`."""

from typing import Annotated

import typer

from bench_cli.options import DbOption, ServerOption

app = typer.Typer()
archive = typer.Typer(help="Keep a store's records on the git branch bench-data.", no_args_is_help=True)
app.add_typer(archive, name="archive")

RemoteOption = Annotated[str, typer.Option("--remote", metavar="NAME", help="The git remote, or its address.")]
OnlyProjectOption = Annotated[
    str | None, typer.Option("--project", metavar="NAME", help="Only this project's records.  [default: all]")
]


@archive.command()
def push(
    only_edits: Annotated[bool, typer.Option("--only-edits", help="Leave runs and comparisons out.")] = False,
    remote: RemoteOption = "origin",
    project: OnlyProjectOption = None,
    db: DbOption = None,
    server: ServerOption = None,
) -> None:
    """Add the store's runs, comparisons and edits that the branch lacks. The checkout is left alone."""
    from bench_cli.terminal import Terminal
    from bench_core.project.context import Context
    from bench_core.workflows import archive as workflow

    print(workflow.push(Context(), Terminal(db=db, server=server), remote, project=project, only_edits=only_edits))


@archive.command()
def pull(
    last: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Go back only N runs on each testbed.  [default: all]")
    ] = None,
    remote: RemoteOption = "origin",
    project: OnlyProjectOption = None,
    db: DbOption = None,
    server: ServerOption = None,
) -> None:
    """Store the branch's records that the store lacks: all of them, or none."""
    from bench_cli.terminal import Terminal
    from bench_core.project.context import Context
    from bench_core.workflows import archive as workflow

    print(workflow.pull(Context(), Terminal(db=db, server=server), remote, project=project, last=last))
