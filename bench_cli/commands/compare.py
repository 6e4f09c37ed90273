"""`bench compare`."""

import re
from pathlib import Path
from typing import Annotated

import typer

from bench_cli import options
from bench_core.errors import BenchError

app = typer.Typer()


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
    shard: Annotated[str | None, typer.Option(metavar="I/N", help="Measure one part, for `bench merge`.")] = None,
    python: options.PythonOption = None,
    base_python: Annotated[str | None, typer.Option(metavar="PATH", help="Another interpreter for the base.")] = None,
    setup: options.SetupOption = None,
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

    Arguments after -- go to pytest, as in: bench compare main -- benchmarks -k gae
    """
    import os

    from bench_cli import output as out
    from bench_cli.measuring import settings_at, suite_here
    from bench_cli.progress import progress_display
    from bench_cli.stores import open_store
    from bench_core.project.event import read_event
    from bench_core.project.git import Repository
    from bench_core.project.origin import find_origin
    from bench_core.project.settings import load_settings
    from bench_core.workflows import compare as engine

    part = _parse_shard(shard)
    out.check_writable(output)
    out.check_writable(samples)
    repository = Repository.require(Path.cwd())
    for typed in filter(None, (base, head)):
        if os.path.lexists(typed.partition("::")[0]) and not repository.lookup(typed):
            raise BenchError(f"{typed!r} is a path, not a commit. Arguments for pytest go after --")
    suite = suite_here(
        repository,
        context.obj,
        exclusive=exclusive,
        base_python=base_python,
        python=python,
        setup=setup,
        budget=budget,
        timeout=timeout,
        fixed_allocator=fixed_allocator,
        project=project,
        testbed=testbed,
    )
    event = read_event(os.environ)
    origin = find_origin(repository, suite.folder, suite.settings, event, pr, head)
    revisions = engine.choose_revisions(repository, base, head, origin, event)
    # A proposed change is judged by the rules that it is asking to join, so that it cannot mute itself.
    proposed = origin.pr is not None or (event is not None and event.name == "merge_group")
    rules = settings_at(repository, revisions.base) if proposed else suite.settings
    gate = out.gate(fail_on, rules)

    with open_store(db, server, writes=None if part else origin.project) as store:
        with progress_display() as progress:
            comparison, measured = engine.compare(
                revisions, suite, origin, rules.policy(threshold), progress=progress, shard=part
            )
        if proposed and rules != load_settings(Path.cwd()):
            note = "This change edits [tool.bench]. Thresholds, mutes and the gate are still the base's."
            comparison = comparison.replace(notes=(*comparison.notes, note))
        # Printing comes first, so that a store that has gone away does not cost the result.
        out.print_comparison(comparison, style, output)
        if samples:
            out.write_file(samples, measured.samples_json())
        if not part:
            store.add([comparison])
    out.conclude([comparison], gate)
