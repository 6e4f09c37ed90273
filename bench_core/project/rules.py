"""Whose settings bind. A proposed change is judged by its base's, so that it cannot loosen them for itself."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass

from bench_core.errors import BenchError
from bench_core.project.context import Context
from bench_core.project.event import fetch_commit
from bench_core.project.git import Repository
from bench_core.project.policy import Policy
from bench_core.project.settings import Settings, check_gate, parse_settings


@dataclass(frozen=True)
class Overrules:
    """What the user typed, which beats any settings."""

    threshold: float | None = None
    fail_on: Collection[str] | None = None


@dataclass(frozen=True)
class Rules:
    """`warning` is set in a CI job where the base's settings should bind, but cannot be read."""

    settings: Settings
    typed: Overrules
    warning: str | None = None

    @property
    def policy(self) -> Policy:
        return self.settings.policy(self.typed.threshold)

    @property
    def fail_on(self) -> Collection[str]:
        return self.settings.fail_on if self.typed.fail_on is None else self.typed.fail_on


def is_proposed(context: Context, pr: int | None) -> bool:
    """Whether the code under test is asking to join: a pull request, or a merge queue's group of them."""
    return pr is not None or (context.event is not None and context.event.name == "merge_group")


def binding_rules(context: Context, typed: Overrules, base: str | None = None, *, proposed: bool = False) -> Rules:
    """The base commit's rules for a `proposed` change, and otherwise the current folder's."""
    rules = _binding(context, typed, base, proposed)
    try:
        check_gate(typed.fail_on or (), rules.settings, context.settings)
    except ValueError as error:
        raise BenchError(f"--fail-on: {error}") from error
    return rules


def _binding(context: Context, typed: Overrules, base: str | None, proposed: bool) -> Rules:
    repository = context.repository if proposed else None
    if repository is None:
        return Rules(context.settings, typed)
    in_job = context.event is not None and is_proposed(context, context.event.pr)
    if base and in_job:
        with suppress(BenchError):
            fetch_commit(repository, base)
    if base and (commit := repository.lookup(base)):
        return Rules(settings_at(context, repository, commit), typed)
    cause = f"this clone lacks the base commit {base[:8]}" if base else "the base commit is not known"
    return Rules(context.settings, typed, f"{cause}, so the checkout's own [tool.bench] applies" if in_job else None)


def settings_at(context: Context, repository: Repository, commit: str) -> Settings:
    """The settings that would be found from the current folder if `commit` were checked out."""
    folder = context.folder.relative_to(repository.root)
    for path in ((parent / "pyproject.toml").as_posix() for parent in (folder, *folder.parents)):
        settings = parse_settings(repository.read(commit, path) or b"", f"{path} at {commit[:8]}")
        if settings.model_fields_set:
            return settings
    return Settings()
