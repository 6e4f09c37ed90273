"""Has functions take a pending signal before they return.

From 3.10, Python runs a signal's handler only at a function's start, at a loop's end and after a compiled call. So
it never does inside `def f(a, b): return a @ b`, whose time would go to the caller. For as long as it is profiled,
such a function ends in a loop of one turn, which costs a few nanoseconds.
"""

from __future__ import annotations

import ast
import contextlib
import functools
import gc
import sys
import warnings
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType
from typing import Any

_WRAPPER = """
try:
    pass
finally:
    _rlcore_bench_turned = False
    while True:
        if _rlcore_bench_turned:
            break
        _rlcore_bench_turned = True
"""


@contextlib.contextmanager
def checked(wanted: Callable[[CodeType], bool]) -> Iterator[None]:
    functions: list[Any] = gc.get_objects() if sys.version_info >= (3, 10) else []
    originals = [(each, each.__code__) for each in functions if type(each) is FunctionType and wanted(each.__code__)]
    del functions
    try:
        for function, code in originals:
            # Code that is not what its file compiles to, as after an import hook, has no twin.
            function.__code__ = _twins(code.co_filename).get(code, code)
        yield
    finally:
        for function, code in originals:
            function.__code__ = code


@functools.lru_cache(maxsize=None)  # noqa: UP033
def _twins(file: str) -> dict[CodeType, CodeType]:
    try:
        with open(file, "rb") as source, warnings.catch_warnings():  # noqa: PTH123
            warnings.simplefilter("ignore")
            tree = ast.parse(source.read())
            plain = compile(tree, file, "exec", dont_inherit=True)
            for node in list(ast.walk(tree)):
                if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
                    _wrap(node)
            wrapped = compile(tree, file, "exec", dont_inherit=True)
    except (OSError, SyntaxError, ValueError, RecursionError):
        return {}
    twins = {_place(code): code for code in _nested(wrapped)}
    return {code: twins[_place(code)] for code in _nested(plain) if code.co_name[0] != "<" and _place(code) in twins}


def _wrap(function: ast.FunctionDef | ast.AsyncFunctionDef) -> None:
    wrapper: Any = ast.parse(_WRAPPER).body[0]
    for node in ast.walk(wrapper):
        ast.copy_location(node, function.body[-1])
    wrapper.body, function.body = function.body, [wrapper]


def _nested(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from _nested(constant)


def _place(code: CodeType) -> tuple[object, ...]:
    return code.co_name, code.co_firstlineno, code.co_freevars
