"""`bench history` and `bench shifts`: reading a store, and which of its projects is meant."""

from bench_core import wording
from bench_core.errors import BenchError
from bench_core.project.context import Context
from bench_core.store import Store
from bench_core.workflows.frontend import Frontend

HOW_TO_FILL = "Fill it with `bench run`, `bench compare`, `bench ingest FILE` or `bench archive pull`"


def pick_project(context: Context, store: Store, named: str | None) -> str:
    """The project that is named, else this repository's, else the store's only one."""
    projects = store.projects()
    if not projects:
        raise BenchError(f"the store is empty. {HOW_TO_FILL}")
    own = context.project(named)
    if own is not None and own in projects:
        return own
    listing = ", ".join(projects)
    if named or context.settings.project:
        raise BenchError(f"the store has no project {own!r}. It has {listing}")
    if len(projects) > 1:
        raise BenchError(f"the store has several projects: choose one with --project. They are {listing}")
    return projects[0]


def check_history(frontend: Frontend, store: Store, project: str, testbed: str | None, last: int) -> None:
    """Refuse an unknown testbed, and name those with too few runs for a shift to show."""
    from bench_core.analysis.shifts import MIN_RUNS

    labels = store.testbeds(project)
    if testbed and testbed not in labels:
        raise BenchError(f"{project} has no testbed {testbed!r}. It has {', '.join(labels)}")
    for label in [testbed] if testbed else labels:
        runs = store.runs(project, testbed=label, mainline=True, last=min(last, MIN_RUNS))
        if len(runs) == 1 and runs[0].paired:
            frontend.tell(f"note: {label!r} has 1 run of the default branch, and a paired shift needs 2 to show.")
        elif len(runs) < MIN_RUNS and not any(run.paired for run in runs):
            frontend.tell(
                f"note: {label!r} has {wording.count(len(runs), 'run')} of the default branch, "
                f"and a shift needs {MIN_RUNS} to show."
            )
