"""Whether a benchmark's definition differs between two sides.

A definition is the benchmark's function with every top-level statement of the benchmark files that it names,
directly or through others: constants, fixtures, helpers and imports. The data files that those may read
and pytest's configuration count too. Names are matched across files and without
regard to scope, so a doubt counts as an edit, which only costs a trial.
"""

import ast
import configparser
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import PurePosixPath

from bench_core.errors import BenchError
from bench_core.names import parts
from bench_core.project.pyproject import parse_pyproject, table

Read = Callable[[str], bytes | None]
"""One side's benchmark file by its path, or None if it lacks it."""

_LISTINGS = frozenset({"glob", "iglob", "rglob", "iterdir", "listdir", "scandir", "walk"})
_TESTS = ("test", "time_", "timeraw_", "peakmem_", "mem_", "track_")
_PROSE = (".md", ".rst")
_FUNCTION = ast.FunctionDef | ast.AsyncFunctionDef


@dataclass(frozen=True)
class _Statement:
    """`code` leaves out comments, docstrings and layout. One that `binds` nothing acts on every benchmark."""

    code: str
    binds: frozenset[str]
    names: frozenset[str]


class Edits:
    """`files` are the benchmark files of both sides. Those named in `configuration` are the harness's own."""

    def __init__(self, files: Collection[str], base: Read, head: Read, configuration: Collection[str]) -> None:
        self._files = files
        self._sides = cache(base), cache(head)
        self._by_stem: dict[str, list[str]] = {}
        self._changed = [PurePosixPath(file) for file in files if base(file) != head(file)]
        self._data = [path for path in self._changed if path.suffix != ".py" and path.name not in configuration]
        self._reconfigured = [
            path.parent
            for path in self._changed
            if path.suffix != ".py"
            and path.name in configuration
            and _options(path, base(str(path)) or b"") != _options(path, head(str(path)) or b"")
        ]
        for path in (PurePosixPath(file) for file in files if file.endswith(".py")):
            self._by_stem.setdefault(path.parent.name if path.stem == "__init__" else path.stem, []).append(str(path))
        self._answers: dict[tuple[str, str], bool] = {}

    def touch(self, name: str, file: str, names: Collection[str] = ()) -> bool:
        """`name` is the id of a benchmark that `file` holds on both sides. `names` add to those in its id."""
        key = parts(name).stem, file
        if key not in self._answers:
            scope = [*names, *key[0].split("::")[1:]]
            self._answers[key] = bool(self._changed) and self._differs(scope, PurePosixPath(file))
        return self._answers[key]

    def _differs(self, scope: list[str], file: PurePosixPath) -> bool:
        old, new = (self._definition(scope, file, read) for read in self._sides)
        if old != new or any(map(file.is_relative_to, self._reconfigured)):
            return True
        named = {word for statement in old for word in statement.names}
        lists_folders = not named.isdisjoint(_LISTINGS)
        return any(
            (lists_folders and path.suffix not in _PROSE)
            or not named.isdisjoint([*_words(path.name), path.parent.name])
            for path in self._data
        )

    def _definition(self, scope: list[str], file: PurePosixPath, read: Read) -> set[_Statement]:
        loaded = {str(file), *(str(folder / "conftest.py") for folder in file.parents)}
        loaded |= {path for folder in file.parents if (path := str(folder / "__init__.py")) in self._files}
        reached: set[_Statement] = set()
        named = set(scope)
        while True:
            statements = (each for path in loaded for each in _statements(read(path) or b""))
            found = {s for s in statements if not s.binds or not named.isdisjoint(s.binds)} - reached
            if not found:
                return reached
            reached |= found
            named.update(*(statement.names for statement in found))
            loaded.update(path for stem in named.intersection(self._by_stem) for path in self._by_stem[stem])


def _options(path: PurePosixPath, content: bytes) -> object:
    """pytest's part of a configuration file, whose options may set a benchmark's size."""
    try:
        if path.name == "pyproject.toml":
            return table(parse_pyproject(content, path.name), "tool", "pytest")
        sections = configparser.ConfigParser(interpolation=None)
        sections.read_string(content.decode(errors="replace"))
    except (BenchError, configparser.Error):
        return content
    return {name: dict(sections[name]) for name in ("pytest", "tool:pytest") if name in sections}


def _words(text: str) -> list[str]:
    return re.findall(r"[\w-]+", text)


@lru_cache(maxsize=256)
def _statements(source: bytes) -> tuple[_Statement, ...]:
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):
        return (_Statement(repr(source), frozenset(), frozenset()),)
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | _FUNCTION) and ast.get_docstring(node) is not None:
            del node.body[0]
    return tuple(
        _Statement(ast.dump(part), frozenset(binds), frozenset(_names(part)))
        for node in tree.body
        for part, binds in _parts(node)
    )


def _parts(node: ast.stmt) -> Iterator[tuple[ast.AST, Collection[str]]]:
    """A statement with the names that it binds. Imports and test classes are split, as they hold unrelated things."""
    if isinstance(node, ast.Import | ast.ImportFrom):
        for alias in node.names:
            own = ast.ImportFrom(node.module, [alias], node.level) if isinstance(node, ast.ImportFrom) else alias
            yield own, () if alias.name == "*" else [(alias.asname or alias.name).partition(".")[0]]
    elif isinstance(node, ast.ClassDef):
        tests = [each for each in node.body if isinstance(each, _FUNCTION) and each.name.startswith(_TESTS)]
        node.body = [each for each in node.body if each not in tests]
        yield from ((each, [each.name]) for each in (node, *tests))
    elif isinstance(node, _FUNCTION):
        marks = {word for mark in node.decorator_list for word in _names(mark)}
        unasked = "autouse" in marks or node.name.startswith(("pytest_", "setup_", "teardown_"))
        yield node, () if unasked else [node.name, *(marks if "name" in marks else ())]
    elif isinstance(node, ast.Assign | ast.AnnAssign):
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        names = [each.id for each in targets if isinstance(each, ast.Name) and not each.id.startswith("pytest")]
        yield node, names if len(names) == len(targets) else ()
    else:
        yield node, ()


def _names(tree: ast.AST) -> Iterator[str]:
    """Every identifier, and every word of a string, since fixtures and data files are asked for by those."""
    for node in ast.walk(tree):
        for _, value in ast.iter_fields(node):
            if isinstance(value, str):
                yield from _words(value)
