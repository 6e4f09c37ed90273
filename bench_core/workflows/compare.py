"""Two revisions of a repository, compared."""

from dataclasses import dataclass
from datetime import UTC, datetime

from bench_core.errors import BenchError
from bench_core.measure.session import Measurement, Progress, Session, Suite, is_dirty
from bench_core.project.event import Event, base_commit
from bench_core.project.git import Repository
from bench_core.project.origin import Origin
from bench_core.project.policy import Policy
from bench_core.records import Comparison, Method, Side


@dataclass(frozen=True)
class Revisions:
    """Two commits. Without `head`, the working tree is the head."""

    repository: Repository
    base: str
    head: str | None


def compare(
    revisions: Revisions,
    suite: Suite,
    origin: Origin,
    policy: Policy,
    *,
    progress: Progress,
    shard: tuple[int, int] | None = None,
) -> tuple[Comparison, Measurement]:
    dirty = revisions.head is None and is_dirty(revisions.repository)
    # A clean working tree is exported like the base, so that nothing but the code differs.
    head_commit = revisions.head or revisions.repository.resolve("HEAD")
    with Session(suite, progress) as session:
        measured = session.compare(revisions.base, None if dirty else head_commit, policy, shard=shard)
    notes = list(measured.notes)
    if revisions.base == head_commit and not dirty:
        notes.append("Both sides are the same commit, so this shows only the noise.")
    head_side = side(revisions.repository, head_commit, measured.head).replace(dirty=dirty, branch=origin.branch)
    if origin.head and origin.head != head_commit:
        known = revisions.repository.lookup(origin.head)
        message = revisions.repository.subject(known) if known else None
        head_side = head_side.replace(commit=origin.head, measured=head_commit, message=message)
    comparison = Comparison(
        method=Method.PAIRED,
        threshold=policy.threshold,
        project=origin.project,
        testbed=origin.testbed,
        pr=origin.pr,
        base=side(revisions.repository, revisions.base, measured.base),
        head=head_side,
        time=datetime.now(UTC),
        shard=measured.shard,
        notes=tuple(notes),
        rows=tuple(measured.rows),
    )
    return comparison, measured


def side(repository: Repository, commit: str, stage: Side) -> Side:
    return Side(
        commit=commit,
        message=repository.subject(commit),
        environment=stage.environment,
        protocol=stage.protocol,
    )


def choose_revisions(
    repository: Repository, base: str | None, head: str | None, origin: Origin, event: Event | None
) -> Revisions:
    """Resolve what was typed. The base defaults to the event's, or else to the fork point."""
    tip = repository.resolve(head or "HEAD")
    if base is None and event and tip == repository.lookup("HEAD"):
        base = base_commit(repository, event)
    start = _fork_point(repository, tip, origin.default_branch) if base is None else repository.resolve(base)
    return Revisions(repository, start, tip if head else None)


def _fork_point(repository: Repository, head: str, default_branch: str | None) -> str:
    """Where `head` left the default branch. A later speed-up there is not held against it."""
    tips = [f"refs/remotes/origin/{default_branch}", f"refs/heads/{default_branch}"] if default_branch else []
    bases = [repository.merge_base(head, tip) for tip in tips if repository.lookup(tip)]
    if not bases:
        wanted = f"no branch {default_branch}" if default_branch else "no branch called main or master"
        raise BenchError(f"this clone has {wanted}. Name BASE, or set `default-branch` under [tool.bench]")
    # Either copy of the branch may be behind the other; the later fork point is the true one.
    return repository.git("merge-base", "--independent", *bases).split()[0]
