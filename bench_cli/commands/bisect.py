"""`bench bisect`."""

from typing import Annotated

import typer

from bench_cli import options

app = typer.Typer()


@app.command()
def bisect(
    context: typer.Context,
    good: Annotated[str, typer.Argument(help="A revision from before the slowdown.")],
    bad: Annotated[str, typer.Argument(help="A later revision that is slower.")],
    metric: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Follow this, such as peak-memory.  [default: time, or else what is worse]"),
    ] = None,
    style: options.FormatOption = options.Format.TABLE,
    threshold: options.ThresholdOption = None,
    budget: options.BudgetOption = None,
    timeout: options.TimeoutOption = None,
    harness: options.HarnessOption = None,
    python: options.PythonOption = None,
    isolate: options.IsolateOption = None,
    needs: options.NeedsOption = None,
    setup: options.SetupOption = None,
    exclusive: options.ExclusiveOption = False,
    fixed_allocator: options.AllocatorOption = None,
    testbed: options.TestbedOption = None,
    project: options.ProjectOption = None,
) -> None:
    """Find the commit behind a slowdown, or behind a worse metric.

    Arguments after -- go to pytest, or select an asv suite's benchmarks. --budget applies to each step.
    """
    from bench_cli.terminal import Terminal
    from bench_core.project.context import Context
    from bench_core.workflows import bisect as workflow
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
        exclusive=("*",) if exclusive else None,
        fixed_allocator=fixed_allocator,
        project=project,
        testbed=testbed,
    )
    workflow.bisect(Context(), Terminal(style), good, bad, suite, options.overrules(threshold), metric)
