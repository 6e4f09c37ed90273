"""How a changed value spreads, from name to name, to code that is itself unchanged."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from pathlib import PurePosixPath

from bench_core.measure.reach.difference import Why, is_prose
from bench_core.measure.reach.source import Unit

_SEPARATORS = re.compile(r"[/\\]")


class Spread:
    """`statements` gives the units that hand a value on: those of the loaded modules' and classes' bodies, and the
    functions that were compiled, whose calls no tracer sees.

    Each thing that the change affects is a key, such as ("attribute", "size"), with the reasons for it.
    """

    def __init__(self, statements: Callable[[], Iterable[Unit]]) -> None:
        self._statements = statements
        self._units: dict[Unit, set[Why]] = defaultdict(set)
        self._keys: dict[Hashable, set[Why]] = defaultdict(set)
        self._data: dict[str, Why] = {}
        self._settled = True

    @property
    def by_name(self) -> bool:
        """Whether code that is not itself marked can be affected."""
        return bool(self._keys or self._data)

    @property
    def marked(self) -> bool:
        return bool(self._units) or self.by_name

    def mark(self, unit: Unit, whys: Collection[Why]) -> None:
        """Running `unit`, or for a class any of its methods, meets the change."""
        self._units[unit].update(whys)

    def mark_name(self, unit: Unit, whys: Collection[Why], *, whole_module: bool = True) -> None:
        """So does using what `unit` defines. Whoever is handed its `whole_module` may do that by a computed name."""
        self.mark(unit, whys)
        name, module = unit.short_name, unit.module.name
        self.mark_key(("name", unit.file, name), whys)
        if unit.owner:
            self.mark_key(("attribute", name), whys)
            if unit.kind != "function":  # A field shapes what a dataclass or an enumeration does.
                self.mark_name(unit.owner, whys)
            return
        for holder in (module, "*"):
            self.mark_key(("member", holder, name), whys)
        for key in (("module", module), ("file", unit.file), "any module") if whole_module else ():
            self.mark_key(key, whys)

    def mark_key(self, key: Hashable, whys: Collection[Why]) -> None:
        if not self._keys[key].issuperset(whys):
            self._keys[key].update(whys)
            self._settled = False

    def mark_data(self, file: str, why: Why) -> None:
        """Libraries open files unseen, and cache them. So code with a string that could lead to `file` may use it."""
        self._data[file], self._settled = why, False

    def settle(self) -> dict[Unit, set[Why]]:
        """Follow the marks as far as they go, and give the statements that they reach in this way."""
        reached: dict[Unit, set[Why]] = {}
        statements = [] if self._settled else list(self._statements())
        while not self._settled:
            self._settled = True
            for unit in statements:
                if unit.kind == "import":
                    self._pass_on(unit)
                if unit.name != "*" and (whys := self._mentioned(unit, loading=unit.kind != "function")):
                    reached[unit] = whys
                    if unit.kind not in ("effect", "script"):
                        self.mark_name(unit, whys)
        return reached

    def of(self, unit: Unit, *, loading: bool = False) -> set[Why]:
        """Why running `unit` meets the change. While the suite is `loading`, modules are looked up all the time."""
        whys = self._mentioned(unit, loading) if self.by_name else set()
        marked: Unit | None = unit
        while marked:
            whys.update(self._units.get(marked, ()))
            marked = marked.owner
        return whys

    def _mentioned(self, unit: Unit, loading: bool) -> set[Why]:
        whys = {why for key in _keys(unit, loading) for why in self._keys.get(key, ())}
        strings = unit.mentions.strings
        return whys | {why for file, why in self._data.items() if any(_may_lead_to(text, file) for text in strings)}

    def _pass_on(self, unit: Unit) -> None:
        """`import a as b` and `from a import *` make what is in one module reachable under another's name."""
        if unit.name == "*":
            source, target = next(holder for holder, name in unit.mentions.members if name == "*"), unit.module.name
        else:
            source, target = unit.module.aliases.get(unit.name, unit.name), unit.name
        for key, whys in list(self._keys.items()) if source != target else ():
            if key == ("module", source):
                self.mark_key(("module", target), whys)
            elif isinstance(key, tuple) and key[:2] == ("member", source):
                self.mark_key(("member", target, key[2]), whys)
                if unit.name == "*":
                    self.mark_key(("name", unit.file, key[2]), whys)


def _keys(unit: Unit, loading: bool) -> Iterator[Hashable]:
    found = unit.mentions
    yield from (("name", unit.file, name) for name in found.names)
    yield from (("member", *member) for member in found.members)
    yield from (("attribute", name) for name in found.attributes | found.strings)
    yield from (("string", text) for text in found.strings)
    yield from (("spelled", name) for name in found.names | found.attributes | {name for _, name in found.members})
    yield from (("module", name) for name in found.modules)
    if found.reflects or (found.looks_up and "__name__" in found.names):
        yield "file", unit.file
    if found.looks_up:
        yield from (("module", word) for text in found.strings for word in re.findall(r"\w+", text))
        yield from () if loading else ["any module"]


def _may_lead_to(text: str, file: str) -> bool:
    path = PurePosixPath(file)
    if text.endswith(path.name):
        return _SEPARATORS.split(text)[-1] == path.name
    if is_prose(file) or "\n" in text:
        return False
    # It may be put together from parts, or be included by another file of its kind.
    parts = _SEPARATORS.split(text)
    return bool(path.suffix and text.endswith(path.suffix)) or bool(path.parent.name and path.parent.name in parts)
