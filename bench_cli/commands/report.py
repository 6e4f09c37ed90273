"""`bench report`: print what the store knows about a pull request or a commit."""

from typing import Annotated

import typer

from bench_cli.options import (
    DbOption,
    FailOnOption,
    Format,
    FormatOption,
    ProjectOption,
    PrOption,
    ServerOption,
    TestbedOption,
    ThresholdOption,
    overrules,
)

app = typer.Typer()


@app.command()
def report(
    pr: PrOption = None,
    commit: Annotated[str | None, typer.Option(metavar="SHA", help="The head commit, or the start of its id.")] = None,
    threshold: ThresholdOption = None,
    fail_on: FailOnOption = None,
    style: FormatOption = Format.TABLE,
    testbed: TestbedOption = None,
    project: ProjectOption = None,
    db: DbOption = None,
    server: ServerOption = None,
) -> None:
    """Print the stored comparison of a pull request or a commit.

    Where only a run is stored, it is compared with the default branch's run at its base commit.
    """
    from bench_cli.terminal import Terminal
    from bench_core.project.context import Context
    from bench_core.workflows import report as workflow

    rules = overrules(threshold, fail_on)
    request = workflow.ReportRequest(pr, commit, testbed, project, rules, single=style is Format.JSON)
    workflow.report(Context(), Terminal(style, db, server), request)
