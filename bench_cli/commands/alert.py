"""`bench alert`."""

from typing import Annotated, Literal

import typer

from bench_cli.options import DbOption, ProjectOption, ServerOption, TestbedOption

app = typer.Typer()


@app.command()
def alert(
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the alerts, and leave GitHub alone.")] = False,
    accept_label: Annotated[
        str, typer.Option(metavar="LABEL", help="The label with which a pull request accepts its slowdown.")
    ] = "accept-slowdown",
    site: Annotated[
        str | None, typer.Option(metavar="URL", help="Where `bench site` is published, to link to without a server.")
    ] = None,
    history: Annotated[
        Literal["store", "archive", "none"],
        typer.Option(help="Where the history is kept, so that an issue can say how to accept a slowdown."),
    ] = "store",
    testbed: TestbedOption = None,
    project: ProjectOption = None,
    db: DbOption = None,
    server: ServerOption = None,
) -> None:
    """Keep a GitHub issue for each slowdown on the default branch.

    Needs GITHUB_TOKEN and GITHUB_REPOSITORY, and GITHUB_API_URL on GitHub Enterprise.
    """
    from bench_cli.terminal import Terminal
    from bench_core.project.context import Context
    from bench_core.report.alert import History
    from bench_core.report.terminal import literal
    from bench_core.workflows import alert as workflow

    terminal = Terminal(db=db, server=server)
    linked = server if "--server" in terminal.store_options else None
    request = workflow.AlertRequest(project, testbed, accept_label, linked, site, dry_run, History(history))
    quiet = True
    for done in workflow.alert(Context(), terminal, request):
        print("\n".join(literal(line).plain for line in done.split("\n")), flush=True)
        quiet = False
    if quiet:
        print("There is nothing new to report.")
