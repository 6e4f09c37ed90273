"""Setting up a repository: its GitHub workflows and `[tool.bench]`. Nothing is overwritten."""

import json
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from importlib import metadata
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from bench_core.archive.branch import BRANCH, Branch
from bench_core.archive.files import require_archive
from bench_core.errors import BenchError
from bench_core.github.pages import refuse_rivals
from bench_core.github.scaffold import Plan, guess_install, guess_python, with_settings, workflows
from bench_core.measure.rehearsal import Rehearsal, rehearse
from bench_core.measure.session import Progress, Suite
from bench_core.project.git import Repository
from bench_core.project.requirements import is_compiled, project_folder
from bench_core.project.settings import Settings, load_settings
from bench_core.project.suites import guess_pytest_args
from bench_core.workflows.suite import with_harness

PULL_REQUEST_WORKFLOW = Path(".github", "workflows", "bench-pull-request.yml")
_VENDORED = "./.github/rlcore-bench"
_MAX_SHARDS = 256


@dataclass(frozen=True)
class Setup:
    """Paths start at the repository's root. Each workflow is True if it was written, and False if it was there."""

    plan: Plan
    workflows: dict[Path, bool]
    pyproject: Path
    added_settings: bool
    needs_vendoring: bool
    settings: Settings
    rehearsal: Rehearsal | None
    warnings: Sequence[str] = ()


def initialise(
    start: Path,
    *,
    action: str | None = None,
    install: str | None = None,
    pytest_args: Sequence[str] = (),
    shards: int = 1,
    harness: str | None = None,
    isolate: bool | None = None,
    archive: bool = False,
    pages: bool = False,
    check: Progress | None = None,
) -> Setup:
    """Set up the project that holds the folder `start`. What is not given is guessed.

    With `check`, which is told of the progress, the job is first tried in a clean copy.
    """
    if action and not re.fullmatch(r"\./[\w./-]*|[\w.-]+/[\w./-]+@[\w./+-]+", action):
        raise BenchError(f"--action must be OWNER/REPO@REF or a path that begins with ./, not {action!r}")
    if not 1 <= shards <= _MAX_SHARDS:
        raise BenchError(f"--shards must be from 1 to {_MAX_SHARDS}, the most jobs that a matrix may have")
    repository = Repository.require(start)
    root = repository.root
    if pages:
        refuse_rivals(root)
    if (archive or pages) and (tip := repository.lookup(f"refs/remotes/origin/{BRANCH}")):
        require_archive(Branch(repository), tip)
    folder = project_folder(start.resolve(), root)
    written = load_settings(folder)
    suite = _suite(repository, folder, written, pytest_args, harness)
    harness = suite.settings.harness or "pytest"
    is_guess = isolate is None and not (install or written.setup)
    isolate = bool(isolate or written.isolate or (is_guess and is_compiled(folder)))
    hosted = action or _installed_from()
    plan = Plan(
        action=hosted or _VENDORED,
        default_branch=written.default_branch or repository.default_branch() or repository.branch() or "main",
        python=guess_python(folder, sys.version_info.minor),
        install=install or ("" if isolate else guess_install(folder, harness)),
        folder=folder.relative_to(root).as_posix(),
        shards=shards,
        isolate=isolate,
        archive=archive or pages,
        pages=pages,
    )
    pyproject = folder / "pyproject.toml"
    before = pyproject.read_bytes() if pyproject.is_file() else b""
    with_settings(before, ())  # A file that cannot take the table is refused before the long work.
    rehearsal = None
    if check:
        # A script that the user wrote may do anything to this machine, and a workflow that is kept has its own.
        is_ours = not (install or (root / PULL_REQUEST_WORKFLOW).exists())
        rehearsal = _rehearse(suite, plan, check, is_ours=is_ours)
        if is_guess and is_ours and not isolate and rehearsal.needs_a_build:
            built = _rehearse(suite, other := replace(plan, install="", isolate=True), check, is_ours=True)
            plan, rehearsal = (other, built) if built.found else (plan, rehearsal)
    # Where only pytest applies there is nothing to choose.
    named = harness if suite.asv or harness != "pytest" else None
    after = with_settings(before, suite.settings.pytest_args, harness=named, isolate=plan.isolate)

    texts = {Path(".github", "workflows", name): text for name, text in workflows(plan).items()}
    try:
        created = {path: _create(root / path, text) for path, text in texts.items()}
        if after is not None:
            with pyproject.open("ab") as file:
                file.write(after[len(before) :])
    except OSError as error:
        raise BenchError(
            f"cannot write {error.filename}: {error.strerror}. Mend that, and `bench init` adds what is still missing"
        ) from error
    warnings = _warnings(repository, plan, texts)
    return Setup(
        plan, created, pyproject.relative_to(root), after is not None, not hosted, suite.settings, rehearsal, warnings
    )


def _warnings(repository: Repository, plan: Plan, texts: Mapping[Path, str]) -> list[str]:
    """What still keeps the archive or the site from working."""
    found = []
    for path, text in texts.items():
        file = repository.root / path
        kept = file.read_bytes().decode(errors="replace") if file.is_file() else ""
        if any(wiring in text and wiring not in kept for wiring in ("archive: true", "pages: true")):
            option = "--pages" if plan.pages else "--archive"
            found.append(f"{path} is not set up for {option}. Move it away, and run this again.")
    if plan.pages and any(repository.lookup(f"refs/{place}/gh-pages") for place in ("heads", "remotes/origin")):
        found.append("there is a branch gh-pages. While Pages serves it, the workflow leaves it and publishes nothing.")
    return found


def _suite(repository: Repository, folder: Path, written: Settings, typed: Sequence[str], harness: str | None) -> Suite:
    """As the job will see it."""
    settings = written.model_copy(update={"harness": harness or written.harness})
    suite = with_harness(Suite(repository, folder, settings, anchor=folder))
    if written.model_fields_set:
        return suite
    arguments = typed or (guess_pytest_args(folder) if suite.settings.harness == "pytest" else ())
    return replace(suite, settings=suite.settings.model_copy(update={"pytest_args": tuple(arguments)}))


def _rehearse(suite: Suite, plan: Plan, progress: Progress, *, is_ours: bool) -> Rehearsal:
    suite = replace(suite, settings=suite.settings.model_copy(update={"isolate": plan.isolate}))
    rehearsal = rehearse(suite, plan.script if is_ours else None, plan.python, progress)
    if not (is_ours or plan.isolate):
        rehearsal.notes.append(
            "The install step was not run, so the suite was tried with the packages that are installed here."
        )
    return rehearsal


def _create(path: Path, text: str) -> bool:
    """Write the file unless it exists, and say whether it was written."""
    if path.exists() or path.is_symlink():
        return False
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("xb") as file:
        file.write(text.encode())
    return True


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
