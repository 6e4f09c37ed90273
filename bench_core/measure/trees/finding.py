"""The project's own interpreter, for when ours cannot run its suite."""

import os
import sys
from contextlib import suppress
from pathlib import Path

from bench_core.errors import BenchError
from bench_core.measure.harness.pytest import has_plugin
from bench_core.measure.trees.copies import Suite
from bench_core.measure.trees.interpreter import probe
from bench_core.measure.workspace import Workspace
from bench_core.project.requirements import always_needed, declared_dependencies, project_folder


def other_interpreters(workspace: Workspace, suite: Suite) -> dict[Path, set[str]]:
    """The active environment's and the project's, each with the packages it has. All can start the harness."""
    folders = [folder for folder in (suite.folder, *suite.folder.parents) if folder.is_relative_to(suite.root)]
    local = [str(folder / name) for folder in folders for name in (".venv", "venv")]
    found = {}
    for prefix in filter(None, (os.environ.get("VIRTUAL_ENV"), *local, os.environ.get("CONDA_PREFIX"))):
        python = Path(prefix, "bin", "python").absolute()
        if python.exists() and not Path(prefix).samefile(sys.prefix):
            with suppress(BenchError):
                packages = _packages(workspace, suite, python)
                if suite.settings.harness != "pytest" or has_plugin(packages):
                    found[python] = packages
    return found


def lacking(workspace: Workspace, suite: Suite) -> set[str]:
    """What the project says that it needs, and our own interpreter does not have."""
    needed = always_needed(declared_dependencies(project_folder(suite.folder, suite.root)))
    needed |= {"pytest-codspeed"} if suite.codspeed and suite.settings.harness == "pytest" else set()
    return needed and needed - _packages(workspace, suite, Path(sys.executable))


def _packages(workspace: Workspace, suite: Suite, python: Path) -> set[str]:
    return set(probe(workspace, python, suite.root, suite.checkouts, workspace.folder).packages)
