"""Setting up a repository: its GitHub workflows and `[tool.bench]`. Nothing is overwritten."""

import json
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from bench_core.errors import BenchError
from bench_core.github.scaffold import Plan, guess_install, guess_python, with_settings, workflows
from bench_core.project.git import Repository
from bench_core.project.settings import load_settings

PULL_REQUEST_WORKFLOW = Path(".github", "workflows", "bench-pull-request.yml")
_VENDORED = "./.github/rlcore-bench"
_MAX_SHARDS = 256
_SUITES = ("benchmarks", "benchmark", "tests/benchmarks")


@dataclass(frozen=True)
class Setup:
    """Paths start at the repository's root. Each workflow is True if it was written, and False if it was there."""

    plan: Plan
    workflows: dict[Path, bool]
    pyproject: Path
    added_settings: bool
    needs_vendoring: bool


def initialise(
    start: Path,
    *,
    action: str | None = None,
    install: str | None = None,
    pytest_args: Sequence[str] = (),
    shards: int = 1,
) -> Setup:
    """Set up the project that holds the folder `start`. What is not given is guessed."""
    if action and not re.fullmatch(r"\./[\w./-]*|[\w.-]+/[\w./-]+@[\w./+-]+", action):
        raise BenchError(f"--action must be OWNER/REPO@REF or a path that begins with ./, not {action!r}")
    if not 1 <= shards <= _MAX_SHARDS:
        raise BenchError(f"--shards must be from 1 to {_MAX_SHARDS}, the most jobs that a matrix may have")
    repository = Repository.require(start)
    root = repository.root
    folder = _project_folder(start.resolve(), root)
    hosted = action or _installed_from()
    plan = Plan(
        action=hosted or _VENDORED,
        default_branch=(
            load_settings(folder).default_branch or repository.default_branch() or repository.branch() or "main"
        ),
        python=guess_python(folder, sys.version_info.minor),
        install=install or guess_install(folder),
        folder=folder.relative_to(root).as_posix(),
        shards=shards,
    )
    pyproject = folder / "pyproject.toml"
    before = pyproject.read_bytes() if pyproject.is_file() else b""
    after = with_settings(before, pytest_args or [name for name in _SUITES if (folder / name).is_dir()][:1])

    texts = {Path(".github", "workflows", name): text for name, text in workflows(plan).items()}
    try:
        written = {path: _create(root / path, text) for path, text in texts.items()}
        if after is not None:
            with pyproject.open("ab") as file:
                file.write(after[len(before) :])
    except OSError as error:
        raise BenchError(
            f"cannot write {error.filename}: {error.strerror}. Mend that, and `bench init` adds what is still missing"
        ) from error
    return Setup(plan, written, pyproject.relative_to(root), after is not None, needs_vendoring=not hosted)


def _create(path: Path, text: str) -> bool:
    """Write the file unless it exists, and say whether it was written."""
    if path.exists() or path.is_symlink():
        return False
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("xb") as file:
        file.write(text.encode())
    return True


def _project_folder(start: Path, root: Path) -> Path:
    """The nearest folder that is a Python project, or else the repository's root."""
    inside = (folder for folder in (start, *start.parents) if folder.is_relative_to(root))
    return next((f for f in inside if (f / "pyproject.toml").exists() or (f / "setup.py").exists()), root)


def _installed_from() -> str | None:
    """`OWNER/REPO@COMMIT` if pip installed this copy from GitHub, or from a clone of a repository there.

    A guessed name would hand a write token to whoever registers it.
    """
    try:
        source = json.loads(metadata.distribution("rlcore-bench").read_text("direct_url.json") or "{}")
    except metadata.PackageNotFoundError:
        return None
    url, commit = source.get("url", ""), source.get("vcs_info", {}).get("commit_id")
    if "dir_info" in source and ((clone := Path(url2pathname(urlsplit(url).path))) / ".git").exists():
        url, commit = (
            Repository(clone).ask("remote", "get-url", "origin") or "",
            Repository(clone).lookup("HEAD"),
        )
    hosted = re.search(r"[/@]github\.com[:/]([\w.-]+/[\w.-]+?)(?:\.git)?/?$", url)
    return f"{hosted[1]}@{commit}" if hosted and commit else None
