"""`bench bisect`."""

from pathlib import Path
from typing import Annotated

import typer

from bench_cli import options
from bench_core.errors import BenchError

app = typer.Typer()


@app.command()
def bisect(
    context: typer.Context,
    good: Annotated[str, typer.Argument(help="A revision from before the slowdown.")],
    bad: Annotated[str, typer.Argument(help="A later revision that is slower.")],
    style: options.FormatOption = options.Format.TABLE,
    threshold: options.ThresholdOption = None,
    budget: options.BudgetOption = None,
    timeout: options.TimeoutOption = None,
    python: options.PythonOption = None,
    setup: options.SetupOption = None,
    exclusive: options.ExclusiveOption = False,
    fixed_allocator: options.AllocatorOption = None,
    testbed: options.TestbedOption = None,
    project: options.ProjectOption = None,
) -> None:
    """Find the commit behind a slowdown.

    Arguments after -- go to pytest. --budget applies to each step.
    """
    from bench_cli import output as out
    from bench_cli.measuring import suite_here
    from bench_cli.progress import progress_display
    from bench_core.project.git import Repository
    from bench_core.project.origin import find_origin
    from bench_core.records import Verdict
    from bench_core.workflows.bisect import Bisection

    repository = Repository.require(Path.cwd())
    suite = suite_here(
        repository,
        context.obj,
        exclusive=exclusive,
        python=python,
        setup=setup,
        budget=budget,
        timeout=timeout,
        fixed_allocator=fixed_allocator,
        project=project,
        testbed=testbed,
    )
    origin = find_origin(repository, suite.folder, suite.settings)
    with progress_display() as progress:
        bisection = Bisection(repository, suite, origin, suite.settings.policy(threshold), progress)
        finding = bisection.run(repository.resolve(good), repository.resolve(bad))

    *broken, first = (f"{commit} {repository.subject(commit)}" for commit in finding.suspects)
    confirmed = finding.comparison.counts[Verdict.SLOWER] > 0
    answer = f"The first slow commit is {first}"
    if broken:
        answer += f", or one of those just before it that do not run: {'; '.join(broken)}"
    notes = [answer]
    if finding.unexplained:
        notes.append(
            f"It does not explain {', '.join(finding.unexplained)}. "
            f"Search on with: bench bisect {finding.suspects[-1][:8]} {bad}"
        )
    out.print_comparison(finding.comparison.replace(notes=notes if confirmed else ()), style)
    if not confirmed:
        raise BenchError(
            f"the search ended at {first}, but that commit alone is not slower. "
            "The slowdown may have built up in small steps; try a lower --threshold"
        )
