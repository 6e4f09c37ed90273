"""`bench init`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bench_cli import options

if TYPE_CHECKING:
    from bench_core.workflows.init import Setup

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
        typer.Option(metavar="COMMAND", help="How a job installs the project.  [default: guessed]"),
    ] = None,
    shards: Annotated[int, typer.Option(metavar="N", help="How many jobs share a pull request's measuring.")] = 1,
    harness: options.HarnessOption = None,
    isolate: options.IsolateOption = None,
    archive: Annotated[bool, typer.Option("--archive", help="Keep the history on the branch bench-data.")] = False,
    pages: Annotated[bool, typer.Option("--pages", help="That, and publish the dashboard on GitHub Pages.")] = False,
    check: Annotated[bool, typer.Option("--check/--no-check", help="Try the job in a clean copy first.")] = True,
) -> None:
    """Write GitHub workflows and [tool.bench]. Nothing is overwritten.

    Arguments after -- become pytest-args.
    """
    from bench_cli.progress import progress_display
    from bench_cli.terminal import tell
    from bench_core.workflows.init import PULL_REQUEST_WORKFLOW, initialise

    with progress_display() as progress:
        setup = initialise(
            Path.cwd(),
            action=action,
            install=install,
            pytest_args=context.obj or (),
            shards=shards,
            harness=harness and harness.value,
            isolate=isolate,
            archive=archive,
            pages=pages,
            check=progress if check else None,
        )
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
    for warning in setup.warnings:
        tell(f"warning: {warning}")
    if any(setup.workflows.values()):
        _tell_plan(setup)
    for line in setup.rehearsal.report() if setup.rehearsal else ():
        tell(line)


def _tell_plan(setup: "Setup") -> None:
    from bench_cli.terminal import tell

    plan, suite = setup.plan, shlex.join([setup.settings.harness or "", *setup.settings.pytest_args])
    install = plan.script.replace("\n", "\n" + " " * 18) or (
        "by --isolate, for each side" if plan.isolate else "nothing"
    )
    tell(
        f"\nCheck these in the workflows, then commit and push:\n  Default branch  {plan.default_branch}\n"
        f"  Suite           {suite}\n  Python          {plan.python}\n  Install         {install}"
    )
    if plan.pages:
        tell("\nOn GitHub, under Settings → Pages, set Source to GitHub Actions.")
    if setup.needs_vendoring:
        tell(
            "\nThis copy of the tool did not come from GitHub, so the workflows expect its source in\n"
            f"{plan.action}. Commit it there, or change their `uses:` lines to OWNER/REPO@REF, as --action does."
        )
