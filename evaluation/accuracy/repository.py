"""A git repository with one benchmark for each edit. Its last commit makes the edits, all in the library."""

import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from evaluation.accuracy import kinds

BASE, HEAD = "base", "head"

# These plugins are installed for our own tests only, and take longer to load than pytest itself.
_SETTINGS = """\
[tool.pytest.ini_options]
addopts = "-p no:schemathesis -p no:hypothesispytest -p no:anyio -p no:pytest_cov -p no:xdist"

[tool.bench]
setup = "python build.py"
"""
_BUILD = """\
import subprocess
import sysconfig
from pathlib import Path

for source in Path("library").glob("*.c"):
    target = source.with_suffix(sysconfig.get_config_var("EXT_SUFFIX"))
    headers = sysconfig.get_path("include")
    subprocess.run(["cc", "-O2", "-shared", "-fPIC", "-I", headers, "-o", target, source], check=True)
"""
# Settings for the allocator, for bench, for git or for pytest would each make a run something other than the default.
_NOT_INHERITED = ("MALLOC_", "GLIBC_TUNABLES", "BENCH_", "GITHUB_", "GIT_", "PYTEST_", "PYTHONDONTWRITEBYTECODE")


@dataclass(frozen=True)
class Edit:
    """One module of the library goes from `before` to `version`. `aim` is the size that `dose` was chosen for."""

    module: str
    kind: str
    version: kinds.Version
    dose: int
    aim: float = 0.0

    @property
    def benchmark(self) -> str:
        return f"test_library.py::test_{self.module}"


def environment() -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(_NOT_INHERITED)}
    return {**inherited, "GIT_CONFIG_GLOBAL": os.devnull}


def call(folder: Path, *command: str | Path, check: bool = True) -> str:
    """Run a program and give what it printed."""
    done = subprocess.run(command, cwd=folder, env=environment(), capture_output=True, text=True)
    if check and done.returncode:
        raise SystemExit(f"{' '.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")
    return done.stdout + done.stderr


def write(folder: Path, edits: Sequence[Edit], side: str) -> None:
    """The files of one side."""
    library = folder / "library"
    library.mkdir(parents=True, exist_ok=True)
    (library / "__init__.py").touch()
    shutil.copy(kinds.SHARED, library)
    for edit in edits:
        version = edit.version if side == HEAD else "before"
        for name, text in kinds.sources(edit.kind, version, edit.dose, edit.module).items():
            (library / name).write_text(text)
    imports = "".join(f"from library import {edit.module}\n" for edit in edits)
    tests = "".join(f"\n\ndef test_{edit.module}(benchmark):\n    benchmark({edit.module}.work)\n" for edit in edits)
    (folder / "test_library.py").write_text(imports + tests)
    (folder / "build.py").write_text(_BUILD)
    (folder / "pyproject.toml").write_text(_SETTINGS)
    (folder / ".gitignore").write_text("__pycache__/\n*.so\n")


def build(folder: Path) -> None:
    """What `setup` does."""
    call(folder, sys.executable, "build.py")


def create(folder: Path, edits: Sequence[Edit]) -> None:
    """Commit both sides, each with its name as a tag."""
    folder.mkdir()
    call(folder, "git", "init", "--quiet", "--initial-branch=main")
    identity = ("-c", "user.name=accuracy", "-c", "user.email=accuracy@example.invalid")
    for side in (BASE, HEAD):
        write(folder, edits, side)
        call(folder, "git", "add", ".")
        call(folder, "git", *identity, "commit", "--quiet", f"--message=The {side}")
        call(folder, "git", "tag", side)
