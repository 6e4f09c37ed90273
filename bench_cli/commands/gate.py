"""`bench gate`: the action's last step, which runs once the comment is posted."""

import os
from pathlib import Path
from typing import Annotated

import typer

from bench_cli.options import FailOnOption

app = typer.Typer()


@app.command(hidden=True)
def gate(
    file: Annotated[Path, typer.Argument(metavar="COMPARISON.json")],
    fail_on: FailOnOption = None,
    accept_label: Annotated[str, typer.Option(metavar="LABEL", help="Lets slower benchmarks pass.")] = "",
) -> None:
    """Exit with 1 on the verdicts in fail-on of the base's [tool.bench], unless a label accepts them."""
    from bench_cli import output
    from bench_cli.measuring import settings_at
    from bench_core.formats import read_comparison
    from bench_core.github.client import connect
    from bench_core.project.event import read_event
    from bench_core.project.git import Repository
    from bench_core.project.policy import failing_rows
    from bench_core.records import Verdict

    comparison, event = read_comparison(file), read_event(os.environ)
    repository = Repository.require(Path.cwd())
    verdicts = set(output.gate(fail_on, settings_at(repository, repository.resolve(comparison.base.commit or ""))))
    number = comparison.pr or (event.queued_pr if event else None)
    if number and accept_label and failing_rows(comparison, verdicts & {Verdict.SLOWER}):
        # Asked afresh: a merge group's event has no labels, and a repeated job's event has the old ones.
        with connect(os.environ) as client:
            accepted = client.pull_request(number).has_label(accept_label)
        if accepted:
            verdicts.remove(Verdict.SLOWER)
            output.tell(f"The label {accept_label} accepts the slowdown.")
        else:
            output.tell(f"If the slowdown is intended, add the label {accept_label} to the pull request.")
    output.conclude([comparison], verdicts)
