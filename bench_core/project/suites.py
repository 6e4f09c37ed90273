"""Which kind of suite a project has, and where."""

import re
from pathlib import Path, PurePath, PurePosixPath

from bench_core.project.git import Repository
from bench_core.project.settings import HarnessName, Settings

_TAKES_IT = rb"\((?:[^()]*,)?\s*(?:codspeed_)?benchmark\s*[:,)]"
_TEST = re.compile(rb"def (?:test|bench)\w*" + _TAKES_IT + rb"|@[\w.]*mark\.(?:codspeed_)?benchmark\b")
_FIXTURE = re.compile(
    rb"def \w+" + _TAKES_IT + rb"|\bmark\.(?:codspeed_)?benchmark\b|getfixturevalue\(.{0,20}benchmark"
)
_SAYS_CODSPEED = (
    *("pyproject.toml", "setup.py", "setup.cfg", "tox.ini", "pytest.ini", "pytest.toml", "hatch.toml", "noxfile.py"),
    *("*requirements*.txt", "requirements/*", ".github/workflows/*"),
)
_USUAL_FOLDERS = ("benchmarks", "benchmark", "tests/benchmarks")
_MOST_ARGUMENTS = 10


def find_harness(folder: Path, settings: Settings, *, has_asv: bool, otherwise: HarnessName = "pytest") -> HarnessName:
    """The first kind that the project in `folder` has a sign of: pytest, asv, commands."""
    other: HarnessName = "asv" if has_asv else "commands" if settings.commands else otherwise
    return "pytest" if other == "pytest" or pytest_files(folder) else other


def pytest_files(folder: Path) -> list[str]:
    """The files under `folder` that seem to hold benchmarks for pytest."""
    repository = Repository.find(folder)
    if repository:
        names = Repository(folder).paths("ls-files", "--cached", "--others", "--exclude-standard", "*.py")
    else:
        names = [path.relative_to(folder).as_posix() for path in folder.rglob("*.py")]
    paths = {name: folder / name for name in sorted(set(names)) if "site-packages" not in name}
    return [name for name, path in paths.items() if path.is_file() and _has_benchmarks(path)]


def _has_benchmarks(path: Path) -> bool:
    text = path.read_bytes()
    return b"benchmark" in text and bool(_TEST.search(text) or (_is_collected(path) and _FIXTURE.search(text)))


def _is_collected(path: PurePath) -> bool:
    return path.name.startswith("test_") or path.name.endswith("_test.py") or path.name == "conftest.py"


def guess_pytest_args(folder: Path) -> list[str]:
    """The folders and files in which pytest finds all the benchmarks, and little else."""
    places = list(dict.fromkeys(map(_place, pytest_files(folder))))
    if len(places) > _MOST_ARGUMENTS:
        places = list(dict.fromkeys(place.partition("/")[0] for place in places))
    return places or [name for name in _USUAL_FOLDERS if (folder / name).is_dir()][:1]


def _place(file: str) -> str:
    """A folder, so that new files are found too, unless pytest would overlook this one by its name."""
    path = PurePosixPath(file)
    folders = (str(each) for each in reversed(path.parents) if re.search("bench|perf", each.name))
    return next(folders, str(path.parent)) if _is_collected(path) else file


def uses_codspeed(*folders: Path) -> bool:
    """Whether the project's own files name it."""
    files = (path for folder in folders for pattern in _SAYS_CODSPEED for path in folder.glob(pattern))
    named = re.compile(rb"^[^#\n]*(pytest[-_]codspeed|--codspeed|CodSpeedHQ/action)", re.MULTILINE)
    return any(path.is_file() and named.search(path.read_bytes()) for path in files)
