"""`bench shifts`: lasting changes on the default branch."""

import json
from typing import Annotated

import typer

from bench_cli.options import (
    DbOption,
    Format,
    FormatOption,
    ProjectOption,
    ServerOption,
    TestbedOption,
    ThresholdOption,
)

app = typer.Typer()


@app.command()
def shifts(
    last: Annotated[
        int,
        typer.Option(min=1, max=2**31 - 1, metavar="N", help="How many of a testbed's newest runs to read."),
    ] = 1000,
    threshold: ThresholdOption = None,
    style: FormatOption = Format.TABLE,
    testbed: TestbedOption = None,
    project: ProjectOption = None,
    db: DbOption = None,
    server: ServerOption = None,
) -> None:
    """Print the lasting changes on the default branch. They are grouped by commit, newest first."""
    from bench_cli.terminal import Terminal, show
    from bench_core import wording
    from bench_core.analysis.shifts import find_shifts
    from bench_core.project.context import Context
    from bench_core.report.listings import shift_listing, to_markdown, to_terminal
    from bench_core.workflows.policy import reading_policy
    from bench_core.workflows.reading import check_history, pick_project

    here, terminal = Context(), Terminal(style, db, server)
    with terminal.store() as store:
        name = pick_project(here, store, project)
        policy = reading_policy(here, store, name, threshold)
        check_history(terminal, store, name, testbed, last)
        groups = find_shifts(store, name, policy, testbed=testbed, last=last, metrics=True)
    if style is Format.JSON:
        # A run's environment lists every package, and `differences` has what matters of it.
        brief = {"environment", "protocol"}
        listed = [group.model_dump(mode="json", exclude={"run": brief, "previous": brief}) for group in groups]
        print(json.dumps(listed, indent=2))
    elif not groups:
        print(f"No lasting change of over {wording.threshold(policy.threshold)} was found.")
    elif style is Format.MARKDOWN:
        print(to_markdown(map(shift_listing, groups)))
    else:
        show(to_terminal(map(shift_listing, groups)))
