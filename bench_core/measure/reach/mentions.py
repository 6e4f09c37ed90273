"""What a piece of code can get at without calling it, and what it can leave behind."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

Function = ast.FunctionDef | ast.AsyncFunctionDef
Aliases = dict[str, str]
"""For each name that an import binds, the last part of what was imported."""

_OWN_SCOPE = (ast.Lambda, ast.ClassDef, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_REFERENCE = (ast.Name, ast.Attribute)
_MUTATORS = frozenset(
    """
    append appendleft extend insert add update setdefault put push set register sort __setitem__
    """.split()  # noqa: SIM905
)
_REFLECTION = frozenset(("globals", "eval", "exec", "f_globals", "__globals__"))
_BY_NAME = frozenset(("import_module", "__import__", "importorskip", "resolve_name", "locate"))
_CACHING = re.compile("cache|memo|once|lazy|singleton|jit|compile", re.IGNORECASE)


@dataclass
class Mentions:
    """All are judged by their spelling, which can only make them more than the truth.

    `names` are the module's own. `members` are a module's last name with a name in it. `modules` are used as a whole,
    as by `getattr`. Code that `reflects` can get at any name of its own module, and code that `looks_up` at any of
    any module.

    `stores` are the names and attributes outside the call under which it puts something. A function that `keeps` may
    give a later caller what an earlier call made. So may one that `checks` an attribute which it, or a function that
    it calls, `fills`. `caches` says that a library does so for it.
    """

    names: set[str] = field(default_factory=set)
    members: set[tuple[str, str]] = field(default_factory=set)
    attributes: set[str] = field(default_factory=set)
    modules: set[str] = field(default_factory=set)
    strings: set[str] = field(default_factory=set)
    calls: set[str] = field(default_factory=set)
    reflects: bool = False
    looks_up: bool = False
    stores: set[str] = field(default_factory=set)
    fills: set[str] = field(default_factory=set)
    checks: set[str] = field(default_factory=set)
    keeps: bool = False
    caches: bool = False


def mentions(nodes: Sequence[ast.AST], aliases: Aliases, package: str, outer_names: frozenset[str]) -> Mentions:
    """The last of `nodes` is the code, in a module of `package`. `outer_names` belong to the functions around it."""
    found, code = Mentions(), nodes[-1]
    parts = [part for node in nodes for part in _evaluated(node)]
    own = local_names(code)
    # Defaults and decorators are evaluated outside the function, where its own names hide nothing.
    header = [code.args, *code.decorator_list] if isinstance(code, Function) else []
    hidden = (
        own - {_last(part) for node in header for part in ast.walk(node) if isinstance(part, ast.Name)}
    ) | outer_names
    aliases = {name: real for name, real in aliases.items() if name not in hidden} | aliases_in(code)
    opened = {id(part.value) for part in parts if isinstance(part, ast.Attribute)}
    opened |= {id(part.func) for part in parts if isinstance(part, ast.Call)}
    put_off = {id(each) for part in parts if isinstance(part, ast.Lambda) for each in ast.walk(part.body)}
    for part in parts:
        if isinstance(part, ast.Name) and part.id not in hidden and not isinstance(part.ctx, ast.Store):
            found.names.add(part.id)
        elif isinstance(part, ast.Attribute):
            found.attributes.add(part.attr)
            holder = _last(part.value)
            found.members.add((aliases.get(holder, holder), part.attr))
            if part.attr == "__dict__" and _root(part) in aliases:
                found.modules.add(aliases.get(holder, holder))
        elif isinstance(part, ast.ImportFrom):
            source = part.module.rpartition(".")[2] if part.module else package if part.level == 1 else "*"
            found.members.update((source, alias.name) for alias in part.names)
        elif isinstance(part, ast.Constant) and isinstance(part.value, str):
            found.strings.add(part.value)
        elif isinstance(part, ast.Call) and id(part) not in put_off:
            # The method `set` is not the built-in of that name.
            found.calls.add("." * bool(_stored_in(part)) + _last(part.func))
        if isinstance(part, ast.Name | ast.Attribute) and id(part) not in opened and _root(part) in aliases:
            found.modules.add(aliases.get(_last(part), _last(part)))
    spelled = found.names | found.attributes
    found.reflects = not _REFLECTION.isdisjoint(spelled)
    found.looks_up = not _BY_NAME.isdisjoint(spelled) or ("sys", "modules") in found.members
    wrappers = code.decorator_list if isinstance(code, Function) else [p for p in parts if isinstance(p, ast.Call)]
    found.caches = any(_CACHING.search(_last(each.func if isinstance(each, ast.Call) else each)) for each in wrappers)
    if isinstance(code, Function):
        _note_stores(found, code, parts, own, outer_names, aliases)
    return found


def aliases_in(node: ast.AST) -> Aliases:
    found = {}
    for part in ast.walk(node):
        if isinstance(part, ast.alias):
            first = part.name.partition(".")[0]
            found[part.asname or first] = part.name.rpartition(".")[2] if part.asname else first
    return found


def local_names(node: ast.AST) -> frozenset[str]:
    """A function's arguments and variables."""
    if not isinstance(node, Function):
        return frozenset()
    names = {part.arg for part in ast.iter_child_nodes(node.args) if isinstance(part, ast.arg)}
    shared: set[str] = set()
    waiting: list[ast.AST] = list(node.body)
    while waiting:
        part = waiting.pop()
        if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store):
            names.add(part.id)
        elif isinstance(part, ast.Global | ast.Nonlocal):
            shared.update(part.names)
        elif not isinstance(part, Function) and not isinstance(part, _OWN_SCOPE):
            waiting += ast.iter_child_nodes(part)
    return frozenset(names - shared)


