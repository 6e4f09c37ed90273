"""`bench gate`: the action's last step, which runs once the comment is posted."""

from pathlib import Path
from typing import Annotated

import typer

from bench_cli.options import FailOnOption, overrules

app = typer.Typer()


@app.command(hidden=True)
def gate(
    file: Annotated[Path, typer.Argument(metavar="COMPARISON.json")],
    fail_on: FailOnOption = None,
    accept_label: Annotated[str, typer.Option(metavar="LABEL", help="Lets slower benchmarks pass.")] = "",
) -> None:
    """Exit with 1 on the verdicts in fail-on of the base's [tool.bench], unless a label accepts them."""
    from bench_cli.terminal import Terminal
    from bench_core.project.context import Context
    from bench_core.workflows import gate as workflow

    workflow.gate(Context(), Terminal(), file, overrules(fail_on=fail_on), accept_label)
