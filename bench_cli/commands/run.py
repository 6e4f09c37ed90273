"""`bench run`."""

from pathlib import Path

import typer

from bench_cli import options
from bench_core.errors import BenchError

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
    pr: options.PrOption = None,
    testbed: options.TestbedOption = None,
    project: options.ProjectOption = None,
    db: options.DbOption = None,
    server: options.ServerOption = None,
) -> None:
    """Measure the working tree and store the run.

    Arguments after -- go to pytest. --fail-on judges the run as `bench report` would.
    """
    import os

    from bench_cli import output as out
    from bench_cli.measuring import binding_settings, suite_here
    from bench_cli.progress import progress_display
    from bench_cli.stores import open_store
    from bench_core.analysis.baselines import against_baseline
    from bench_core.project.event import read_event
    from bench_core.project.git import Repository
    from bench_core.project.origin import find_origin
    from bench_core.project.policy import matches
    from bench_core.records import Status, Verdict
    from bench_core.workflows.run import measure_run

    here = Path.cwd()
    # A repository that git refuses to read must not pass for none: the run would be stored without its commit.
    in_git = any((folder / ".git").exists() for folder in (here, *here.parents))
    repository = Repository.require(here) if in_git else None
    suite = suite_here(
        repository,
        context.obj,
        python=python,
        setup=setup,
        timeout=timeout,
        fixed_allocator=fixed_allocator,
        project=project,
        testbed=testbed,
    )
    event = read_event(os.environ)
    origin = find_origin(repository, suite.folder, suite.settings, event, pr)
    # The gate in the settings is for comparisons: a first run has no baseline, and must not fail for that.
    gate = out.gate(fail_on or "", suite.settings)

    with open_store(db, server, writes=origin.project) as store:
        with progress_display() as progress:
            measured = measure_run(suite, origin, event, progress=progress)
        out.print_run(measured, style)
        if all(result.status is not Status.MEASURED for result in measured.results):
            raise BenchError("no benchmark could be measured, so the run was not stored")
        (receipt,) = store.add([measured])
        out.tell(f"Stored as run {receipt.id} of {measured.project} on {measured.testbed}.")
        if not gate:
            return
        policy = binding_settings(repository, measured.base, measured.pr).policy(threshold)
        failed = [r.name for r in measured.results if r.status is Status.FAILED and not matches(r.name, policy.mute)]
        if Verdict.FAILED in gate:
            out.fail_gate(failed, [Verdict.FAILED])
        if set(gate) - {Verdict.FAILED}:
            out.conclude([against_baseline(store, receipt.id, policy)], gate)
