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
)
from bench_core.errors import BenchError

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
    from pydantic import ValidationError

    from bench_cli.output import conclude, gate, print_comparison
    from bench_core.analysis.runs import compare_fixed, compare_runs
    from bench_core.formats import read_run
    from bench_core.formats.problems import explain
    from bench_core.project.settings import load_settings

    settings = load_settings(Path.cwd())
    failing = gate(fail_on, settings)
    compare = compare_fixed if rule is Rule.FIXED else compare_runs
    base, head = read_run(old), read_run(new)
    try:
        comparison = compare(base, head, settings.policy(threshold))
        comparison = comparison.replace(
            base=comparison.base.replace(file=str(old)),
            head=comparison.head.replace(file=str(new)),
            pr=pr or comparison.pr,
            testbed=testbed or settings.testbed or comparison.testbed,
            project=project or settings.project or comparison.project,
        )
    except ValidationError as error:
        raise BenchError(explain(error, None)) from error
    print_comparison(comparison, style)
    conclude([comparison], failing)
