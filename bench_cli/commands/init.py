"""`bench init`."""

import json
import re
import sys
from pathlib import Path
from typing import Annotated

import typer

from bench_core.errors import BenchError

app = typer.Typer()

_VENDORED = "./.github/rlcore-bench"


@app.command()
def init(
    context: typer.Context,
    action: Annotated[
        str | None,
        typer.Option(
            metavar="OWNER/REPO@REF",
            help="Where the action is hosted.  [default: where this copy was installed from]",
        ),
    ] = None,
    install: Annotated[
        str | None,
        typer.Option(metavar="COMMAND", help="How a job installs the project.  [default: guessed, with pip]"),
    ] = None,
) -> None:
    """Write GitHub workflows and [tool.bench]. Nothing is overwritten.

    Arguments after -- become pytest-args.
    """
    from bench_cli.terminal import tell
    from bench_core.github.scaffold import Plan, guess_install, guess_python, with_settings, workflows
    from bench_core.project.git import Repository
    from bench_core.project.settings import load_settings

    if action and not re.fullmatch(r"\./[\w./-]*|[\w.-]+/[\w./-]+@[\w./+-]+", action):
        raise BenchError(f"--action must be OWNER/REPO@REF or a path that begins with ./, not {action!r}")
    repository = Repository.require(Path.cwd())
    folder = _project_folder(Path.cwd().resolve(), repository.root)
    plan = Plan(
        action=action or _installed_from() or _VENDORED,
        default_branch=(
            load_settings(folder).default_branch or repository.default_branch() or repository.branch() or "main"
        ),
        python=guess_python(folder, sys.version_info.minor),
        install=install or guess_install(folder),
        folder=folder.relative_to(repository.root).as_posix(),
    )
    suites = [name for name in ("benchmarks", "benchmark", "tests/benchmarks") if (folder / name).is_dir()]
    pyproject = folder / "pyproject.toml"
    before = pyproject.read_bytes() if pyproject.exists() else b""
    after = with_settings(before, context.obj or suites[:1])

    def report(verb: str, path: Path, remark: str = "") -> None:
        print(f"{verb} {path.relative_to(repository.root)}{remark}")

    written = False
    try:
        for name, text in workflows(plan).items():
            path = repository.root / ".github" / "workflows" / name
            if path.exists() or path.is_symlink():
                report("Kept ", path, ", which exists already")
                continue
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("xb") as file:
                file.write(text.encode())
            report("Wrote", path)
            written = True
        if after is None:
            report("Kept ", pyproject, ", which has [tool.bench] already")
        else:
            with pyproject.open("ab") as file:
                file.write(after[len(before) :])
            report("Added [tool.bench] to", pyproject)
    except OSError as error:
        raise BenchError(f"cannot write {error.filename}: {error.strerror}") from error
    if not written:
        return
    tell(
        f"\nCheck these in the workflows, then commit and push:\n  Default branch  {plan.default_branch}\n"
        f"  Python          {plan.python}\n  Install         {plan.install}"
    )
    if not action and plan.action == _VENDORED:
        tell(
            "\nThis copy of the tool did not come from GitHub, so the workflows expect its source in\n"
            f"{_VENDORED}. Commit it there, or change their `uses:` lines to OWNER/REPO@REF."
        )


def _project_folder(start: Path, root: Path) -> Path:
    """The nearest folder that is a Python project, or else the repository's root."""
    inside = (folder for folder in (start, *start.parents) if folder.is_relative_to(root))
    return next((f for f in inside if (f / "pyproject.toml").exists() or (f / "setup.py").exists()), root)


def _installed_from() -> str | None:
    """`OWNER/REPO@COMMIT` if pip installed this copy from GitHub, or from a clone of a repository there.

    A guessed name would hand a write token to whoever registers it.
    """
    from importlib import metadata
    from urllib.parse import urlsplit
    from urllib.request import url2pathname

    from bench_core.project.git import Repository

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
