"""The public packages export exactly what `declared.toml` lists, and every type that their signatures name."""

import functools
import importlib
import inspect
import re
import sys
import tomllib
import typing
from pathlib import Path

import pytest

from tests.released.python_api import DECLARED, cases, is_ours, members

LISTED = tomllib.loads((Path(__file__).parent / "declared.toml").read_text(encoding="utf-8"))


@pytest.mark.parametrize("name", cases(DECLARED))
def test_a_name_becomes_public_only_by_being_listed(name):
    package = importlib.import_module(name)
    assert sorted(package.__all__) == sorted(LISTED[name])
    assert [each for each in LISTED[name] if not hasattr(package, each)] == []


@pytest.mark.parametrize("name", cases(DECLARED))
def test_the_types_in_public_signatures_are_exported(name):
    package = importlib.import_module(name)
    hidden = {
        f"{each} names {kind.__module__}.{kind.__name__}"
        for each in package.__all__
        for annotation in _annotations(getattr(package, each))
        for kind in _types(annotation)
        if not _is_exported(kind)
    }
    assert sorted(hidden) == []


def _is_exported(kind):
    homes = [importlib.import_module(name) for name in DECLARED if kind.__module__.startswith(f"{name}.")]
    return any(getattr(home, name) is kind for home in homes for name in home.__all__)


def _annotations(thing):
    """Those of a function, or of a class's constructor, fields, methods and properties."""
    if not inspect.isclass(thing):
        if inspect.isroutine(thing):
            yield from inspect.get_annotations(inspect.unwrap(thing)).values()
        else:
            yield thing
        return
    for base in filter(is_ours, thing.__mro__):
        yield from (kind for name, kind in inspect.get_annotations(base).items() if not name.startswith("_"))
    for member in (thing.__init__, *members(thing).values()):
        function = getattr(member, "fget", None) or getattr(member, "func", None) or member
        if inspect.isroutine(function):
            yield from _annotations(function)


def _types(annotation):
    """Our classes in an annotation. A quoted name may be imported for the type checker alone, so it is looked up."""
    text = getattr(annotation, "__forward_arg__", annotation)
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if isinstance(text, str):
        for word in re.findall(r"(?<![\w.])\w+", text):
            namesakes = _our_classes().get(word, set())
            yield from () if any(map(_is_exported, namesakes)) else namesakes
    elif isinstance(annotation, list):
        yield from (kind for each in annotation for kind in _types(each))
    elif origin is typing.Annotated:
        yield from _types(arguments[0])
    elif origin is not None and origin is not typing.Literal:
        yield from _types([origin, *arguments])
    elif inspect.isclass(annotation) and is_ours(annotation):
        yield annotation


@functools.cache
def _classes_of(modules):
    found = {}
    for thing in (thing for name in modules for thing in vars(sys.modules[name]).values()):
        if inspect.isclass(thing) and is_ours(thing):
            found.setdefault(thing.__name__, set()).add(thing)
    return found


def _our_classes():
    return _classes_of(tuple(name for name in sys.modules if name.startswith(("rlcore.", "bench_"))))
