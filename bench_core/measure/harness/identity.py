"""What makes a benchmark the same one on both sides, and from one day to the next."""

import ast
import functools
from collections.abc import Iterable
from pathlib import Path

from bench_core.names import without_addresses
from bench_core.records import shortened


def stable_names(own_ids: Iterable[str], tree: Path) -> dict[str, str]:
    """Each id by its stable name. Ids that differ only in an address are numbered, in their order."""
    ids: dict[str, str] = {}
    for own_id in own_ids:
        name, count = stable_name(own_id, tree), 1
        while name in ids:
            count += 1
            name = stable_name(f"{own_id}#{count}", tree)
        ids[name] = own_id
    return ids


def stable_name(own_id: str, tree: Path) -> str:
    """A harness's id without the temporary tree's path or an object's address, and short enough to store."""
    # pytest escapes what is not ASCII in a parameter.
    for path in (str(tree), str(tree).encode("unicode_escape").decode()):
        own_id = own_id.replace(f"{path}/", "").replace(path, ".")
    return shortened(without_addresses(own_id))


@functools.lru_cache(maxsize=64)
def bare_code(source: str) -> str:
    """A function's code without its decorators, comments and layout."""
    try:
        # A method is indented, and a string inside it may not be, so it is parsed as the body of a block.
        tree = ast.parse(f"if 1:\n{source}" if source[:1].isspace() else source)
    except (SyntaxError, ValueError):
        return source
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            node.decorator_list = []
            return ast.dump(node)
    return source
