"""One worker's trace, held against the difference. Wherever tracing is blind, a rule errs towards "reached"."""

import functools
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import PurePosixPath

from bench_core.measure.reach import registries, source
from bench_core.measure.reach.difference import Difference, Why
from bench_core.measure.reach.source import Unit
from bench_core.measure.reach.spread import Spread
from bench_core.measure.reach.trace import MODULE, Place, Window, loaded
from bench_core.measure.trees.copies import HEAD

_FOR_PEOPLE = ("__repr__", "__str__", "__dir__", "__rich__")
_KEPT = "it may use what an earlier benchmark made with it"
_CHILD = "it uses a child process, which cannot be traced"


class Followed:
    """`everywhere` reaches all benchmarks, and `by_window` each one. `run` has the changed functions that ran.

    `windows` are in the order in which they closed. `only_here` are the files that the other side did not load.
    """

    def __init__(
        self, windows: Sequence[Window], side: str, difference: Difference, only_here: Collection[str]
    ) -> None:
        self.everywhere: set[Why] = set()
        self.by_window: dict[int, set[Why]] = {}
        self.run: set[Unit] = set()
        self._side, self._difference = side, difference
        self._read = functools.cache(functools.partial(source.read, difference.trees[side]))
        self._loaded = sorted(file for file in loaded(windows) if file.endswith(".py"))
        self._changed = difference.code_files
        self._compiled_places = {place for window in windows for place in window.compiled}
        self._spread, self._kept = Spread(self._statements), Spread(self._statements)
        self._replayed: set[Why] = set()
        self._mark_changes(only_here)
        for window in windows:
            self.by_window[window.number] = self._follow(window)
        reached = {why for whys in (self.everywhere, *self.by_window.values()) for why in whys}
        self.run |= {unit for unit in self._difference.units[side] if self._why(unit) in reached}

    def _mark_changes(self, only_here: Collection[str]) -> None:
        difference, spread = self._difference, self._spread
        compiled = set(self._units(place for place in self._compiled_places if place.file in self._changed))
        old_heads = {unit.head for side, units in difference.units.items() if side != self._side for unit in units}
        for unit in (unit for unit in difference.units[self._side] if unit.file in self._loaded):
            why, lone, name = self._why(unit), unit in difference.lone, unit.short_name
            spread.mark(unit, [why])
            if unit.kind in ("function", "class") and unit.head not in old_heads:
                for name in registries.entered_by(unit, self._named):
                    spread.mark_key(("spelled", name), [why._replace(how="uses")])
            if unit.acts or unit.name == "*":
                self.everywhere.add(why._replace(how="imports"))
            elif unit.kind == "script" or (unit.owner in difference.lone and unit not in compiled):
                continue
            elif unit.kind != "function" or unit in compiled:
                spread.mark_name(unit, [why], whole_module=not (lone and unit.kind == "import") and name != "__all__")
            elif lone and unit.owner and name.startswith("__") and name not in _FOR_PEOPLE:
                # Merely having `__getattr__` or `__eq__` changes what an object does.
                spread.mark_name(unit.owner, [why._replace(how="uses")])
            elif lone:
                spread.mark_key(("string", name), [why._replace(how="uses")])
        for file in difference.data:
            spread.mark_data(file, Why("doubt", file=file, why="a library may read it unseen, or keep a copy"))
        for unit, whys in spread.settle().items():
            self.everywhere.update(_while_loading(whys) if unit.acts else ())
        for file in (file for file in only_here if file.endswith(".py")):
            acting = (unit for unit in self._read(file).units if unit.acts)
            self.everywhere.update(self._why(unit)._replace(how="imports") for unit in acting)
        for file in self._loaded:
            if file in difference.unreadable or (spread.by_name and not self._read(file).readable):
                self.everywhere.add(Why("doubt", file=file, why="the Python that runs `bench` cannot parse it"))

    def _follow(self, window: Window) -> set[Why]:
        loading = window.number == 0
        places = [*window.ran, *(() if loading else window.compiled)]
        hits = {place: whys for place in places if (whys := self._met(place, loading))}
        met = [([place], whys) for place, whys in hits.items()] + list(self._reads(window))
        found = {why for _, whys in met for why in whys} | self._doubts(window)
        if loading:
            self.everywhere.update(_while_loading(found))
            return set()
        if self._kept.marked:
            found.update(why for unit in self._units(places) for why in self._kept.of(unit))
        found.update(self._replayed if window.replays else ())
        found.update(why for earlier in window.follows for why in self.by_window.get(earlier, ()))
        for start, whys in met:
            self._remember(window, start, whys)
        self._kept.settle()
        return found

    def _met(self, place: Place, loading: bool) -> set[Why]:
        if place.file not in self._changed and not self._spread.by_name:
            return set()
        if place.name == MODULE:  # It may have been run as the main module.
            scripts = (unit for unit in self._read(place.file).units if unit.kind == "script" and not loading)
            return {why for unit in scripts for why in self._spread.of(unit)}
        # What a statement does while it is loaded has been judged with the statement.
        units = [unit for unit in self._units([place]) if unit.kind == "function" or not loading]
        self.run.update(units)
        return {why for unit in units for why in self._spread.of(unit, loading=loading)}

    def _reads(self, window: Window) -> Iterator[tuple[Sequence[Place], set[Why]]]:
        for file in self._difference.files:
            # A module that was loaded before the tracer is reported as read, though not for its comments.
            only_run = not window.number and not window.read.get(file) and file.endswith(".py")
            if file in window.read and (file in self._changed or not only_run):
                yield window.read[file], {Why("reads", file=file)}
            for folder in map(str, PurePosixPath(file).parents) if file in self._difference.one_sided else ():
                if folder in window.listed and self._is_entry(file, folder):
                    yield window.listed[folder], {Why("reads", file=file)}

    def _is_entry(self, file: str, folder: str) -> bool:
        """Whether `folder` lists something else on each side because of `file`."""
        entry = PurePosixPath(folder, PurePosixPath(file).relative_to(folder).parts[0])
        return not all((tree / entry).exists() for tree in self._difference.trees.values())

    def _doubts(self, window: Window) -> set[Why]:
        reasons = [reason for reason in (window.blind, window.children and _CHILD) if reason]
        return {Why("doubt", why=reason) for reason in reasons} if reasons and self._difference.may_matter else set()

    def _remember(self, window: Window, start: Sequence[Place], whys: Collection[Why]) -> None:
        """What the changed code made may outlive this benchmark, if it or one of its callers keeps things."""
        above = _with_callers(start, window.ran)
        if any(place.name == MODULE for place in above) and [place.name for place in start] != [MODULE]:
            self.everywhere.update(_while_loading(whys))
        kept = [why if why.how == "doubt" else why._replace(how="doubt", why=_KEPT) for why in whys]
        callers = list(self._units(above))
        filled = {name for unit in callers for name in unit.mentions.fills}
        for unit in callers:
            for name in unit.mentions.stores:
                self._kept.mark_key(("spelled", name), kept)
            if unit.mentions.keeps or not filled.isdisjoint(unit.mentions.checks):
                self._kept.mark(unit, kept)
            if unit.kind == "function" and _is_cached(unit):
                self._kept.mark_name(unit, kept)
        for unit in self._units(window.compiled):
            self._kept.mark_name(unit, kept)
            self._replayed.update(kept if window.replays else ())

    @functools.cached_property
    def _named(self) -> dict[str, list[Unit]]:
        return registries.by_name(self._read(file) for file in self._loaded)

    def _statements(self) -> Iterator[Unit]:
        for file in self._loaded:
            yield from (unit for unit in self._read(file).units if unit.kind != "function")
        yield from set(self._units(self._compiled_places))

    def _units(self, places: Iterable[Place]) -> Iterator[Unit]:
        return (unit for place in places if place.file.endswith(".py") for unit in self._read(place.file).at(place))

    def _why(self, unit: Unit) -> Why:
        line = unit.node.lineno if self._side == HEAD else None
        return Why("runs" if unit.kind in ("function", "script") else "uses", unit.name, unit.file, line)


def _while_loading(whys: Iterable[Why]) -> Iterator[Why]:
    return (why._replace(how="imports") if why.how in ("runs", "uses") else why for why in whys)


def _with_callers(start: Iterable[Place], callers: Mapping[Place, Sequence[Place]]) -> set[Place]:
    found, waiting = set(start), list(start)
    while waiting:
        new = set(callers.get(waiting.pop(), ())) - found
        found |= new
        waiting += new
    return found


def _is_cached(function: Unit) -> bool:
    """By a decorator, or by a statement such as `table = cache(build)`."""
    wrappers = (unit.mentions for unit in function.module.units if unit.kind == "binding")
    return function.mentions.caches or any(each.caches and function.short_name in each.names for each in wrappers)
