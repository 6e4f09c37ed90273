"""`bench shifts`: lasting changes on the default branch."""

import json
from pathlib import Path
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
from bench_core.errors import BenchError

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
    from bench_cli.output import show, tell
    from bench_cli.stores import open_store, pick_project
    from bench_core import wording
    from bench_core.analysis.shifts import find_shifts
    from bench_core.judge.shifts import MIN_LENGTH
    from bench_core.project.settings import load_settings
    from bench_core.report.listings import shift_listing, to_markdown, to_terminal

    policy = load_settings(Path.cwd()).policy(threshold)
    with open_store(db, server) as store:
        name = pick_project(store, project)
        labels = store.testbeds(name)
        if testbed and testbed not in labels:
            raise BenchError(f"{name} has no testbed {testbed!r}. It has {', '.join(labels)}")
        groups = find_shifts(store, name, policy, testbed=testbed, last=last)
        for label in [testbed] if testbed else labels:
            runs = len(store.runs(name, testbed=label, mainline=True, last=min(last, 2 * MIN_LENGTH)))
            if runs < 2 * MIN_LENGTH:
                tell(
                    f"note: {label!r} has {wording.count(runs, 'run')} of the default branch, "
                    f"and a shift needs {2 * MIN_LENGTH} to show."
                )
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
