"""`bench compare`."""

import re
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from bench_cli import options
from bench_core.errors import BenchError

app = typer.Typer()


class Definition(StrEnum):
    BASE = "base"
    HEAD = "head"


def _parse_shard(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    match = re.fullmatch(r"(\d{1,6})/(\d{1,6})", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise BenchError(f"--shard {text}: write I/N, with I from 1 to N, such as 2/4")
    return int(match[1]), int(match[2])


@app.command()
def compare(
    context: typer.Context,
    base: Annotated[str | None, typer.Argument(help="[default: the merge base with the default branch]")] = None,
    head: Annotated[str | None, typer.Argument(help="[default: the working tree]")] = None,
    style: options.FormatOption = options.Format.TABLE,
    threshold: options.ThresholdOption = None,
    fail_on: options.FailOnOption = None,
    budget: options.BudgetOption = None,
    timeout: options.TimeoutOption = None,
    everything: Annotated[
        bool, typer.Option("--all", help="Measure every benchmark in full, whatever the change reaches.")
    ] = False,
    again: Annotated[
        bool, typer.Option("--again", help="Repeat the last comparison on its flagged and unsure benchmarks.")
    ] = False,
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Measure only the benchmark of exactly this name. May be repeated."),
    ] = None,
    shard: Annotated[str | None, typer.Option(metavar="I/N", help="Measure one part, for `bench merge`.")] = None,
    costs: Annotated[
        Path | None,
        typer.Option(dir_okay=False, metavar="FILE", help="An earlier result, by which shards get equal work."),
    ] = None,
    benchmarks: Annotated[
        Definition | None, typer.Option(help="Run this side's benchmark files on both sides.  [default: each its own]")
    ] = None,
    harness: options.HarnessOption = None,
    python: options.PythonOption = None,
    isolate: options.IsolateOption = None,
    needs: options.NeedsOption = None,
    base_python: Annotated[str | None, typer.Option(metavar="PATH", help="Another interpreter for the base.")] = None,
    setup: options.SetupOption = None,
    reuse_setup: Annotated[
        bool | None,
        typer.Option("--reuse-setup/--no-reuse-setup", help="Reuse the set-up's products if its inputs are equal."),
    ] = None,
    exclusive: options.ExclusiveOption = False,
    fixed_allocator: options.AllocatorOption = None,
    output: options.OutputOption = None,
    samples: Annotated[
        Path | None,
        typer.Option(dir_okay=False, metavar="FILE", help="Also write every timed block here, as JSON."),
    ] = None,
    pr: options.PrOption = None,
    testbed: options.TestbedOption = None,
    project: options.ProjectOption = None,
    db: options.DbOption = None,
    server: options.ServerOption = None,
) -> None:
    """Compare two revisions in lock step, and store the result.

    Arguments after -- go to pytest, or select an asv suite's benchmarks: bench compare main -- benchmarks -k gae
    """
    from bench_cli.terminal import Terminal
    from bench_core.project.context import Context
    from bench_core.workflows.compare import compare as run
    from bench_core.workflows.compare_request import CompareRequest
    from bench_core.workflows.suite import SuiteOptions

    suite = SuiteOptions(
        pytest_args=tuple(context.obj) or None,
        harness=harness and harness.value,
        python=python,
        isolate=isolate,
        needs=tuple(needs or ()) or None,
        setup=setup,
        reuse_setup=reuse_setup,
        budget=budget,
        timeout=timeout,
        exclusive=("*",) if exclusive else None,
        fixed_allocator=fixed_allocator,
        project=project,
        testbed=testbed,
    )
    request = CompareRequest(
        base,
        head,
        suite,
        options.overrules(threshold, fail_on),
        base_python=base_python,
        benchmarks=benchmarks and benchmarks.value,
        everything=everything,
        pr=pr,
        again=again,
        only=tuple(dict.fromkeys(only or ())),
        shard=_parse_shard(shard),
        costs=costs,
        output=output,
        samples=samples,
    )
    run(Context(), Terminal(style, db, server), request)
