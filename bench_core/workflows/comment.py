"""`bench comment`: a comparison as the pull request's comment and the job's summary."""

from dataclasses import dataclass
from pathlib import Path

from bench_core.analysis.moves import all_moves
from bench_core.errors import BenchError
from bench_core.formats import read_comparison
from bench_core.github.artifact import read_artifact, vouch
from bench_core.github.client import ReadOnlyError, connect
from bench_core.github.job import report_links, repository_address, write_summary
from bench_core.github.sticky import Draft, Outcome, is_current, post
from bench_core.project.context import Context
from bench_core.project.event import Event
from bench_core.project.provenance import Overrides
from bench_core.project.revisions import identified
from bench_core.records import MAX_LABEL_LENGTH, Comparison
from bench_core.report.links import Links
from bench_core.wording import short_commit
from bench_core.workflows.deliver import write_file
from bench_core.workflows.frontend import Frontend


@dataclass(frozen=True)
class CommentRequest:
    file: Path
    labels: Overrides
    server: str | None
    only_changes: bool
    output: Path | None
    site: str | None = None
    dry_run: bool = False


def comment(context: Context, frontend: Frontend, request: CommentRequest) -> None:
    event, file, labels = context.event, request.file, request.labels
    relayed = event is not None and event.name == "workflow_run"
    if event and relayed:
        comparison, current = _from_artifact(context, file, labels.pr, event)
    else:
        comparison, current = _addressed(read_comparison(file), labels.pr, event), True
    if shard := comparison.shard:
        raise BenchError(f"{file} is only shard {shard.index} of {shard.count}. Join them with `bench merge`")
    comparison = _labelled(comparison, labels)
    if request.output:
        write_file(request.output, comparison.model_dump_json())
    if request.dry_run:
        return
    summarised = write_summary(comparison, _links(context, comparison, request, to_job=False), context.env)

    if not current:
        frontend.tell("No comment: the pull request has moved on to a newer commit.")
    elif comparison.pr is not None:
        try:
            frontend.tell(_post(context, comparison, comparison.pr, request))
        except ReadOnlyError as error:
            # The pull request's own check shows its summary, so the report has still reached its readers.
            if not summarised or relayed:
                raise
            expected = event and (event.from_fork or context.env.get("GITHUB_ACTOR") == "dependabot[bot]")
            frontend.tell(f"{'' if expected else '::warning::'}The report is in the step summary only: {error}")
    elif event and event.name == "merge_group":
        frontend.tell("No comment: a merge queue's report goes to the step summary only.")
    else:
        raise BenchError(f"{file} names no pull request. Give its number with --pr")


def _addressed(comparison: Comparison, pr: int | None, event: Event | None) -> Comparison:
    """Other tools' files name the job's merge commit or none, where the pull request's head is wanted."""
    if event is None or event.pr is None or pr not in (None, event.pr):
        return comparison.replace(pr=pr or comparison.pr)
    return comparison.replace(pr=event.pr, head=identified(comparison.head, comparison.head.commit, None, event))


def _from_artifact(context: Context, file: Path, pr: int | None, event: Event) -> tuple[Comparison, bool]:
    """The comparison in trusted terms, and whether it is of the pull request's present head."""
    claimed = read_artifact(file)
    number = pr or claimed.pr
    if number is None:
        raise BenchError(f"the artifact {file} names no pull request")
    with connect(context.env) as client:
        pull = client.pull_request(number)
    project = context.settings.project or event.project
    return vouch(claimed, event, pull).replace(project=project), pull.head == event.head


def _labelled(comparison: Comparison, labels: Overrides) -> Comparison:
    project, testbed = labels.project or comparison.project, labels.testbed or comparison.testbed
    if max(len(project), len(testbed)) > MAX_LABEL_LENGTH:
        raise BenchError(f"--project and --testbed take at most {MAX_LABEL_LENGTH} characters")
    return comparison.replace(project=project, testbed=testbed)


def _links(context: Context, comparison: Comparison, request: CommentRequest, *, to_job: bool) -> Links:
    dashboard = report_links(comparison, request.server, {})
    titled = report_links(comparison, request.server, context.env if to_job else {}, site=request.site)
    return Links(titled, repository_address(context.env), next(iter(dashboard.values()), None))


def _post(context: Context, comparison: Comparison, number: int, request: CommentRequest) -> str:
    with connect(context.env) as client:
        pull = client.pull_request(number)
        moved = f"The pull request's head is `{short_commit(pull.head)}`, which this comparison did not measure."
        notes = () if is_current(comparison, pull) else (moved,)
        draft = Draft(comparison, _links(context, comparison, request, to_job=True), notes)
        moved_metric = any(not move.row.muted for move in all_moves(comparison.rows))
        outcome = post(client, pull, draft, only_changes=request.only_changes and not moved_metric)
    return {
        Outcome.CREATED: f"Commented on pull request {number}.",
        Outcome.UPDATED: f"Updated the comment on pull request {number}.",
        Outcome.UNCHANGED: f"The comment on pull request {number} says this already.",
        Outcome.SILENT: "No comment: nothing is slower, faster or failed.",
        Outcome.PARTIAL: "Left the comment as it is: it has a whole result for this commit, and this one is partial.",
        Outcome.OUTDATED: f"Left the comment as it is. {moved}",
    }[outcome]
