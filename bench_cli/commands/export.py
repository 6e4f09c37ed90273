"""`bench export`: every stored result, one per row."""

import io
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from bench_cli.options import DbOption, PrOption, ServerOption, TestbedOption

app = typer.Typer()


class ExportFormat(StrEnum):
    CSV = "csv"
    JSON = "json"
    PARQUET = "parquet"


@app.command()
def export(
    style: Annotated[
        ExportFormat, typer.Option("--format", help="JSON also has each result's samples and details.")
    ] = ExportFormat.CSV,
    output: Annotated[
        Path | None,
        typer.Option("--output", dir_okay=False, metavar="FILE", help="Write it here. Parquet needs a file."),
    ] = None,
    comparisons: Annotated[
        bool, typer.Option("--comparisons", help="The rows of stored comparisons, in place of runs' results.")
    ] = False,
    pr: PrOption = None,
    testbed: TestbedOption = None,
    project: Annotated[
        str | None, typer.Option("--project", metavar="NAME", help="The project.  [default: all of them]")
    ] = None,
    db: DbOption = None,
    server: ServerOption = None,
) -> None:
    """Print the results of all stored runs. Each is one row, in commit order."""
    from bench_cli.terminal import Terminal
    from bench_core.workflows import export as workflow

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", newline="")
    workflow.export(Terminal(db=db, server=server), workflow.Export(style, output, comparisons, project, testbed, pr))
