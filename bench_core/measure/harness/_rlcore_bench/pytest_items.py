"""Which of pytest's tests are benchmarks, and what `bench` is told of each."""

from __future__ import annotations

import contextlib
import functools
import inspect
import os
import re
import sys
from pathlib import Path
from typing import Any

_ASKS_AT_RUN_TIME = re.compile(r"""getfixturevalue\(\s*(argname\s*=\s*)?["'](codspeed_)?benchmark["']""")
_MOST_ITEMS, _MOST_DEPTH = 20, 3


def has_fixture(item: Any) -> bool:
    """Whether it has the `benchmark` fixture, or looks as if it will ask for it while it runs."""
    names = getattr(item, "fixturenames", ())
    named = "benchmark" in names or "codspeed_benchmark" in names
    if named or "request" not in names or not hasattr(item, "function"):
        return named
    info = item._fixtureinfo
    sources = [item.function, *(each.func for found in info.name2fixturedefs.values() for each in found)]
    if "request" in info.argnames:
        sources.append(item.module)
    by_parameter = any(isinstance(value, str) and value == "benchmark" for value in _parameters(item).values())
    return any(_asks(each) for each in sources) or (by_parameter and "getfixturevalue" in _source(item.function))


def codspeed_marker(item: Any) -> Any:
    return item.get_closest_marker("codspeed_benchmark") or item.get_closest_marker("benchmark")


def is_only_marked(item: Any) -> bool:
    return hasattr(item, "function") and codspeed_marker(item) is not None and not has_fixture(item)


def unseen_requests(others: list[Any], root: Path) -> list[str]:
    """The project's modules through which `others`, the tests not taken for benchmarks, may yet get the fixture."""
    if not any("request" in getattr(item, "fixturenames", ()) for item in others):
        return []
    files = []
    for module in list(sys.modules.values()):
        # A plain attribute read would make a lazy module load.
        file = object.__getattribute__(module, "__dict__").get("__file__") if inspect.ismodule(module) else None
        if isinstance(file, str) and root in Path(file).parents and "site-packages" not in file and _asks(module):
            files.append(file)
    return sorted(files)


def describe(item: Any) -> dict[str, Any]:
    return {
        "exclusive": item.get_closest_marker("bench_exclusive") is not None,
        "file": str(item.path),
        "source": _source(getattr(item, "function", None)),
        "parameters": ", ".join(_plain(value, _MOST_DEPTH) for value in _parameters(item).values()),
    }


def numbers(extra_info: dict[Any, Any]) -> dict[str, float | None]:
    """Each entry as a number, which a NumPy scalar or a tensor of one element gives too. Anything else is None."""
    found: dict[str, float | None] = dict.fromkeys(map(str, extra_info))
    for key, value in extra_info.items():
        with contextlib.suppress(Exception):  # The value is the suite's, and may raise anything.
            found[str(key)] = None if isinstance(value, (str, bytes)) else float(value)
    return found


def _parameters(item: Any) -> dict[str, Any]:
    return dict(item.callspec.params) if hasattr(item, "callspec") else {}


def _plain(value: Any, depth: int) -> str:
    """Paths, text and numbers, also in lists. Anything else has no text that two processes must agree on."""
    if isinstance(value, os.PathLike):
        return str(os.fspath(value))
    if type(value) in (list, tuple) and depth:
        return f"[{', '.join(_plain(each, depth - 1) for each in value[:_MOST_ITEMS])}]"
    if type(value) is str:
        return value if len(value) < 1000 else f"{len(value)} characters"
    return repr(value) if type(value) is float or (type(value) is int and abs(value) < 2**64) else "_"


@functools.lru_cache(maxsize=None)  # noqa: UP033
def _asks(code: Any) -> bool:
    return bool(_ASKS_AT_RUN_TIME.search(_source(code)))


@functools.lru_cache(maxsize=None)  # noqa: UP033
def _source(code: Any) -> str:
    try:
        return inspect.getsource(code)
    except (OSError, TypeError):
        return ""
