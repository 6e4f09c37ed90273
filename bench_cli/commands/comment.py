"""`bench comment`."""

from pathlib import Path
from typing import Annotated

import typer

from bench_cli.options import ProjectOption, PrOption, TestbedOption

app = typer.Typer()


@app.command()
def comment(
    file: Annotated[Path, typer.Argument(metavar="COMPARISON.json", help="From `bench compare --output`.")],
    pr: PrOption = None,
    testbed: TestbedOption = None,
    project: ProjectOption = None,
    server: Annotated[
        str | None, typer.Option(envvar="BENCH_SERVER", metavar="URL", help="The dashboard to link to.")
    ] = None,
    site: Annotated[
        str | None, typer.Option(metavar="URL", help="Where `bench site` is published, to link to without a server.")
    ] = None,
    only_changes: Annotated[
        bool,
        typer.Option("--only-changes", help="Start no comment until something has changed or failed."),
    ] = False,
    output: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the comparison, as checked and labelled.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only check the file and write --output.")] = False,
) -> None:
    """Create or update the pull request's comment.

    Needs GITHUB_TOKEN and GITHUB_REPOSITORY, and GITHUB_API_URL on GitHub Enterprise.
    """
    from bench_cli.terminal import Terminal
    from bench_core.project.context import Context
    from bench_core.project.provenance import Overrides
    from bench_core.workflows import comment as workflow

    labels = Overrides(pr=pr, testbed=testbed, project=project)
    request = workflow.CommentRequest(file, labels, server, only_changes, output, site, dry_run)
    workflow.comment(Context(), Terminal(), request)
