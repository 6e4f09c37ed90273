"""What a project's own files say must be installed for its benchmarks, and with which tool."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from bench_core.errors import BenchError
from bench_core.project.pyproject import read_pyproject, read_toml, table

_FOR_BENCHMARKS = ("bench", "benchmark", "benchmarks", "benchmarking", "codspeed", "perf")
_FOR_TESTS = ("test", "tests", "testing", "hatch-test", "dev")
_FILES = (
    *("requirements-{}.txt", "requirements_{}.txt", "{}-requirements.txt", "{}_requirements.txt"),
    *("requirements/{}.txt", "{}/requirements.txt"),
)
_COMPILING = re.compile(r"meson|maturin|scikit.build|cython|pybind11|nanobind|setuptools.rust|cmake|mypyc", re.I)
_EXTENSION = re.compile(rb"\bext_modules\b|\brust_extensions\b")


@dataclass(frozen=True)
class Needs:
    """What a suite needs beyond the project's own dependencies. `files` start at the project's folder.

    `groups` are standard dependency groups. What Poetry's groups and Hatch's environments list is also in `packages`.
    """

    extras: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    packages: tuple[str, ...] = ()
    poetry_groups: tuple[str, ...] = ()
    hatch_envs: tuple[str, ...] = ()


def project_folder(start: Path, root: Path) -> Path:
    """The nearest folder that is a Python project, or else `root`."""
    inside = (folder for folder in (start, *start.parents) if folder.is_relative_to(root))
    return next((f for f in inside if (f / "pyproject.toml").exists() or (f / "setup.py").exists()), root)


def is_package(folder: Path) -> bool:
    """Whether there is something to build and install."""
    pyproject = read_pyproject(folder)
    if False in (table(pyproject, "tool", "uv").get("package"), table(pyproject, "tool", "poetry").get("package-mode")):
        return False
    return "project" in pyproject or "build-system" in pyproject or (folder / "setup.py").is_file()


def is_compiled(folder: Path) -> bool:
    pyproject, script = read_pyproject(folder), folder / "setup.py"
    declared = _COMPILING.search(str(table(pyproject, "build-system"))) or "ext-modules" in table(
        pyproject, "tool", "setuptools"
    )
    return bool(declared or (script.is_file() and _EXTENSION.search(script.read_bytes())))


def find_installer(folder: Path, *, tests: bool = True) -> Literal["uv", "poetry", "hatch", "pip"]:
    tools = table(read_pyproject(folder), "tool")
    if find_uv_lock(folder):
        return "uv"
    if (folder / "poetry.lock").is_file() or "poetry" in tools:
        return "poetry"
    if find_needs(folder, tests=tests).hatch_envs:
        return "hatch"
    return "uv" if "uv" in tools else "pip"


def find_uv_lock(folder: Path) -> Path | None:
    """A member of a workspace has its lock further up in the repository."""
    for each in (folder, *folder.parents):
        if (each / "uv.lock").is_file():
            return each / "uv.lock"
        if (each / ".git").exists():
            break
    return None


def find_needs(folder: Path, given: Sequence[str] = (), *, tests: bool = True) -> Needs:
    """What is `given`, or else whatever is named for benchmarks and, with `tests`, the likeliest set for tests."""
    pyproject = read_pyproject(folder)
    poetry, hatch = table(pyproject, "tool", "poetry"), _hatch_envs(folder, pyproject)
    extras = table(pyproject, "project", "optional-dependencies") | table(poetry, "extras")
    groups, of_poetry = table(pyproject, "dependency-groups"), _poetry_groups(poetry)
    files = {
        word: [n for form in _FILES if (folder / (n := form.format(word))).is_file()]
        for word in (*_FOR_BENCHMARKS, *_FOR_TESTS)
    }

    def chosen(offered: Iterable[str]) -> tuple[str, ...]:
        names = set(offered)
        if given:
            return tuple(name for name in given if name in names)
        for_tests = [name for name in _FOR_TESTS if name in names][:tests]
        return (*(name for name in _FOR_BENCHMARKS if name in names), *for_tests)

    envs = chosen(hatch) or (("default",) if tests and not given and _listed(hatch.get("default")) else ())
    named_files = [name for name in given if name.endswith((".txt", ".in"))]
    guessed_files = [] if given else [name for word in chosen(w for w in files if files[w]) for name in files[word]]
    known = {*extras, *groups, *of_poetry, *hatch, *named_files}
    return Needs(
        extras=(*chosen(extras), *(name for env in envs for name in _texts(table(hatch, env).get("features")))),
        groups=chosen(groups),
        files=tuple(
            dict.fromkeys(
                [*["requirements.txt"] * (folder / "requirements.txt").is_file(), *guessed_files, *named_files]
            )
        ),
        packages=(
            *(name for name in given if name not in known),
            *(name for group in chosen(of_poetry) for name in _poetry_packages(of_poetry[group])),
            *(name for env in envs for name in _listed(hatch[env])),
        ),
        poetry_groups=chosen(of_poetry),
        hatch_envs=envs,
    )


def declared_dependencies(folder: Path) -> list[str]:
    """The project's own, as far as its `pyproject.toml` lists them."""
    pyproject = read_pyproject(folder)
    standard = _texts(table(pyproject, "project").get("dependencies"))
    return standard or _poetry_packages(table(pyproject, "tool", "poetry", "dependencies"))


