"""Whether a benchmark's definition differs between two sides.

A definition is the benchmark's function with every top-level statement of the benchmark files that it names,
directly or through others: constants, fixtures, helpers and imports. Names are matched across files and without
regard to scope, so a doubt counts as an edit, which only costs a trial.
"""

import ast
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import PurePosixPath

Contents = Mapping[str, bytes | None]
"""One side's benchmark files by path, with None for one that it lacks."""

_FUNCTION = ast.FunctionDef | ast.AsyncFunctionDef


@dataclass(frozen=True)
class _Statement:
    """`code` leaves out comments, docstrings and layout. One that `binds` nothing acts on every benchmark."""

    code: str
    binds: frozenset[str]
    names: frozenset[str]


def is_edited(name: str, file: str, base: Contents, head: Contents) -> bool:
    """`name` is the id of a benchmark that `file` holds on both sides."""
    old, new = (_definition(name, file, side) for side in (base, head))
    if {statement.code for statement in old} != {statement.code for statement in new}:
        return True
    named = {word for statement in old for word in statement.names}
    data = (PurePosixPath(path) for path in base if not path.endswith(".py") and base[path] != head[path])
    return any(path.stem in named or path.parent.name in named for path in data)


def _definition(name: str, file: str, contents: Contents) -> set[_Statement]:
    scope = name.partition("[")[0].split("::")[1:]
    above = {str(folder / "conftest.py") for folder in PurePosixPath(file).parents}
    loaded = {file, *(path for path in above if path in contents)}
    by_stem: dict[str, list[str]] = {}
    for path in map(PurePosixPath, filter(lambda path: path.endswith(".py"), contents)):
        by_stem.setdefault(path.parent.name if path.stem == "__init__" else path.stem, []).append(str(path))
    reached: set[_Statement] = set()
    named = set(scope)
    while True:
        statements = (each for path in loaded for each in _statements(contents.get(path) or b""))
        found = {s for s in statements if not s.binds or not named.isdisjoint(s.binds)} - reached
        if not found:
            return reached
        reached |= found
        named.update(*(statement.names for statement in found))
        loaded.update(path for stem in named.intersection(by_stem) for path in by_stem[stem])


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
        tests = [each for each in node.body if isinstance(each, _FUNCTION) and each.name.startswith("test")]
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
                yield from re.findall(r"[\w-]+", value)
