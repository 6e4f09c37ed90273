"""`bench merge`."""

from pathlib import Path
from typing import Annotated

import typer

from bench_cli import options

app = typer.Typer()


@app.command()
def merge(
    shards: Annotated[list[Path], typer.Argument(metavar="SHARD.json...", help="Every shard's comparison JSON.")],
    style: options.FormatOption = options.Format.TABLE,
    fail_on: options.FailOnOption = None,
    output: options.OutputOption = None,
    db: options.DbOption = None,
    server: options.ServerOption = None,
) -> None:
    """Join the shards of one comparison; store and print it."""
    from bench_cli.terminal import Terminal
    from bench_core.project.context import Context
    from bench_core.workflows import merge as workflow

    workflow.merge(Context(), Terminal(style, db, server), shards, options.overrules(fail_on=fail_on), output)
