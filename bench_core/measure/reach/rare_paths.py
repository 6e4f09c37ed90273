"""Which benchmarks may get to the change only now and then, so that a few traced calls would miss it."""

import re
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from bench_core.measure.reach.difference import Difference, files_in, is_product
from bench_core.measure.reach.source import Unit
from bench_core.measure.trees.copies import HEAD

_DEFINITION = re.compile(rb"def (\w+)\(")


class _Near(NamedTuple):
    """A `common` method, such as `get`, has namesakes in other files. It counts only where its own file runs."""

    file: str
    name: str
    common: bool


def hints(difference: Difference) -> dict[str, object]:
    """The `changed` functions, and the names that are `near`: they lead there within two calls in its own files."""
    changed = [unit for units in difference.units.values() for unit in units if unit.kind != "import"]
    modules = {unit.module for unit in changed}
    functions = [unit for module in modules for unit in module.units if unit.kind == "function"]
    defining = _files_by_function(difference.trees[HEAD]) if changed else {}

    def entry(unit: Unit) -> _Near:
        elsewhere = defining.get(unit.short_name, set()) - {unit.file}
        return _Near(unit.file, unit.short_name, common=bool(unit.owner and elsewhere))

    near = set(map(entry, filter(_is_called_by_name, changed)))
    for _ in range(2):
        near |= {entry(unit) for unit in functions if _is_called_by_name(unit) and _mentions(unit, near)}
    places = {(unit.file, unit.short_name) for unit in changed if unit.kind == "function"}
    return {"changed": sorted(places), "near": sorted(near)}


def _mentions(unit: Unit, near: Collection[_Near]) -> bool:
    names = unit.mentions.names | unit.mentions.attributes
    return any(name in names and (file == unit.file or not common) for file, name, common in near)


def _is_called_by_name(unit: Unit) -> bool:
    return not unit.short_name.startswith("__")


def _files_by_function(tree: Path) -> dict[str, set[str]]:
    found = defaultdict(set)
    for file in files_in(tree):
        if file.endswith(".py") and is_product(file) and (tree / file).is_file():
            for name in _DEFINITION.findall((tree / file).read_bytes()):
                found[name.decode()].add(file)
    return found
