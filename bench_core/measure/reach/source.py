"""A Python file, cut into the units that a change can touch one by one."""

import ast
import copy
import functools
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Literal

from bench_core.measure.reach.mentions import Aliases, Function, Mentions, aliases_in, local_names, mentions
from bench_core.measure.reach.trace import MODULE, Place

Kind = Literal["function", "class", "binding", "import", "effect", "script"]

# What these give depends on their arguments alone, and they leave the process as they found it.
_PURE = frozenset(
    """
    TypeVar ParamSpec TypeVarTuple NewType NamedTuple TypedDict namedtuple cast Enum auto field Field property
    staticmethod classmethod partial attrgetter itemgetter object tuple list dict set frozenset defaultdict
    OrderedDict deque range slice sorted reversed zip map filter enumerate len min max sum abs round int float bool
    str bytes type isinstance hasattr getattr any all ord chr keys values items copy get getenv join split format
    lower upper strip replace encode dedent escape maketrans compile getLogger Path dirname abspath resolve find_spec
    parse Version Lock RLock ContextVar array arange linspace zeros ones full tensor dtype log sqrt param
    """.split()  # noqa: SIM905
)
_READ_BY_PYTEST = ("pytestmark", "pytest_plugins")


@dataclass(eq=False)
class Unit:
    """A function without those inside it, a class's head, or one statement of a module or class body.

    An `effect` is a statement that does more than give a name a value, and a `script` is one that runs only in the
    main module. `name` is qualified. `conditions` are those of the `if` and `try` around it. `owner` is its class.
    """

    kind: Kind
    name: str
    node: ast.stmt
    module: "Module"
    conditions: tuple[ast.AST, ...] = ()
    owner: "Unit | None" = None
    outer_names: frozenset[str] = frozenset()

    @property
    def file(self) -> str:
        return self.module.file

    @property
    def short_name(self) -> str:
        return self.name.rpartition(".")[2]

    @property
    def lines(self) -> range:
        first = min(node.lineno for node in (self.node, *getattr(self.node, "decorator_list", ())))
        return range(first, (self.node.end_lineno or first) + 1)

    @functools.cached_property
    def code(self) -> str:
        """The same for two units that differ only in comments, docstrings and layout."""
        return "\n".join(map(ast.dump, (*self.conditions, self.node)))

    @property
    def head(self) -> str:
        """Its code without a function's body."""
        if not isinstance(self.node, Function):
            return self.code
        return "\n".join(
            (self.file, self.name, *map(ast.dump, (*self.conditions, *self.node.decorator_list, self.node.args)))
        )

    @functools.cached_property
    def mentions(self) -> Mentions:
        return mentions((*self.conditions, self.node), self.module.aliases, self.module.package, self.outer_names)

    @property
    def acts(self) -> bool:
        """Whether running this statement may change more than the names that it binds."""
        if self.kind != "binding":
            return self.kind == "effect"
        return not self.mentions.calls <= _PURE or self.short_name in _READ_BY_PYTEST


@dataclass(eq=False)
class Module:
    """`units` is empty if it is not `readable`, as when its syntax is newer than the Python that runs `bench`."""

    file: str
    text: bytes
    units: list[Unit] = field(default_factory=list)
    aliases: Aliases = field(default_factory=dict)
    readable: bool = True

    @property
    def package(self) -> str:
        return PurePosixPath(self.file).parent.name

    @property
    def name(self) -> str:
        """The last part of the name that it is imported by."""
        stem = PurePosixPath(self.file).stem
        return self.package if stem == "__init__" else stem

    @functools.cached_property
    def _by_line(self) -> dict[int, list[Unit]]:
        found: dict[int, list[Unit]] = {}
        for unit in self.units:
            for line in unit.lines if unit.kind != "class" else ():
                found.setdefault(line, []).append(unit)
        return found

    def at(self, place: Place) -> list[Unit]:
        """The unit that a place is, or for a lambda or a comprehension those that it may be part of."""
        if place.name == MODULE or place.name.startswith("<generic parameters"):
            return []
        around = self._by_line.get(place.line, [])
        functions = [unit for unit in around if unit.kind == "function"]
        if exact := [unit for unit in functions if unit.short_name == place.name and unit.lines[0] == place.line]:
            return exact
        return functions[-1:] if functions and place.line > functions[-1].node.lineno else around


