"""What a GitHub Actions job is about, and which commit its checkout should be compared with."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from bench_core.errors import BenchError
from bench_core.project.git import GitError, Repository
from bench_core.records import MAX_LABEL_LENGTH

__all__ = ["Event", "base_commit", "qualified_branch", "read_event"]


@dataclass(frozen=True)
class Event:
    """The event behind a job. By `pr` and `branch`, only the default branch's own runs are `Run.mainline`."""

    name: str
    project: str
    default_branch: str | None = None
    pr: int | None = None
    branch: str | None = None
    """A fork's branch is written `owner:branch`, since it may be called `main` too."""
    head: str | None = None
    """The commit that the event is about: for a pull request its real head, not the merge commit."""
    head_project: str | None = None
    base_branch: str | None = None
    previous: str | None = None
    """The commit that a push or a merge group was built on."""
    checkout: str | None = None
    """The commit that the checkout action takes by default."""
    trigger: str | None = None
    """For `workflow_run`, the event that started the finished workflow."""

    @property
    def from_fork(self) -> bool:
        return self.head_project != self.project

    @property
    def queued_pr(self) -> int | None:
        """The pull request that a merge group adds to the queue, which only its branch's name tells."""
        found = re.search(r"/pr-(\d+)-\w+$", self.branch or "") if self.name == "merge_group" else None
        return int(found[1]) if found else None


def read_event(env: Mapping[str, str]) -> Event | None:
    """The event described by a job's environment variables, or None outside GitHub Actions."""
    name, path, project = (env.get(f"GITHUB_{key}") for key in ("EVENT_NAME", "EVENT_PATH", "REPOSITORY"))
    if not (name and path and project):
        return None
    try:
        payload = json.loads(Path(path).read_bytes())
    except (OSError, ValueError) as error:
        raise BenchError(f"cannot read the event in GITHUB_EVENT_PATH ({path}): {error}") from error
    ref = env.get("GITHUB_REF") or _text(payload, "ref") or name
    checkout = env.get("GITHUB_SHA") or None
    event = Event(
        name,
        project,
        default_branch=_text(payload, "repository.default_branch"),
        branch=_branch(ref),
        head=checkout,
        head_project=project,
        checkout=checkout,
    )
    return _refine(event, payload)


def _refine(event: Event, payload: Any) -> Event:
    if _find(payload, "pull_request"):
        head_project = _text(payload, "pull_request.head.repo.full_name")
        branch = _text(payload, "pull_request.head.ref")
        return replace(
            event,
            pr=_number(payload, "pull_request.number", "number"),
            branch=branch if head_project == event.project else qualified_branch(head_project, branch),
            head=_text(payload, "pull_request.head.sha"),
            head_project=head_project,
            base_branch=_text(payload, "pull_request.base.ref"),
        )
    if _find(payload, "issue.pull_request"):
        return replace(event, pr=_number(payload, "issue.number"), branch=None, head=None)
    match event.name:
        case "workflow_run":
            head_project = _text(payload, "workflow_run.head_repository.full_name")
            branch, trigger = (_text(payload, f"workflow_run.{key}") for key in ("head_branch", "event"))
            own = branch and head_project == event.project and not (trigger or "").startswith("pull_request")
            return replace(
                event,
                branch=branch if own else qualified_branch(head_project, branch),
                head=_text(payload, "workflow_run.head_sha"),
                head_project=head_project,
                trigger=trigger,
            )
        case "merge_group":
            return replace(
                event,
                branch=_branch(_text(payload, "merge_group.head_ref") or "gh-readonly-queue"),
                head=_text(payload, "merge_group.head_sha") or event.head,
                previous=_text(payload, "merge_group.base_sha"),
            )
        case "push":
            before = _text(payload, "before") or ""
            return replace(event, previous=before if before.strip("0") and not payload.get("forced") else None)
        case "schedule":
            return replace(event, default_branch=event.branch)
    return event


def _find(payload: Any, path: str) -> Any:
    for key in path.split("."):
        payload = payload.get(key) if isinstance(payload, dict) else None
    return payload


