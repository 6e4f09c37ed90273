"""`bench diff`: compare two result files."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from bench_cli.options import (
    FailOnOption,
    Format,
    FormatOption,
    ProjectOption,
    PrOption,
    TestbedOption,
    ThresholdOption,
    overrules,
)

app = typer.Typer()


class Rule(StrEnum):
    FILES = "files"
    FIXED = "fixed"


@app.command()
def diff(
    old: Annotated[Path, typer.Argument(metavar="OLD", help="The base's result file.")],
    new: Annotated[Path, typer.Argument(metavar="NEW", help="The head's result file.")],
    rule: Annotated[
        Rule, typer.Option(help="files allows for noise; fixed flags mean Ops/s beyond ±threshold.")
    ] = Rule.FILES,
    threshold: ThresholdOption = None,
    fail_on: FailOnOption = None,
    style: FormatOption = Format.TABLE,
    pr: PrOption = None,
    testbed: TestbedOption = None,
    project: ProjectOption = None,
) -> None:
    """Compare two result files. Needs no store and no git."""
    from bench_cli.terminal import Terminal
    from bench_core.project.context import Context
    from bench_core.project.provenance import Overrides
    from bench_core.workflows import diff as workflow

    typed, labels = overrules(threshold, fail_on), Overrides(pr=pr, testbed=testbed, project=project)
    workflow.diff(Context(), Terminal(style), old, new, fixed=rule is Rule.FIXED, typed=typed, labels=labels)