def _evaluated(node: ast.AST) -> Iterator[ast.AST]:
    """Every node but those of a function's annotations."""
    waiting = [node]
    while waiting:
        yield (part := waiting.pop())
        if not isinstance(part, ast.arg):
            waiting += [child for child in ast.iter_child_nodes(part) if child is not getattr(part, "returns", None)]


def _note_stores(
    found: Mentions,
    function: Function,
    parts: Sequence[ast.AST],
    own: frozenset[str],
    outer_names: frozenset[str],
    aliases: Aliases,
) -> None:
    copies = (part for part in parts if isinstance(part, ast.Assign) and isinstance(part.value, _REFERENCE))
    held = {name.id: copy.value for copy in copies for name in copy.targets if isinstance(name, ast.Name)}
    tests = (each for part in parts if isinstance(part, ast.If | ast.IfExp) for each in ast.walk(part.test))
    found.checks = {_last(held.get(_last(each), each)) for each in tests}
    returned = {_last(each) for p in parts if isinstance(p, ast.Return) and p.value for each in ast.walk(p.value)}
    defaulted = function.args.args[len(function.args.args) - len(function.args.defaults) :]
    lasting = {arg.arg for arg, value in zip(defaulted, function.args.defaults, strict=False) if _is_container(value)}
    for part in parts:
        if isinstance(part, ast.Global | ast.Nonlocal):
            found.stores.update(part.names if isinstance(part, ast.Global) else ())
            found.keeps = True
        if not (target := _stored_in(part)):
            continue
        if _root(target) == _last(target):
            target = held.get(_root(target), target)
        root, name = _root(target), _last(target)
        if root in outer_names - own or root in lasting:
            found.keeps = True
        elif root and (root not in own or root == "cls" or "__class__" in ast.unparse(target)):
            # `np.add(a, b)` is no store into NumPy.
            if not (isinstance(part, ast.Call) and name == root and root in aliases and root.islower()):
                found.stores.add(aliases.get(name, name))
        elif name != root:
            found.fills.add(name)
            found.keeps |= name in returned  # The object may well outlive the benchmark.


def _is_container(value: ast.expr) -> bool:
    return isinstance(value, ast.Dict | ast.List | ast.Set | ast.Call)


def _stored_in(part: ast.AST) -> ast.expr | None:
    if isinstance(part, ast.Attribute | ast.Subscript) and isinstance(part.ctx, ast.Store):
        return part
    if isinstance(part, ast.Call) and isinstance(part.func, ast.Attribute) and part.func.attr in _MUTATORS:
        return part.func.value
    return None


def _root(node: ast.AST) -> str:
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else ""


def _last(node: ast.AST) -> str:
    while isinstance(node, ast.Subscript):
        node = node.value
    return node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else ""