def _text(payload: Any, path: str) -> str | None:
    value = _find(payload, path)
    return value[:MAX_LABEL_LENGTH] if isinstance(value, str) and value else None


def _number(payload: Any, *paths: str) -> int:
    for path in paths:
        if isinstance(value := _find(payload, path), int):
            return value
    raise BenchError(f"the event in GITHUB_EVENT_PATH has no {paths[0]}")


def _branch(ref: str) -> str:
    """A tag keeps its `refs/tags/`, so that it is never taken for a branch."""
    return ref.removeprefix("refs/heads/")[:MAX_LABEL_LENGTH]


def qualified_branch(project: str | None, branch: str | None) -> str:
    """`owner:branch`, which no real branch can be called. A deleted fork has no project."""
    return f"{(project or 'unknown').partition('/')[0]}:{branch or ''}"[:MAX_LABEL_LENGTH]


def pushed_commit(event: Event | None, commit: str | None, repository: Repository | None = None) -> str | None:
    """The id by which people know what a job measured.

    A pull request's job measures a merge commit that is thrown away, so the pull request's head stands for that,
    for any other commit that the job made and checked out, and for no commit at all.
    """
    if event is None or event.pr is None or event.head is None:
        return commit
    if commit is None or (commit == event.checkout and event.name != "pull_request_target"):
        return event.head
    if repository is None or commit != repository.lookup("HEAD"):
        return commit
    tips = filter(None, (event.head, event.checkout, f"refs/remotes/origin/{event.base_branch}"))
    existed = any(repository.ask("merge-base", "--end-of-options", commit, tip) == commit for tip in tips)
    return commit if existed else event.head


def base_commit(repository: Repository, event: Event) -> str | None:
    """The commit to compare the checkout with, fetched if the clone lacks it. None if there is none.

    A pull request's merge commit gets its first parent, which may be newer than the event's `base.sha`.
    A merge group, or a push to the default branch, gets the commit it was built on. Any other head gets the
    merge base.
    """
    head = repository.resolve("HEAD")
    parents = repository.parents(head)
    if event.name == "pull_request_target" and head == event.checkout:
        raise BenchError(
            "pull_request_target checks out the base branch, so there is no change to measure. "
            "Measure on the pull_request event"
        )
    merged = len(parents) == 2 and head != event.head and (head == event.checkout or parents[1] == event.head)
    if event.pr is not None and merged:
        return fetch_commit(repository, parents[0])
    if event.name == "merge_group":
        previous = event.previous or next(iter(parents), None)
        return fetch_commit(repository, previous) if previous else None
    target = event.base_branch or event.default_branch or repository.default_branch()
    if event.pr is None and event.branch == target:
        for commit in filter(None, (event.previous, *parents[:1])):
            try:
                return fetch_commit(repository, commit)
            except BenchError:
                continue
        return None
    return _fork_point(repository, head, target) if target else None


def fetch_commit(repository: Repository, commit: str) -> str:
    if repository.lookup(commit) is None:
        _from_origin(repository, ["--depth=1"] if repository.is_shallow() else [], commit)
    return repository.resolve(commit)


def _fork_point(repository: Repository, head: str, branch: str) -> str | None:
    tip = f"refs/remotes/origin/{branch}"
    refspec = f"+refs/heads/{branch}:{tip}"
    if repository.is_shallow():
        # In a history that is only deepened, `merge-base` can name an older ancestor than the true one.
        _from_origin(repository, ["--unshallow"], refspec, head)
    elif repository.lookup(tip) is None:
        _from_origin(repository, [], refspec)
    # A local branch of that name may be a fork's.
    return repository.fork_point(head, branch, only_origin=True)


def _from_origin(repository: Repository, options: list[str], *refspecs: str) -> None:
    command = [
        "fetch",
        "--quiet",
        "--no-tags",
        "--no-recurse-submodules",
        *options,
        "--",
        "origin",
        *refspecs,
    ]
    try:
        repository.git(*command, env={"GIT_TERMINAL_PROMPT": "0"})
    except GitError as error:
        raise BenchError(f"the base commit could not be fetched; check out with `fetch-depth: 0`. {error}") from error
