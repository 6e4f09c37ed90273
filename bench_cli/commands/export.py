"""`bench export`: every stored result, one per row."""

import io
import sys
from enum import StrEnum
from typing import Annotated

import typer

from bench_cli.options import DbOption, PrOption, ServerOption, TestbedOption

app = typer.Typer()


class ExportFormat(StrEnum):
    CSV = "csv"
    JSON = "json"


@app.command()
def export(
    style: Annotated[
        ExportFormat, typer.Option("--format", help="JSON also has each result's samples and details.")
    ] = ExportFormat.CSV,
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
    from bench_core.project.context import Context
    from bench_core.report.export import results_as_csv, results_as_json
    from bench_core.workflows.reading import select_results, stored_metrics

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", newline="")
    terminal = Terminal(db=db, server=server)
    with terminal.store() as store:
        results = select_results(Context(), terminal, store, project=project, testbed=testbed, pr=pr)
        if style is ExportFormat.JSON:
            sys.stdout.writelines(results_as_json(results))
        else:
            sys.stdout.writelines(results_as_csv(results, stored_metrics(store, project)))
