"""Whose results these are: the labels under which a measurement is stored."""

from pathlib import Path

from pydantic import ValidationError

from bench_core.errors import BenchError
from bench_core.project.event import Event
from bench_core.project.git import Repository
from bench_core.project.settings import Settings
from bench_core.records import DETACHED, Label, PullNumber, Record


class Origin(Record):
    project: Label
    testbed: Label
    pr: PullNumber | None = None
    branch: Label | None = None
    default_branch: Label | None = None


def find_origin(
    repository: Repository | None,
    folder: Path,
    settings: Settings,
    event: Event | None = None,
    pr: int | None = None,
    head: str | None = None,
) -> Origin:
    """The settings come first, then the GitHub event, then git. `head` is the revision, if not the checkout."""
    if event:
        project, branch, default_branch = event.project, event.branch, event.default_branch
    elif repository:
        project, branch, default_branch = (
            repository.project(),
            repository.branch(),
            repository.default_branch(),
        )
    else:
        project, branch, default_branch = folder.name, None, None
    elsewhere = repository is not None and head is not None and repository.lookup(head) != repository.lookup("HEAD")
    if repository and elsewhere:
        branch = head if repository.lookup(f"refs/heads/{head}") else None
    try:
        return Origin(
            project=settings.project or project,
            testbed=settings.testbed or "cpu",
            pr=pr or (event.pr if event else None),
            branch=branch or (DETACHED if repository else None),
            default_branch=settings.default_branch or default_branch,
        )
    except ValidationError as error:
        problem = error.errors()[0]
        raise BenchError(f"the {problem['loc'][0]} cannot be stored: {problem['msg']}") from error
