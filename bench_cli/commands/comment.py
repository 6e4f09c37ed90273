"""`bench comment`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bench_cli.options import ProjectOption, PrOption, TestbedOption
from bench_core.errors import BenchError

if TYPE_CHECKING:
    from bench_core.project.event import Event
    from bench_core.records import Comparison

app = typer.Typer()


@app.command()
def comment(
    file: Annotated[Path, typer.Argument(metavar="COMPARISON.json", help="From `bench compare --output`.")],
    pr: PrOption = None,
    testbed: TestbedOption = None,
    project: ProjectOption = None,
    server: Annotated[
        str | None, typer.Option(envvar="BENCH_SERVER", metavar="URL", help="The dashboard to link to.")
    ] = None,
    only_changes: Annotated[
        bool,
        typer.Option("--only-changes", help="Start no comment until something is slower, faster or failed."),
    ] = False,
    output: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the comparison, as checked and labelled.")
    ] = None,
) -> None:
    """Create or update the pull request's comment.

    Needs GITHUB_TOKEN and GITHUB_REPOSITORY, and GITHUB_API_URL on GitHub Enterprise.
    """
    from bench_cli.output import tell, write_file
    from bench_core.formats import read_comparison
    from bench_core.github.client import ReadOnlyError
    from bench_core.github.job import report_links, write_summary
    from bench_core.project.event import read_event

    event = read_event(os.environ)
    if event and event.name == "workflow_run":
        comparison, current = _from_artifact(file, pr, event)
    else:
        comparison, current = _addressed(read_comparison(file), pr, event), True
    if shard := comparison.shard:
        raise BenchError(f"{file} is only shard {shard.index} of {shard.count}. Join them with `bench merge`")
    comparison = _labelled(comparison, project, testbed)
    if output:
        write_file(output, comparison.model_dump_json())
    summarised = write_summary(comparison, report_links(comparison, server, {}), os.environ)

    if not current:
        tell("No comment: the pull request has moved on to a newer commit.")
    elif comparison.pr is not None:
        try:
            tell(_post(comparison, comparison.pr, server, only_changes))
        except ReadOnlyError as error:
            # The pull request's own check shows its summary, so the report has still reached its readers.
            if not summarised or (event and event.name == "workflow_run"):
                raise
            expected = event and (event.from_fork or os.environ.get("GITHUB_ACTOR") == "dependabot[bot]")
            tell(f"{'' if expected else '::warning::'}The report is in the step summary only: {error}")
    elif event and event.name == "merge_group":
        tell("No comment: a merge queue's report goes to the step summary only.")
    else:
        raise BenchError(f"{file} names no pull request. Give its number with --pr")


def _addressed(comparison: "Comparison", pr: int | None, event: "Event | None") -> "Comparison":
    """Other tools' files name the job's merge commit or none, where the pull request's head is wanted."""
    if event is None or event.pr is None or pr not in (None, event.pr):
        return comparison.replace(pr=pr or comparison.pr)
    head = comparison.head
    if head.commit in (None, event.checkout) and event.head not in (None, head.commit):
        head = head.replace(commit=event.head, measured=head.commit)
    return comparison.replace(pr=event.pr, head=head)


def _from_artifact(file: Path, pr: int | None, event: "Event") -> "tuple[Comparison, bool]":
    """The comparison in trusted terms, and whether it is of the pull request's present head."""
    from bench_core.github.artifact import read_artifact, vouch
    from bench_core.github.client import connect
    from bench_core.project.settings import load_settings

    claimed = read_artifact(file)
    number = pr or claimed.pr
    if number is None:
        raise BenchError(f"the artifact {file} names no pull request")
    with connect(os.environ) as client:
        pull = client.pull_request(number)
    project = load_settings(Path.cwd()).project or event.project
    return vouch(claimed, event, pull).replace(project=project), pull.head == event.head


def _labelled(comparison: "Comparison", project: str | None, testbed: str | None) -> "Comparison":
    from bench_core.records import MAX_LABEL_LENGTH

    if max(len(project or ""), len(testbed or "")) > MAX_LABEL_LENGTH:
        raise BenchError(f"--project and --testbed take at most {MAX_LABEL_LENGTH} characters")
    return comparison.replace(project=project or comparison.project, testbed=testbed or comparison.testbed)


def _post(comparison: "Comparison", number: int, server: str | None, only_changes: bool) -> str:
    from bench_core.github.client import connect
    from bench_core.github.job import report_links
    from bench_core.github.sticky import Draft, Outcome, is_current, post
    from bench_core.wording import short_commit

    with connect(os.environ) as client:
        pull = client.pull_request(number)
        moved = f"The pull request's head is `{short_commit(pull.head)}`, which this comparison did not measure."
        notes = () if is_current(comparison, pull) else (moved,)
        draft = Draft(comparison, report_links(comparison, server, os.environ), notes)
        outcome = post(client, pull, draft, only_changes=only_changes)
    return {
        Outcome.CREATED: f"Commented on pull request {number}.",
        Outcome.UPDATED: f"Updated the comment on pull request {number}.",
        Outcome.UNCHANGED: f"The comment on pull request {number} says this already.",
        Outcome.SILENT: "No comment: nothing is slower, faster or failed.",
        Outcome.OUTDATED: f"Left the comment as it is. {moved}",
    }[outcome]
