"""A module's names and signatures, as JSON. Annotations are left out, since each Python prints them its own way."""

import ast
import dataclasses
import enum
import functools
import importlib
import importlib.util
import inspect
from pathlib import Path

import pytest
from pydantic import BaseModel

LIBRARY = [f"rlcore.{name}" for name in ("buffers", "collectors", "envs", "estimators", "losses", "modules")]
DECLARED = [*LIBRARY, "bench_core", "bench_db", "bench_dashboard"]
needs_torch = pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="rlcore needs torch, which is absent")

_SPECIAL = {"__call__", "__enter__", "__exit__", "__getitem__", "__iter__", "__len__", "__next__"}


def cases(modules):
    return [pytest.param(name, marks=[needs_torch] if name.startswith("rlcore") else []) for name in modules]


def is_ours(thing):
    return str(getattr(thing, "__module__", "")).startswith(("rlcore.", "bench_"))


def public_names(module):
    """`__all__`, or else what the module itself defines without an underscore."""
    if hasattr(module, "__all__"):
        return list(module.__all__)
    names = []
    for statement in _tree(module.__file__).body:
        if isinstance(statement, ast.FunctionDef | ast.ClassDef):
            names.append(statement.name)
        elif isinstance(statement, ast.Assign):
            names += [target.id for target in statement.targets]
    return [name for name in names if not name.startswith("_")]


def describe(module, names):
    facts = {}
    for name in names:
        if not hasattr(module, name):
            continue
        thing = getattr(module, name)
        if name in getattr(module, "__all__", ()):
            facts[f"{name} in __all__"] = True
        if inspect.isclass(thing) and is_ours(thing):
            facts |= _describe_class(name, thing)
        elif inspect.isroutine(thing):
            facts[f"{name}()"] = _signature(thing)
        else:
            facts[name] = thing if isinstance(thing, str) else "value"
    return facts


def members(cls):
    """The public things that a class and its bases of ours define, by name."""
    return {
        name: member
        for base in reversed(cls.__mro__)
        if is_ours(base)
        for name, member in vars(base).items()
        if name in _SPECIAL or not name.startswith(("_", "model_"))
    }


def _describe_class(name, cls):
    if issubclass(cls, enum.Enum):
        return {f"{name}.{member.name}": member.value for member in cls}
    facts = {name: "class"}
    if issubclass(cls, BaseException):
        facts |= {f"{name} is caught as {base.__name__}": True for base in cls.__mro__[1:-3]}
    if (constructor := _constructor(cls)) is not None:
        facts[f"{name}()"] = constructor
    facts |= {f"{name}.{attribute}": "attribute" for attribute in sorted(_attributes(cls))}
    for key, member in members(cls).items():
        if inspect.isfunction(member):
            facts[f"{name}.{key}()"] = _signature(member)[1:]
        elif isinstance(member, classmethod | staticmethod):
            facts[f"{name}.{key}()"] = _signature(getattr(cls, key))
        else:
            facts[f"{name}.{key}"] = "attribute"
            if isinstance(member, property) and member.fset:
                facts[f"{name}.{key} can be set"] = True
    return facts


def _constructor(cls):
    if issubclass(cls, BaseModel):
        fields = cls.model_fields.items()
        return ["*", *(_field(field.alias or name, field) for name, field in fields)]
    if issubclass(cls, tuple):
        return _signature(cls)
    return _signature(cls.__init__)[1:] if is_ours(cls.__init__) or dataclasses.is_dataclass(cls) else None


def _field(name, field):
    return name if field.is_required() else f"{name}={_shown(field.get_default(call_default_factory=True))}"


def _attributes(cls):
    """Fields, and whatever a method assigns to `self`."""
    names = set(cls.model_fields if issubclass(cls, BaseModel) else getattr(cls, "__dataclass_fields__", ()))
    for base in filter(is_ours, cls.__mro__):
        statements = _tree(importlib.import_module(base.__module__).__file__).body
        for definition in (each for each in statements if getattr(each, "name", None) == base.__name__):
            for node in ast.walk(definition):
                match node:
                    case ast.Attribute(value=ast.Name(id="self"), ctx=ast.Store()):
                        names.add(node.attr)
    return {name for name in names if not name.startswith("_")}


@functools.cache
def _tree(file):
    return ast.parse(Path(file).read_bytes())


def _signature(function):
    entries = []
    for parameter in inspect.signature(function).parameters.values():
        if parameter.kind is parameter.KEYWORD_ONLY and not any(entry.startswith("*") for entry in entries):
            entries.append("*")
        stars = {parameter.VAR_POSITIONAL: "*", parameter.VAR_KEYWORD: "**"}.get(parameter.kind, "")
        default = "" if parameter.default is parameter.empty else f"={_shown(parameter.default)}"
        entries.append(stars + parameter.name + default)
    return entries


def _shown(value):
    """A default, written so that it stays the same when its class gains a field."""
    if isinstance(value, enum.Enum):
        return repr(value.value)
    if isinstance(value, BaseModel):
        return f"{type(value).__name__}({value.model_dump(exclude_defaults=True) or ''})"
    if dataclasses.is_dataclass(value) and value == type(value)():
        return f"{type(value).__name__}()"
    return value.__name__ if inspect.isclass(value) or inspect.isroutine(value) else repr(value)
