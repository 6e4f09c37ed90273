"""What differs between two trees."""

import filecmp
import fnmatch
import os
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Literal, NamedTuple

from bench_core.measure.reach import source
from bench_core.measure.reach.source import Unit
from bench_core.measure.trees.caveats import changed_dependencies
from bench_core.measure.trees.copies import BASE, HEAD, Copy

_SKIPPED = (".git", "__pycache__", ".pytest_cache", ".hypothesis", ".benchmarks", "CMakeFiles")
_COMPILED = frozenset(
    """
    .so .dylib .dll .pyd .a .pyc .whl .egg .c .cc .cpp .cxx .h .hh .hpp .cu .cuh .pyx .pxd .pxi .rs .f .f90 .zig
    .cmake CMakeLists.txt meson.build meson.options Cargo.toml
    """.split()  # noqa: SIM905
)
_PROSE = (".ipynb", ".pyi", ".cff")
# Further down, these may be a benchmark's input.
_PROSE_AT_THE_TOP = (".md", ".rst", ".adoc")
_PROSE_NAMES = (
    "README",
    "LICENSE",
    "LICENCE",
    "COPYING",
    "NOTICE",
    "AUTHORS",
    "CHANGE",
    "HISTORY",
    ".git",
    ".pre-commit",
)
_PROSE_FOLDERS = ("docs", "doc", ".github", ".circleci", ".gitlab")
_TEST_FOLDERS = frozenset(("test", "tests"))


class Why(NamedTuple):
    """A `Cause`, in a form that is quick to put in sets."""

    how: Literal["runs", "uses", "imports", "reads", "doubt"]
    name: str | None = None
    file: str | None = None
    line: int | None = None
    why: str | None = None


@dataclass
class Difference:
    """`files` differ in any byte, and `one_sided` are those that only one tree has.

    `units` has, by side, those with no equal on the other, and `lone` those among them with no namesake there.
    `everywhere` are the differences that reach every benchmark, whatever it runs.
    """

    trees: dict[str, Path]
    files: list[str] = field(default_factory=list)
    one_sided: set[str] = field(default_factory=set)
    units: dict[str, list[Unit]] = field(default_factory=lambda: {BASE: [], HEAD: []})
    lone: set[Unit] = field(default_factory=set)
    unreadable: list[str] = field(default_factory=list)
    everywhere: list[Why] = field(default_factory=list)

    @property
    def data(self) -> list[str]:
        return [file for file in self.files if not file.endswith(".py")]

    @property
    def code_files(self) -> set[str]:
        """The Python files that differ in more than comments, docstrings and layout."""
        return {unit.file for units in self.units.values() for unit in units} | set(self.unreadable)

    @property
    def needs_tracing(self) -> bool:
        """Whether it matters what the benchmarks run: to tell which are reached, or which functions none covers."""
        return bool(self.code_files if self.everywhere else self.files)

    @property
    def may_matter(self) -> list[str]:
        """The files that code which cannot be traced may depend on."""
        return [file for file in (*sorted(self.code_files), *self.data) if not is_prose(file)]


def is_prose(file: str) -> bool:
    """Whether it is documentation or the like, which a program reads only by its exact name."""
    path = PurePosixPath(file)
    named = path.suffix != ".py" and path.name.startswith(_PROSE_NAMES)
    at_the_top = len(path.parts) == 1 and path.suffix in _PROSE_AT_THE_TOP
    return named or at_the_top or path.suffix in _PROSE or path.parts[0] in _PROSE_FOLDERS


def is_product(file: str) -> bool:
    """Nobody expects a benchmark to run the tests or the docs' scripts."""
    path = PurePosixPath(file)
    is_test = path.name.startswith("test_") or path.name.endswith("_test.py") or path.name == "conftest.py"
    return not (is_test or is_prose(file)) and _TEST_FOLDERS.isdisjoint(path.parts)


