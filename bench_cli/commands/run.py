"""`bench run`."""

import typer

from bench_cli import options

app = typer.Typer()


@app.command()
def run(
    context: typer.Context,
    style: options.FormatOption = options.Format.TABLE,
    fail_on: options.FailOnOption = None,
    threshold: options.ThresholdOption = None,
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
    """Measure the working tree and store the run.

    Arguments after -- go to pytest, or select an asv suite's benchmarks.
    --fail-on judges the run as `bench report` would.
    """
    from bench_cli.terminal import Terminal
    from bench_core.project.context import Context
    from bench_core.workflows import run as workflow
    from bench_core.workflows.suite import SuiteOptions

    suite = SuiteOptions(
        pytest_args=tuple(context.obj) or None,
        harness=harness and harness.value,
        python=python,
        isolate=isolate,
        needs=tuple(needs or ()) or None,
        setup=setup,
        timeout=timeout,
        fixed_allocator=fixed_allocator,
        project=project,
        testbed=testbed,
    )
    workflow.run(Context(), Terminal(style, db, server), suite, options.overrules(threshold, fail_on), pr, output)
