"""What the measuring commands share: settings overridden by options, and the policy that binds a comparison."""

from pathlib import Path

from bench_core.errors import BenchError
from bench_core.measure.session import Suite
from bench_core.project.git import Repository
from bench_core.project.settings import Settings, find_settings, load_settings, parse_settings
from bench_core.records import MAX_LABEL_LENGTH


def suite_here(
    repository: Repository | None,
    pytest_args: list[str] | None,
    *,
    exclusive: bool = False,
    base_python: str | None = None,
    **options: object,
) -> Suite:
    """The suite that the current folder's settings describe. Each option that is given replaces its setting."""
    here = Path.cwd().resolve()
    for label in ("project", "testbed"):
        if len(str(options.get(label))) > MAX_LABEL_LENGTH:
            raise BenchError(f"--{label} may have at most {MAX_LABEL_LENGTH} characters")
    given = {
        **options,
        "pytest_args": tuple(pytest_args or ()) or None,
        "exclusive": ("*",) if exclusive else None,
    }
    settings = load_settings(here).model_copy(update={key: value for key, value in given.items() if value is not None})
    # Typed arguments are relative to the current folder, and those in the settings to the file that holds them.
    file = find_settings(here)
    folder = file.parent if file and settings.pytest_args and not pytest_args else here
    return Suite(repository, folder, settings, base_python, anchor=file.parent if file else None)


def binding_settings(repository: Repository | None, base: str | None, pr: int | None) -> Settings:
    """Whose thresholds, mutes and gate count: for a pull request, its base's, if this clone has that commit."""
    if pr and repository and base and repository.lookup(base):
        return settings_at(repository, base)
    return load_settings(Path.cwd())


def settings_at(repository: Repository, commit: str) -> Settings:
    """The settings that `find_settings` would find from here, if `commit` were checked out."""
    folder = Path.cwd().resolve().relative_to(repository.root)
    for path in ((parent / "pyproject.toml").as_posix() for parent in (folder, *folder.parents)):
        settings = parse_settings(repository.read(commit, path) or b"", f"{path} at {commit[:8]}")
        if settings.model_fields_set:
            return settings
    return Settings()