@functools.lru_cache(maxsize=4096)
def _parse(file: str, text: bytes) -> Module:
    module = Module(file, text)
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text)
        module.units = list(_of_body(tree.body, module, (), None))
    except (SyntaxError, ValueError, RecursionError):
        module.readable = False
    for unit in module.units:
        if unit.kind in ("import", "effect"):
            module.aliases.update(aliases_in(unit.node))
    return module


def read(tree: Path, file: str) -> Module:
    """A file that is not there is an empty module. Equal files of the two trees are one module."""
    path = tree / file
    return _parse(file, path.read_bytes() if path.is_file() else b"")


def _of_body(
    body: Sequence[ast.stmt], module: Module, conditions: tuple[ast.AST, ...], owner: Unit | None
) -> Iterator[Unit]:
    prefix = f"{owner.name}." if owner else ""
    unit = functools.partial(Unit, module=module, conditions=conditions, owner=owner)
    for node in body:
        if _is_idle(node):
            continue
        if isinstance(node, Function):
            yield from _of_function(unit("function", prefix + node.name, node))
        elif isinstance(node, ast.ClassDef):
            members, node.body = node.body, []
            yield (head := unit("class", prefix + node.name, node))
            yield from _of_body(members, module, conditions, head)
        elif isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'" and not node.orelse:
            yield (script := unit("script", MODULE, node))
            yield from _detached(script, node, prefix)
        elif isinstance(node, ast.If):
            if getattr(node.test, "id", getattr(node.test, "attr", None)) != "TYPE_CHECKING":
                yield from _of_body(node.body, module, (*conditions, node.test), owner)
            yield from _of_body(node.orelse, module, (*conditions, ast.UnaryOp(ast.Not(), node.test)), owner)
        elif isinstance(node, ast.Try):
            yield from _of_body([*node.body, *node.orelse, *node.finalbody], module, conditions, owner)
            for handler in node.handlers:
                yield from _of_body(handler.body, module, (*conditions, handler.type or ast.Pass()), owner)
        elif isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                single = copy.copy(node)
                single.names = [alias]
                yield unit("import", prefix + (alias.asname or alias.name.partition(".")[0]), single)
        elif names := _bound(node):
            yield from (unit("binding", prefix + name, node) for name in names)
        else:
            yield (effect := unit("effect", MODULE, node))
            yield from _detached(effect, node, prefix)


def _of_function(function: Unit) -> Iterator[Unit]:
    yield function
    yield from _detached(function, function.node, f"{function.name}.<locals>.")


def _detached(around: Unit, node: ast.AST, prefix: str) -> Iterator[Unit]:
    """Take the docstrings and the bodies of inner functions out of `node`. Each of those is a unit of its own."""
    for name in ("body", "orelse", "finalbody", "handlers", "cases"):
        if block := getattr(node, name, None):
            block[:] = [child for child in block if not _is_idle(child)]
            for child in block:
                if isinstance(child, Function):
                    whole, child.body = copy.copy(child), []
                    outer = around.outer_names | local_names(around.node)
                    inner = Unit("function", prefix + child.name, whole, around.module, (), around.owner, outer)
                    yield from _of_function(inner)
                else:
                    inside = f"{prefix}{child.name}." if isinstance(child, ast.ClassDef) else prefix
                    yield from _detached(around, child, inside)


def _is_idle(node: ast.AST) -> bool:
    """A docstring, also one that is set afterwards, or a statement that only holds a place."""
    if isinstance(node, ast.Assign) and isinstance(node.value, ast.Constant):
        return all(getattr(target, "attr", None) == "__doc__" for target in node.targets)
    return isinstance(node, ast.Pass) or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))


def _bound(node: ast.stmt) -> list[str]:
    """The names that a statement assigns, if it assigns nothing else."""
    if isinstance(node, ast.Assign):
        targets = node.targets
    elif isinstance(node, ast.AnnAssign):
        targets = [node.target]
    elif type(node).__name__ == "TypeAlias":
        targets = [node.name]  # type: ignore[attr-defined]
    else:
        # `+=` may change an object that others hold, which nobody minds of `__all__`.
        return ["__all__"] if isinstance(node, ast.AugAssign) and ast.unparse(node.target) == "__all__" else []
    parts = [part for target in targets for part in ast.walk(target)]
    plain = not any(isinstance(part, ast.Attribute | ast.Subscript) for part in parts)
    return [part.id for part in parts if isinstance(part, ast.Name)] if plain else []
