"""A project's own thresholds and mutes, which travel with its default-branch runs."""

from dataclasses import asdict

from bench_core.project.policy import Policy
from bench_core.records import Run, StoredPolicy
from bench_core.store import Store


def with_policy(run: Run, policy: Policy) -> Run:
    """The run with the policy of its project's settings. A pull request's or another branch's carries none."""
    return run.model_copy(update={"policy": StoredPolicy(**asdict(policy)) if run.mainline else None})


def project_policy(store: Store, project: str, fallback: Policy) -> Policy:
    """The policy of the default branch's newest run that carries one, or else `fallback`."""
    stored = store.policy(project)
    return fallback if stored is None else Policy(**dict(stored))
