"""The working tree, measured on its own."""

from datetime import UTC, datetime

from bench_core.errors import BenchError
from bench_core.measure.session import Progress, Session, Suite, is_dirty
from bench_core.project.event import Event
from bench_core.project.git import Repository
from bench_core.project.origin import Origin
from bench_core.records import Run
from bench_core.workflows.compare import choose_revisions


def measure_run(suite: Suite, origin: Origin, event: Event | None, *, progress: Progress) -> Run:
    repository = suite.repository
    commit = repository.lookup("HEAD") if repository else None
    dirty = is_dirty(repository) if repository else False
    with Session(suite, progress) as session:
        stage, results = session.run(None if dirty else commit)
    measured = Run(
        project=origin.project,
        testbed=origin.testbed,
        commit=origin.head or commit,
        dirty=dirty,
        branch=origin.branch,
        default_branch=origin.default_branch,
        pr=origin.pr,
        time=datetime.now(UTC),
        environment=stage.environment,
        protocol=stage.protocol,
        details={"measured": commit} if origin.head and origin.head != commit else {},
        results=results,
    )
    if repository and commit:
        return measured.replace(
            message=repository.subject(commit),
            commit_time=repository.commit_time(commit),
            base=None if measured.mainline else _base(repository, origin, event),
            ancestors=repository.ancestors(commit),
        )
    return measured


def _base(repository: Repository, origin: Origin, event: Event | None) -> str | None:
    """What `compare` would take for the base. A run is worth storing without one."""
    try:
        return choose_revisions(repository, None, None, origin, event).base
    except BenchError:
        return None
