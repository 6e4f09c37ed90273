"""Which of a store's projects an export is about."""

from bench_core.store import NotFoundError, Store


def chosen_projects(store: Store, project: str | None, testbed: str | None) -> list[str]:
    """The one that is named, or all. A misspelt name would otherwise give an empty table."""
    projects = store.projects()
    if project is not None and project not in projects:
        raise NotFoundError(f"the store has no project {project!r}. It has {', '.join(projects) or 'none'}")
    projects = projects if project is None else [project]
    labels = sorted({label for name in projects for label in store.testbeds(name)})
    if testbed is not None and labels and testbed not in labels:
        raise NotFoundError(f"the store has no testbed {testbed!r}. It has {', '.join(labels)}")
    return projects
