"""`bench init`."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def init(
    context: typer.Context,
    action: Annotated[
        str | None,
        typer.Option(
            metavar="OWNER/REPO@REF",
            help="Where the action is hosted.  [default: where this copy was installed from]",
        ),
    ] = None,
    install: Annotated[
        str | None,
        typer.Option(metavar="COMMAND", help="How a job installs the project.  [default: guessed, with pip]"),
    ] = None,
    shards: Annotated[int, typer.Option(metavar="N", help="How many jobs share a pull request's measuring.")] = 1,
) -> None:
    """Write GitHub workflows and [tool.bench]. Nothing is overwritten.

    Arguments after -- become pytest-args.
    """
    from bench_cli.terminal import tell
    from bench_core.workflows.init import PULL_REQUEST_WORKFLOW, initialise

    setup = initialise(Path.cwd(), action=action, install=install, pytest_args=context.obj or (), shards=shards)
    for path, written in setup.workflows.items():
        print(f"Wrote {path}" if written else f"Kept  {path}, which exists already")
    if setup.added_settings:
        print(f"Added [tool.bench] to {setup.pyproject}")
    else:
        print(f"Kept  {setup.pyproject}, which has [tool.bench] already")
        if context.obj:
            tell("warning: the arguments after -- were not saved. Put them in pytest-args, under [tool.bench].")
    if shards > 1 and not setup.workflows[PULL_REQUEST_WORKFLOW]:
        tell(f"warning: --shards changed nothing. Move {PULL_REQUEST_WORKFLOW} away, and run this again.")
    if not any(setup.workflows.values()):
        return
    plan = setup.plan
    tell(
        f"\nCheck these in the workflows, then commit and push:\n  Default branch  {plan.default_branch}\n"
        f"  Python          {plan.python}\n  Install         {plan.install}"
    )
    if setup.needs_vendoring:
        tell(
            "\nThis copy of the tool did not come from GitHub, so the workflows expect its source in\n"
            f"{plan.action}. Commit it there, or change their `uses:` lines to OWNER/REPO@REF."
        )
