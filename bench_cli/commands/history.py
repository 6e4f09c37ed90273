"""`bench history`: one benchmark over the default branch."""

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
def history(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The benchmark, or a part that only it has.")],
    last: Annotated[
        int | None,
        typer.Option(min=1, max=2**31 - 1, metavar="N", help="Only the newest N runs of a testbed."),
    ] = None,
    metric: Annotated[
        str | None, typer.Option("--metric", metavar="NAME", help="Only this other metric, such as peak-memory.")
    ] = None,
    threshold: ThresholdOption = None,
    style: FormatOption = Format.TABLE,
    testbed: TestbedOption = None,
    project: ProjectOption = None,
    db: DbOption = None,
    server: ServerOption = None,
) -> None:
    """Print one benchmark's results in commit order.

    They come with its shifts, and with the other metrics that shifted.
    """
    from bench_cli.stores import open_store
    from bench_cli.terminal import show
    from bench_core.analysis.history import read_histories
    from bench_core.project.context import Context
    from bench_core.report.listings import history_listings, to_markdown, to_terminal
    from bench_core.workflows.policy import reading_policy
    from bench_core.workflows.reading import pick_project

    here = Context()
    with open_store(db, server) as store:
        project = pick_project(here, store, project)
        policy = reading_policy(here, store, project, threshold)
        histories = read_histories(store, project, name, policy, testbed=testbed, last=last, metric=metric)
    if style is Format.JSON:
        print(json.dumps([each.model_dump(mode="json") for each in histories], indent=2))
    elif style is Format.MARKDOWN:
        print(to_markdown(history_listings(histories)))
    else:
        show(to_terminal(history_listings(histories)))
