"""`bench accept`, `bench rename`, `bench delete` and `bench edits`: looking after stored history."""

import json
from collections.abc import Iterable
from typing import Annotated

import typer

from bench_cli.options import DbOption, Format, FormatOption, ProjectOption, ServerOption, TestbedOption

app = typer.Typer()

ReasonOption = Annotated[str | None, typer.Option("--reason", metavar="TEXT", help="Why, for those who read it later.")]
UndoOption = Annotated[bool, typer.Option("--undo", help="Take back what the same command did.")]


@app.command()
def accept(
    commit: Annotated[str, typer.Argument(metavar="COMMIT", help="Where `bench shifts` shows the shift.")],
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="[NAME]...", help="Benchmarks, or patterns with * and ?.  [default: all]"),
    ] = None,
    reason: ReasonOption = None,
    undo: UndoOption = False,
    testbed: TestbedOption = None,
    project: ProjectOption = None,
    db: DbOption = None,
    server: ServerOption = None,
) -> None:
    """Mark a commit's shifts as intended. It needs a --reason."""
    from bench_cli.terminal import Terminal
    from bench_core.project.context import Context
    from bench_core.workflows import edit

    request = edit.EditRequest(project, reason, undo)
    _say(edit.accept(Context(), Terminal(db=db, server=server), request, commit, names or (), testbed or None))


@app.command()
def rename(
    old: Annotated[str, typer.Argument(metavar="OLD", help="The old name, or the part of many names that changed.")],
    new: Annotated[str, typer.Argument(metavar="NEW", help="What it is now.")],
    reason: ReasonOption = None,
    undo: UndoOption = False,
    project: ProjectOption = None,
    db: DbOption = None,
    server: ServerOption = None,
) -> None:
    """Join a benchmark's history across a rename."""
    from bench_cli.terminal import Terminal
    from bench_core.project.context import Context
    from bench_core.workflows import edit

    _say(edit.rename(Context(), Terminal(db=db, server=server), edit.EditRequest(project, reason, undo), old, new))


@app.command()
def delete(
    run: Annotated[str, typer.Argument(metavar="RUN", help="Its commit, or such as run:12 or comparison:3.")],
    reason: ReasonOption = None,
    undo: UndoOption = False,
    testbed: TestbedOption = None,
    project: ProjectOption = None,
    db: DbOption = None,
    server: ServerOption = None,
) -> None:
    """Hide a bad run or comparison. It stays stored, and --undo brings it back."""
    from bench_cli.terminal import Terminal
    from bench_core.project.context import Context
    from bench_core.workflows import edit

    request = edit.EditRequest(project, reason, undo)
    _say(edit.delete(Context(), Terminal(db=db, server=server), request, run, testbed or None))


@app.command()
def edits(
    style: FormatOption = Format.TABLE, project: ProjectOption = None, db: DbOption = None, server: ServerOption = None
) -> None:
    """List what is accepted, renamed and deleted."""
    from bench_cli.stores import open_store
    from bench_cli.terminal import show
    from bench_core.edits import in_force
    from bench_core.project.context import Context
    from bench_core.report.edits import edit_listing
    from bench_core.report.listings import to_markdown, to_terminal
    from bench_core.workflows.reading import pick_project

    with open_store(db, server) as store:
        name = pick_project(Context(), store, project)
        standing = in_force(store.edits(name))[::-1]
    if style is Format.JSON:
        print(json.dumps([edit.model_dump(mode="json") for edit in standing], indent=2))
    elif not standing:
        print("Nothing is accepted, renamed or deleted.")
    elif style is Format.MARKDOWN:
        print(to_markdown([edit_listing(name, standing)]))
    else:
        show(to_terminal([edit_listing(name, standing)]))


def _say(lines: Iterable[str]) -> None:
    from bench_core.report.terminal import literal

    for line in lines:
        print(literal(line).plain)
