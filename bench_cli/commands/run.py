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
    python: options.PythonOption = None,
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

    Arguments after -- go to pytest. --fail-on judges the run as `bench report` would.
    """
    from bench_cli.terminal import Terminal
    from bench_core.project.context import Context
    from bench_core.workflows import run as workflow
    from bench_core.workflows.suite import SuiteOptions

    suite = SuiteOptions(
        pytest_args=tuple(context.obj) or None,
        python=python,
        setup=setup,
        timeout=timeout,
        fixed_allocator=fixed_allocator,
        project=project,
        testbed=testbed,
    )
    workflow.run(Context(), Terminal(style, db, server), suite, options.overrules(threshold, fail_on), pr, output)