def always_needed(requirements: Iterable[str]) -> set[str]:
    """The names of those that depend on no marker."""
    names = set()
    for text in requirements:
        try:
            requirement = Requirement(text)
        except InvalidRequirement:
            continue
        names.update([] if requirement.marker else [str(canonicalize_name(requirement.name))])
    return names


def locked_versions(folder: Path) -> list[str]:
    """What a lock file of Poetry, PDM or Pipenv, or a standard one, pins, as constraints."""
    for name, key in (("poetry.lock", "package"), ("pdm.lock", "package"), ("pylock.toml", "packages")):
        if entries := read_toml(folder / name).get(key):
            pins: dict[str, list[dict[str, Any]]] = {}
            for entry in (each for each in entries if isinstance(each, dict) and "name" in each):
                pins.setdefault(str(entry["name"]), []).append(entry)
            return [line for name, found in pins.items() if (line := _constraint(name, found))]
    return [f"{name}{table(entry).get('version', '')}" for name, entry in _pipenv(folder).items()]


def pipenv_packages(folder: Path) -> list[str]:
    return [
        f"{name}; {m}" if (m := table(entry).get("markers")) else name
        for name, entry in _pipenv(folder).items()
        if "version" in table(entry)
    ]


def _pipenv(folder: Path) -> dict[str, Any]:
    path = folder / "Pipfile.lock"
    try:
        document = json.loads(path.read_bytes()) if path.is_file() else {}
    except ValueError as error:
        raise BenchError(f"{path} is not valid JSON: {error}") from error
    return table(document, "develop") | table(document, "default")


def _constraint(name: str, entries: Sequence[Mapping[str, Any]]) -> str | None:
    """A package may be locked at one version for each range of Pythons. Then each comes with its marker."""
    source = table(entries[0], "source")
    if source.get("type") == "git":
        return f"{name} @ git+{source.get('url')}@{source.get('resolved_reference')}"
    if source.get("type") in ("directory", "file", "url") or not all("version" in each for each in entries):
        return None
    if len(entries) == 1:
        return f"{name}=={entries[0]['version']}"
    marked = [f"{name}=={each['version']}; {m}" for each in entries if isinstance(m := _marker(each), str)]
    return "\n".join(marked) or None


def _marker(entry: Mapping[str, Any]) -> object:
    """Poetry may give one for each group."""
    marker = entry.get("markers") or entry.get("marker")
    return next(iter(marker.values()), None) if isinstance(marker, dict) else marker


def _poetry_groups(poetry: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    old = {"dev": table(poetry, "dev-dependencies")} if "dev-dependencies" in poetry else {}
    return old | {name: table(group, "dependencies") for name, group in table(poetry, "group").items()}


def _poetry_packages(listed: Mapping[str, Any]) -> list[str]:
    """Only the names, since the lock has the versions. Those for other systems or extras are left out."""
    special = {"platform", "markers", "optional", "path"}
    return [name for name, wanted in listed.items() if name != "python" and special.isdisjoint(table(wanted))]


def _hatch_envs(folder: Path, pyproject: Mapping[str, Any]) -> dict[str, Any]:
    return table(pyproject, "tool", "hatch", "envs") | table(read_toml(folder / "hatch.toml"), "envs")


def _listed(env: object) -> list[str]:
    """Without those that hold one of Hatch's own placeholders."""
    listed = (*_texts(table(env).get("dependencies")), *_texts(table(env).get("extra-dependencies")))
    return [text for text in listed if "{" not in text]


def _texts(value: object) -> list[str]:
    return [each for each in value if isinstance(each, str)] if isinstance(value, list) else []
