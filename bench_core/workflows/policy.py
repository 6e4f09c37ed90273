"""Whose thresholds and mutes judge what is stored: this folder's if it is the project's, and else the project's own."""

from dataclasses import replace

from bench_core.analysis.policies import project_policy
from bench_core.project.context import Context
from bench_core.project.policy import Policy
from bench_core.store import Store


def speaks_for(context: Context, project: str, commit: str | None) -> bool:
    """Whether this folder has settings, and they are the project's. `commit` is one of the project's."""
    if context.settings_folder is None:
        return False
    if context.project() == project:
        return True
    # A project that was named with --project is known by its commits.
    return bool(not context.settings.project and commit and context.repository and context.repository.lookup(commit))


def is_home(context: Context, store: Store, project: str) -> bool:
    newest = store.runs(project, mainline=True, last=1)
    return speaks_for(context, project, newest[0].commit if newest else None)


def reading_policy(context: Context, store: Store, project: str, threshold: float | None = None) -> Policy:
    """A typed `threshold` replaces the general one."""
    here = context.settings.policy()
    policy = here if is_home(context, store, project) else project_policy(store, project, here)
    return policy if threshold is None else replace(policy, threshold=threshold)
