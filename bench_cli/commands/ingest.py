"""`bench ingest`: store result files and comparisons."""

import json
from pathlib import Path
from typing import Annotated

import typer

from bench_cli.options import (
    DbOption,
    Format,
    FormatOption,
    ProjectOption,
    PrOption,
    ServerOption,
    TestbedOption,
)

app = typer.Typer()


@app.command()
def ingest(
    ctx: typer.Context,
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Files, or folders of them.")],
    commit: Annotated[str | None, typer.Option(metavar="SHA", help="The commit that was measured.")] = None,
    branch: Annotated[str | None, typer.Option(metavar="NAME", help="The branch that it is on.")] = None,
    pr: PrOption = None,
    base: Annotated[str | None, typer.Option(metavar="SHA", help="The commit to compare it with.")] = None,
    testbed: TestbedOption = None,
    project: ProjectOption = None,
    style: FormatOption = Format.TABLE,
    db: DbOption = None,
    server: ServerOption = None,
) -> None:
    """Store result files of this or another tool.

    The formats are pytest-benchmark, github-action-benchmark's data.js, Google Benchmark, pyperf, hyperfine,
    asv and this tool's JSON, gzipped or not. Options override what the files say.
    """
    from bench_cli.terminal import Terminal, stdout
    from bench_core.project.context import Context
    from bench_core.project.provenance import Overrides
    from bench_core.report import gfm
    from bench_core.report.terminal import literal
    from bench_core.workflows import ingest as workflow

    listing: list[dict[str, object]] = []

    def announce(stored: workflow.StoredFile) -> None:
        listing.extend({"file": str(stored.path), **receipt.model_dump()} for receipt in stored.receipts)
        if style is Format.MARKDOWN:
            print(f"- {gfm.prose(str(stored))}")
        elif style is Format.TABLE:
            stdout().print(literal(str(stored)), soft_wrap=True)

    overrides = Overrides(commit or None, branch or None, pr, base or None, testbed or None, project or None)
    paths = [*files, *map(Path, ctx.obj or ())]
    unread = workflow.ingest(Context(), Terminal(style, db, server), paths, overrides, announce)
    if style is Format.JSON:
        print(json.dumps(listing, indent=2))
    if unread:
        raise unread
