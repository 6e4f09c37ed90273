"""Everything that a module can reach, by name: through attributes, containers, hooks and closures."""

import dis
import inspect
import weakref
from collections import deque
from collections.abc import Iterable, Iterator
from functools import lru_cache, partial
from types import BuiltinMethodType, CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

from torch import Tensor, nn

_BOOKKEEPING = frozenset(vars(nn.Module()))
_LIBRARIES = ("torch", "tensordict", "rlcore", "numpy")
_Links = Iterator[tuple[str, Any]]


class Part(NamedTuple):
    """One thing that was reached."""

    path: str
    value: Any
    first_path: str
    """Where the same object was first reached."""


def parts(root: Any, path: str = "") -> Iterator[Part]:
    """`root` and all that it leads to, nearest first.

    Of an object that a function merely refers to, such as a trainer or a logger, only the attributes
    that the function names are followed.
    """
    queue: deque[tuple[str, Any, frozenset[str] | None]] = deque([(path, root, None)])
    seen: dict[int, Part] = {}
    while queue:
        path, value, names = queue.popleft()
        is_new = id(value) not in seen
        yield seen.setdefault(id(value), Part(path, value, path))._replace(path=path)
        if not is_new:
            continue
        if isinstance(value, FunctionType | MethodType):
            names = (names or frozenset()) | _attribute_names(value)
        elif isinstance(value, nn.Module):
            names = None
        queue.extend((path + step, member, names) for step, member in _links(value, names))


def methods_reached(layers: Iterable[nn.Module], entry: str) -> dict[str, FunctionType]:
    """The methods of the user's classes that a call of `entry` or of a layer may run, going by their names."""
    kinds = dict.fromkeys(kind for layer in layers for kind in type(layer).__mro__ if kind not in nn.Module.__mro__)
    found, waiting, seen = {}, [entry, "forward", "__call__"], set()
    while waiting:
        name = waiting.pop()
        if name in seen:
            continue
        seen.add(name)
        for kind in kinds:
            member: Any = vars(kind).get(name)
            member = getattr(member, "fget", getattr(member, "__func__", member))
            if isinstance(member, FunctionType):
                waiting += _attribute_names(inspect.unwrap(member))
                if kind.__module__.partition(".")[0] not in _LIBRARIES:
                    found[f"{kind.__name__}.{name}"] = member
    return found


def contents(cell: CellType) -> Any:
    """What a closure's variable holds, or None if it has no value yet."""
    try:
        return cell.cell_contents
    except ValueError:
        return None


def _links(value: Any, names: frozenset[str] | None) -> _Links:
    if isinstance(value, nn.Module):
        yield from _module_links(value)
    elif isinstance(value, dict):
        yield from ((f"[{key!r}]", member) for key, member in value.items())
    elif isinstance(value, list | tuple | set | frozenset | deque):
        yield from ((f"[{index}]", member) for index, member in enumerate(value))
    elif isinstance(value, FunctionType):
        yield from _function_links(value)
    elif isinstance(value, partial):
        yield from ((f".{name}", getattr(value, name)) for name in ("func", "args", "keywords"))
    elif isinstance(value, MethodType):
        yield from (("'s owner", value.__self__), ("'s function", value.__func__))
    elif isinstance(value, BuiltinMethodType):
        yield "'s owner", value.__self__
    elif isinstance(value, weakref.ref):
        yield "()", value()
    elif not isinstance(value, Tensor | type | ModuleType):
        yield from _object_links(value, names)


def _module_links(module: nn.Module) -> _Links:
    for name, member in vars(module).items():
        if name not in _BOOKKEEPING:
            yield f".{name}", member
        elif isinstance(member, dict):
            # Layers and weights are filed by name, and hooks by a serial number.
            for position, (key, item) in enumerate(member.items()):
                yield f".{key}" if isinstance(key, str) else f"'s hooks ({name.strip('_')} {position})", item


def _function_links(function: FunctionType) -> _Links:
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        yield f"'s variable {name}", contents(cell)
    if function.__defaults__ or function.__kwdefaults__:
        yield "'s defaults", (function.__defaults__, function.__kwdefaults__)
    if str(function.__globals__.get("__name__")).partition(".")[0] not in _LIBRARIES:
        for name in _names(function.__code__, "LOAD_GLOBAL"):
            member = function.__globals__.get(name)
            if not isinstance(member, FunctionType) or member.__globals__ is function.__globals__:
                yield f"'s global {name}", member


def _object_links(value: Any, names: frozenset[str] | None) -> _Links:
    attributes = dict(getattr(value, "__dict__", {}))
    for kind in type(value).__mro__:
        slots = vars(kind).get("__slots__", ())
        attributes |= {name: getattr(value, name, None) for name in slots if not name.startswith("__")}
    if names is not None and not callable(value):
        wanted = _with_methods(names, type(value))
        attributes = {name: member for name, member in attributes.items() if name in wanted}
    yield from ((f".{name}", member) for name, member in attributes.items())


def _with_methods(names: frozenset[str], kind: type) -> frozenset[str]:
    """`names`, and the attributes that the methods and properties among them use in turn."""
    members = (getattr(kind, name, None) for name in names)
    wider = names.union(*(_attribute_names(getattr(member, "fget", member)) for member in members))
    return names if wider == names else _with_methods(wider, kind)


def _attribute_names(function: Any) -> frozenset[str]:
    code = getattr(function, "__code__", None)
    return frozenset(_names(code, "LOAD_ATTR", "LOAD_METHOD") if isinstance(code, CodeType) else ())


@lru_cache(maxsize=1024)
def _names(code: CodeType, *operations: str) -> tuple[str, ...]:
    """The names that `code`, or a function inside it, gives to these bytecode operations."""
    names = [step.argval for step in dis.get_instructions(code) if step.opname in operations]
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            names += _names(constant, *operations)
    return tuple(dict.fromkeys(names))
