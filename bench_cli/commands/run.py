"""`bench run`."""

from typing import Annotated

import typer

from bench_cli import options
from bench_core.errors import BenchError

app = typer.Typer()


@app.command()
def run(
    context: typer.Context,
    span: Annotated[
        str | None,
        typer.Argument(metavar="[A..B]", show_default=False, help="Measure these commits, where the store lacks them."),
    ] = None,
    paired: Annotated[
        bool | None,
        typer.Option(
            "--paired/--no-paired",
            show_default=False,
            help="Also compare with the last measured commit, in lock step.  [default: only for a range]",
        ),
    ] = None,
    style: options.FormatOption = options.Format.TABLE,
    fail_on: options.FailOnOption = None,
    threshold: options.ThresholdOption = None,
    budget: options.BudgetOption = None,
    timeout: options.TimeoutOption = None,
    harness: options.HarnessOption = None,
    python: options.PythonOption = None,
    isolate: options.IsolateOption = None,
    needs: options.NeedsOption = None,
    setup: options.SetupOption = None,
    fixed_allocator: options.AllocatorOption = None,
    output: options.OutputOption = None,
    pr: options.PrOption = None,
    testbed: options.TestbedOption = None,
    project: options.ProjectOption = None,
    db: options.DbOption = None,
    server: options.ServerOption = None,
) -> None:
    """Measure and store the working tree, or a range of commits.

    Arguments after -- go to pytest, or select an asv suite's benchmarks.
    --fail-on judges the run as `bench report` would.
    """
    from bench_cli.terminal import Terminal
    from bench_core.project.context import Context
    from bench_core.workflows import run as workflow
    from bench_core.workflows.backfill import backfill
    from bench_core.workflows.suite import SuiteOptions

    suite = SuiteOptions(
        pytest_args=tuple(context.obj) or None,
        harness=harness and harness.value,
        python=python,
        isolate=isolate,
        needs=tuple(needs or ()) or None,
        setup=setup,
        budget=budget,
        timeout=timeout,
        fixed_allocator=fixed_allocator,
        project=project,
        testbed=testbed,
    )
    terminal, typed = Terminal(style, db, server), options.overrules(threshold, fail_on)
    if span is None:
        workflow.run(Context(), terminal, suite, typed, pr, output, paired=bool(paired))
    elif pr or output or typed.fail_on:
        raise BenchError(f"--pr, --output and --fail-on are for a single run, so they do not go with {span!r}")
    else:
        backfill(Context(), terminal, span, suite, typed, paired=paired)