def between(base: Copy, head: Copy, reaches_all: Collection[str]) -> Difference:
    """`reaches_all` has patterns of paths from the tree's root."""
    same_build = base.built_from is not None and base.built_from == head.built_from
    alike = {
        file for file in base.built.keys() & head.built.keys() if same_build or base.built[file] == head.built[file]
    }
    found = of_trees(base.layout.tree, head.layout.tree, alike)
    for file in found.files:
        if any(fnmatch.fnmatchcase(str(path), pattern) for path in _with_folders(file) for pattern in reaches_all):
            found.everywhere.append(Why("doubt", file=file, why="`reaches-all` names it"))
    found.everywhere += [Why("doubt", name, why="dependencies differ") for name in changed_dependencies(base, head)]
    if base.runtime != head.runtime:
        found.everywhere.append(Why("doubt", why="each side has its own interpreter and packages"))
    elif (
        (base.set_up or head.set_up) and not same_build and found.may_matter and not all(map(_is_inside, (base, head)))
    ):
        found.everywhere.append(Why("doubt", why="`setup` leaves its products outside the tree"))
    return found


def _is_inside(copy: Copy) -> bool:
    return bool(copy.built) and not copy.built_outside


def of_trees(base: Path, head: Path, ignored: Collection[str] = ()) -> Difference:
    found = Difference({BASE: base, HEAD: head})
    old, new = set(files_in(base)), set(files_in(head))
    found.one_sided = old ^ new
    for file in sorted(file for file in old | new if file not in ignored):
        if file in found.one_sided or not _equal(base / file, head / file):
            found.files.append(file)
            path = PurePosixPath(file)
            if (base / file).is_symlink() or (head / file).is_symlink():
                found.everywhere += [] if is_prose(file) else [Why("doubt", file=file, why="it is a link")]
            elif path.suffix == ".py":
                _add_units(found, source.read(base, file), source.read(head, file))
            elif not _COMPILED.isdisjoint((path.suffix.lower(), path.name)) or ".so" in path.suffixes:
                found.everywhere.append(Why("doubt", file=file, why="compiled code cannot be traced"))
    return found


def _add_units(found: Difference, old: source.Module, new: source.Module) -> None:
    try:
        common = {unit.code for unit in old.units} & {unit.code for unit in new.units}
    except RecursionError:  # Generated code can nest deeper than it is possible to print.
        common = None
    if common is None or not (old.readable and new.readable):
        found.unreadable.append(new.file)
        return
    groups: dict[tuple[str, str], dict[str, list[Unit]]] = defaultdict(lambda: {BASE: [], HEAD: []})
    for side, module in ((BASE, old), (HEAD, new)):
        for unit in module.units:
            groups[unit.kind, unit.name][side].append(unit)
    for group in groups.values():
        codes = {side: [unit.code for unit in units] for side, units in group.items()}
        if codes[BASE] == codes[HEAD]:
            continue
        reordered = set(codes[BASE]) == set(codes[HEAD])
        for side, other in ((BASE, HEAD), (HEAD, BASE)):
            found.units[side] += [unit for unit in group[side] if reordered or unit.code not in codes[other]]
            found.lone.update(() if group[other] else group[side])
    before = {side: _before_each_effect(module, common) for side, module in ((BASE, old), (HEAD, new))}
    for side, module in ((BASE, old), (HEAD, new)):
        moved = {code for code in before[side] if before[BASE].get(code) != before[HEAD].get(code)}
        found.units[side] += [unit for unit in module.units if unit.code in moved and unit not in found.units[side]]


def _before_each_effect(module: source.Module, common: Collection[str]) -> dict[str, set[str]]:
    """The imports and effects that come before each effect, as when a variable is set before a library reads it."""
    passed: set[str] = set()
    found = {}
    for unit in (unit for unit in module.units if unit.code in common and (unit.acts or unit.kind == "import")):
        if unit.acts:
            found[unit.code] = set(passed)
        passed.add(unit.code)
    return found


def files_in(tree: Path) -> Iterator[str]:
    for folder, folders, names in os.walk(tree):
        links = [name for name in folders if Path(folder, name).is_symlink()]
        folders[:] = [
            name for name in folders if name not in _SKIPPED and not Path(folder, name, "pyvenv.cfg").exists()
        ]
        inside = Path(folder).relative_to(tree)
        yield from ((inside / name).as_posix() for name in (*names, *links) if name not in _SKIPPED)


def _equal(old: Path, new: Path) -> bool:
    if old.is_symlink() or new.is_symlink():
        return old.is_symlink() and new.is_symlink() and old.readlink() == new.readlink()
    return filecmp.cmp(old, new, shallow=False)


def _with_folders(file: str) -> Sequence[PurePosixPath]:
    return [PurePosixPath(file), *PurePosixPath(file).parents]
