"""Options that several commands share."""

from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bench_core.project.quantities import parse_duration, parse_threshold

if TYPE_CHECKING:
    from bench_core.project.rules import Overrules


class Format(StrEnum):
    TABLE = "table"
    MARKDOWN = "markdown"
    JSON = "json"


class Harness(StrEnum):
    PYTEST = "pytest"
    ASV = "asv"
    COMMANDS = "commands"


def _parser(parse: Callable[[str], float]) -> Callable[[str], float]:
    def parse_or_explain(text: str) -> float:
        try:
            return parse(text)
        except ValueError as error:
            raise typer.BadParameter(str(error)) from error

    return parse_or_explain


def overrules(threshold: float | None = None, fail_on: list[str] | None = None) -> "Overrules":
    """`--threshold`, and the words of every `--fail-on`."""
    from bench_core.project.rules import Overrules
    from bench_core.project.settings import parse_gate

    return Overrules(threshold, parse_gate(fail_on) if fail_on else None)


_duration = _parser(parse_duration)

FormatOption = Annotated[Format, typer.Option("--format", help="How to print the result.")]
ThresholdOption = Annotated[
    float | None,
    typer.Option(
        "--threshold",
        parser=_parser(parse_threshold),
        metavar="PERCENT",
        help="The smallest change that matters.  [default: 5%]",
    ),
]
FailOnOption = Annotated[
    list[str] | None,
    typer.Option(
        "--fail-on",
        metavar="VERDICTS",
        help="Exit with 1 on these verdicts or worse metrics, such as slower,failed,peak-memory.",
    ),
]
PrOption = Annotated[
    int | None, typer.Option("--pr", min=1, max=2**31 - 1, metavar="N", help="The pull request's number.")
]
TestbedOption = Annotated[
    str | None,
    typer.Option("--testbed", metavar="LABEL", help="A label for the machine, such as cpu or gpu."),
]
ProjectOption = Annotated[
    str | None, typer.Option("--project", metavar="NAME", help="The project.  [default: this repository]")
]
DbOption = Annotated[
    str | None,
    typer.Option("--db", envvar="BENCH_DB", metavar="URL", help="The SQL store.  [default: SQLite in .bench/]"),
]
ServerOption = Annotated[
    str | None,
    typer.Option(
        "--server",
        envvar="BENCH_SERVER",
        metavar="URL",
        help="Use a dashboard's store, with the token in BENCH_TOKEN.",
    ),
]

PythonOption = Annotated[
    str | None,
    typer.Option(
        "--python",
        metavar="PATH",
        help="The interpreter that runs the suite.  [default: bench's own, or the project's]",
    ),
]
HarnessOption = Annotated[Harness | None, typer.Option("--harness", help="The kind of suite.  [default: found]")]
IsolateOption = Annotated[
    bool | None,
    typer.Option("--isolate/--no-isolate", help="Build each side's environment from its own dependency files."),
]
NeedsOption = Annotated[
    list[str] | None,
    typer.Option(
        "--needs",
        metavar="NAME",
        help="An extra, group, requirement file or package for --isolate. May be repeated.  [default: guessed]",
    ),
]
SetupOption = Annotated[
    str | None,
    typer.Option("--setup", metavar="COMMAND", help="A shell command to run in each fresh tree first."),
]
BudgetOption = Annotated[
    float | None,
    typer.Option(
        "--budget",
        parser=_duration,
        metavar="TIME",
        help="Wall time after which no more pairs start, such as 10m. The first three always run.",
    ),
]
TimeoutOption = Annotated[
    float | None,
    typer.Option(
        "--timeout",
        parser=_duration,
        metavar="TIME",
        help="How long a test's set-up, one block of calls, or its teardown may take.",
    ),
]
ExclusiveOption = Annotated[
    bool, typer.Option("--exclusive", help="Keep only one side alive at a time, as for a fixed port.")
]
AllocatorOption = Annotated[
    bool | None,
    typer.Option(
        "--fixed-allocator/--no-fixed-allocator",
        help="Hold glibc's malloc thresholds still, for less noise, unless that hides a change.  [default: fixed]",
        show_default=False,
    ),
]
OutputOption = Annotated[
    Path | None,
    typer.Option("--output", dir_okay=False, metavar="FILE", help="Also write the result here, as JSON."),
]
