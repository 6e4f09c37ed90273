"""One side's environment. It holds only the project, and sees a shared one that has the dependencies."""

import platform
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from bench_core.measure.trees import inputs, products
from bench_core.measure.trees.isolate import dependencies, wheels
from bench_core.measure.trees.isolate.uv import Uv
from bench_core.project import requirements
from bench_core.project.pyproject import read_pyproject, table
from bench_core.project.settings import Settings


@dataclass(frozen=True)
class Isolated:
    """`shared` has the dependencies. `names` are the distributions that were built, and `roots` where they now lie.

    `compiled` says that one holds machine code, and `reused` that an earlier run built one.
    """

    python: Path
    shared: Path
    names: frozenset[str]
    roots: tuple[Path, ...]
    compiled: bool
    reused: bool = False

    @property
    def programs(self) -> list[Path]:
        return [self.python.parent, self.shared / "bin"]


def isolate(
    uv: Uv,
    tree: Path,
    settings: Settings,
    *,
    commit: str | None,
    python: Path | None,
    for_asv: Sequence[str],
    codspeed: bool,
) -> Isolated:
    """`python` is the interpreter to start from, if the user chose one. `for_asv` are the packages of asv's matrix."""
    project, start = uv.project, str(python or _suitable_python(uv))
    for_pytest = settings.harness == "pytest"
    needs = requirements.find_needs(project, settings.needs, tests=for_pytest)
    if not settings.needs:
        locked = requirements.find_uv_lock(project)
        needs = replace(needs, files=() if locked else needs.files, packages=(*needs.packages, *for_asv))

    reused = []

    def build(folder: Path) -> Path:
        around = inputs.surroundings(uv.env, products.mark_of(uv.home), None)
        inside = folder.relative_to(tree) if folder.is_relative_to(tree) else None
        key = (
            inputs.digest(commit, inside, Path(start).resolve(), around)
            if commit and inside and settings.reuse_setup
            else None
        )
        wheel, is_old = wheels.build(uv, folder, tree, start, key)
        reused.append(is_old)
        return wheel

    locked_only = requirements.find_uv_lock(project) is not None  # The lock says whether the project is to be built.
    built = {project: build(project)} if requirements.is_package(project) and not locked_only else {}
    own = wheels.requirements(built[project], needs.extras) if built else requirements.declared_dependencies(project)
    resolved = dependencies.resolve(uv, tree, start, own, needs)
    built |= {folder: build(folder) for folder in resolved.local if folder not in built}

    plugin = "pytest-codspeed" if codspeed or resolved.has("pytest-codspeed") else "pytest-benchmark"
    shared = dependencies.install(uv, start, resolved, [plugin] if for_pytest and not resolved.has(plugin) else [])
    return replace(_with_project(uv, start, shared, tree, built), reused=any(reused))


def _with_project(uv: Uv, start: str, shared: Path, tree: Path, built: dict[Path, Path]) -> Isolated:
    python = uv.home / "env" / "bin" / "python"
    uv("make an environment", "venv", "--no-project", "--python", start, python.parents[1])
    if built:
        uv(
            "install the project",
            "pip",
            "install",
            "--no-deps",
            "--link-mode=copy",
            "--python",
            python,
            *built.values(),
        )
    site, theirs = (next(folder.glob("lib/*/site-packages")) for folder in (python.parents[1], shared))
    roots = [
        wheels.move_into_tree(wheel, site, folder) for folder, wheel in built.items() if folder.is_relative_to(tree)
    ]
    lines = [f"import sys; sys.path += {list(map(str, roots))!a}", f"import site; site.addsitedir({str(theirs)!a})"]
    (site / "rlcore_bench.pth").write_text("\n".join(lines) + "\n", encoding="ascii")
    return Isolated(
        python,
        shared,
        frozenset(map(wheels.name_of, built.values())),
        tuple(roots),
        any(map(wheels.is_compiled, built.values())),
    )


def _suitable_python(uv: Uv) -> str:
    """Our own, unless the project does not allow its version."""
    required = str(table(read_pyproject(uv.project), "project").get("requires-python", ""))
    try:
        if platform.python_version() in SpecifierSet(required, prereleases=True):
            return sys.executable
    except InvalidSpecifier:
        return sys.executable
    uv(
        f"find a Python {required} (--python names one)",
        "venv",
        "--no-project",
        "--python",
        required,
        uv.home / "python",
    )
    return str((uv.home / "python" / "bin" / "python").resolve())
