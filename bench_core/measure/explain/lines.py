"""The lines of a function that the change touched. Comments, docstrings and layout do not count."""

import ast
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from functools import cache
from pathlib import Path
from typing import Self

from bench_core.judge.hotspots import Function
from bench_core.measure.trees.copies import BASE, HEAD, Copy
from bench_core.records import Hotspot

MODULE = "<module>"

_MOST_LINES = 100
# Matching takes quadratic time, so a longer stretch of edited code counts as touched throughout.
_MOST_TOKENS = 1500
_FUNCTION = ast.FunctionDef | ast.AsyncFunctionDef
_BLOCK = ast.stmt | ast.ExceptHandler | ast.match_case
_ONLY_SPELLING = ("kind", "type_comment", "str")


@dataclass(frozen=True)
class _Statement:
    """A statement without those nested in it. `words` are its syntax nodes, and `lines` has the line of each."""

    words: tuple[str, ...]
    lines: tuple[int, ...] = field(compare=False)


@dataclass
class _Body:
    """All that one file defines under one name, as a property's getter and setter are."""

    line: int
    spans: list[range] = field(default_factory=list)
    statements: list[_Statement] = field(default_factory=list)


class Lines:
    """`trees` has the root of each side. A file is a path from there; one that cannot be parsed has no functions."""

    def __init__(self, trees: Mapping[str, Path]) -> None:
        self._bodies = cache(lambda side, file: _parse(trees[side] / file) if file else {})
        self.touched = cache(self._touched)
        """A function's touched lines: the head's, or all of the base's if only that has it."""

    @classmethod
    def of(cls, copies: Mapping[str, Copy]) -> Self:
        return cls({side: copy.layout.tree for side, copy in copies.items()})

    def function_at(self, side: str, file: str, line: int) -> Function | None:
        """The innermost `def` around a line, or the module. A lambda or a comprehension is part of it."""
        bodies = self._bodies(side, file)
        around = [(span.start, name) for name, body in bodies.items() for span in body.spans if line in span]
        return Function(file, max(around, default=(0, MODULE))[1]) if bodies else None

    def first_line(self, function: Function) -> int | None:
        body = self._body(HEAD, function) or self._body(BASE, function)
        return body.line if body else None

    def located(self, spots: Iterable[Hotspot]) -> tuple[Hotspot, ...]:
        """The same hotspots, with `line`, `lines` and `side` filled in."""
        return tuple(self._located(spot, Function(spot.file, spot.function)) for spot in spots)

    def is_on_one_side(self, function: Function) -> bool:
        return (self._body(BASE, function) is None) != (self._body(HEAD, function) is None)

    def _located(self, spot: Hotspot, function: Function) -> Hotspot:
        side = BASE if self._body(BASE, function) and not self._body(HEAD, function) else HEAD
        return spot.replace(line=self.first_line(function), lines=self.touched(function)[:_MOST_LINES], side=side)

    def _body(self, side: str, function: Function) -> _Body | None:
        return self._bodies(side, function.file).get(function.name)

    def _statements(self, side: str, function: Function) -> list[_Statement]:
        body = self._body(side, function)
        return body.statements if body else []

    def _touched(self, function: Function) -> tuple[int, ...]:
        old, new = self._statements(BASE, function), self._statements(HEAD, function)
        return tuple(sorted({*(_edited(old, new) if new else _edited([], old))}))


def _edited(old: Sequence[_Statement], new: Sequence[_Statement]) -> Iterator[int]:
    """What was deleted is shown by the line that took its place, or else by the one before."""
    for how, a, b, start, end in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        if how == "delete":
            yield new[min(start, len(new) - 1)].lines[0]
        elif how != "equal":
            before, after = ([word for each in part for word in each.words] for part in (old[a:b], new[start:end]))
            lines = [line for each in new[start:end] for line in each.lines]
            yield from (each.lines[0] for each in new[start:end] if len({*each.lines}) == 1)
            yield from lines if len(before) + len(after) > _MOST_TOKENS else _edited_words(before, after, lines)


def _edited_words(old: Sequence[str], new: Sequence[str], lines: Sequence[int]) -> list[int]:
    edits = SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    found = [lines[start:end] or [lines[max(0, start - 1)]] for how, _, _, start, end in edits if how != "equal"]
    return [line for part in found for line in part] or [lines[0]]


def _parse(path: Path) -> dict[str, _Body]:
    bodies = {MODULE: _Body(1)}

    def add(node: ast.AST, body: _Body, prefix: str, place: str) -> None:
        """`place` says how it is nested, so that moving it into a loop or another branch is an edit."""
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            return
        if isinstance(node, _FUNCTION):
            body = bodies.setdefault(prefix + node.name, _Body(node.lineno))
            first = min(each.lineno for each in (node, *node.decorator_list))
            body.spans.append(range(first, (node.end_lineno or first) + 1))
            prefix, place = f"{prefix}{node.name}.<locals>.", ""
        elif isinstance(node, ast.ClassDef):
            prefix += f"{node.name}."
        body.statements.append(_statement(node, place))
        for part, children in ast.iter_fields(node):
            for child in children if isinstance(children, list) else ():
                if isinstance(child, _BLOCK):
                    add(child, body, prefix, f"{place}/{part}")

    try:
        with warnings.catch_warnings(action="ignore"):
            for node in ast.parse(path.read_bytes()).body:
                add(node, bodies[MODULE], "", "")
    except (OSError, SyntaxError, ValueError, RecursionError):
        return {}
    return bodies


def _statement(node: ast.AST, place: str) -> _Statement:
    nodes, lines = zip(*_own_nodes(node, getattr(getattr(node, "pattern", node), "lineno", 1)), strict=True)
    return _Statement((place, *map(_word, nodes)), (lines[0], *lines))


def _own_nodes(node: ast.AST, line: int) -> Iterator[tuple[ast.AST, int]]:
    # In a chain of methods over several lines, every call and attribute starts on the first.
    named = node.func if isinstance(node, ast.Call) else node
    line = (named.end_lineno or line) if isinstance(named, ast.Attribute) else getattr(node, "lineno", line)
    yield node, line
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, _BLOCK | ast.expr_context):
            yield from _own_nodes(child, line)


def _word(node: ast.AST) -> str:
    """Its type and plain values. A call's count of arguments tells `f(g(x), y)` from `f(g(x, y))`."""
    fields = [value for name, value in ast.iter_fields(node) if name not in _ONLY_SPELLING]
    values = [each for value in fields for each in (value if isinstance(value, list) else [value])]
    plain = [each for each in values if not isinstance(each, ast.AST)]
    return f"{type(node).__name__}{plain}{len(values) if isinstance(node, ast.Call) else ''}"
