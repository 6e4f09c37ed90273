"""Which commits a measurement is of, and by which ids people know them."""

from bench_core.errors import BenchError
from bench_core.project.context import Context
from bench_core.project.event import Event, base_commit, pushed_commit
from bench_core.project.git import Repository
from bench_core.records import Side


def default_base(context: Context, head: str, default_branch: str | None) -> str:
    """The CI job's base, or else where `head` left the default branch."""
    repository = context.require_repository()
    if context.event and head == repository.lookup("HEAD") and (base := base_commit(repository, context.event)):
        return base
    if fork := repository.fork_point(head, default_branch):
        return fork
    wanted = f"no branch {default_branch}" if default_branch else "no branch called main or master"
    raise BenchError(f"this clone has {wanted}. Name BASE, or set `default-branch` under [tool.bench]")


def identified(side: Side, commit: str | None, repository: Repository | None, event: Event | None = None) -> Side:
    """A side with its commit and subject. With `event`, a pull request's head stands for the job's merge commit."""
    pushed = pushed_commit(event, commit, repository)
    known = repository.lookup(pushed) if repository and pushed else None
    message = repository.subject(known) if repository and known else None
    if pushed == commit:
        return side.replace(commit=commit, message=message or side.message)
    return side.replace(commit=pushed, measured=commit, message=message)
