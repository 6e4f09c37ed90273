"""Merely defining a function or a class can enter it in a registry, which changes the code that looks through that."""

import ast
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from bench_core.measure.reach.source import Module, Unit

_ON_DEFINITION = ("__init_subclass__", "__set_name__", "__new__", "__init__", "__call__")


def by_name(modules: Iterable[Module]) -> dict[str, list[Unit]]:
    """For each name, what runs when it decorates something, or is a base or a metaclass."""
    found = defaultdict(list)
    for unit in (unit for module in modules for unit in module.units if unit.kind != "import"):
        outermost = unit.name.partition(".<locals>.")[0].rpartition(".")[2]
        found[unit.owner.short_name if unit.owner and outermost in _ON_DEFINITION else outermost].append(unit)
    return dict(found)


def entered_by(definition: Unit, named: Mapping[str, Sequence[Unit]]) -> set[str]:
    """The names through which other code may find `definition`."""
    found = {"__subclasses__"} if getattr(definition.node, "bases", None) else set()
    for part in _header(definition):
        # As in `@app.route(...)` or `@draw.register`. A library's own modules are not among the `named`.
        if isinstance(part, ast.Attribute) and isinstance(part.value, ast.Name) and part.value.id in named:
            found.update(each.short_name for each in named[part.value.id] if not each.owner and each.kind != "class")
    waiting, seen = [definition], {definition}
    while waiting:
        names = {getattr(part, "id", getattr(part, "attr", "")) for part in _header(waiting.pop())}
        for unit in {unit for name in names for unit in named.get(name, ())} - seen:
            seen.add(unit)
            found.update(unit.mentions.stores)
            waiting += [unit] if unit.kind == "class" else []
    return found


def _header(unit: Unit) -> Iterator[ast.AST]:
    """Its decorators without their arguments, its bases and its metaclass."""
    for each in (each for part in ("decorator_list", "bases", "keywords") for each in getattr(unit.node, part, ())):
        yield from ast.walk(each.func if isinstance(each, ast.Call) else each)
