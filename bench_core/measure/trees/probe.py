"""Prints what `interpreter.py` wants to know of an interpreter. That interpreter runs it, so it keeps to 3.8.

The arguments are the project's distribution name and the folders of its checkouts.
"""

from __future__ import annotations

import contextlib
import importlib.metadata
import importlib.util
import json
import os
import platform
import re
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit


def _normal(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def _came_from(distribution: importlib.metadata.Distribution, checkouts: list[str]) -> bool:
    origin = json.loads(distribution.read_text("direct_url.json") or "{}")
    folder = Path(unquote(urlsplit(origin.get("url", "")).path)).resolve()
    ours = any(Path(root) in (folder, *folder.parents) for root in checkouts)
    return "dir_info" in origin and ours and not set(_inner_prefix(checkouts)) & set(folder.parents)


def _inner_prefix(checkouts: list[str]) -> list[Path]:
    """This environment's folder, if it lies in a checkout. pip keeps editable dependencies under it."""
    prefix = Path(sys.prefix).resolve()
    return [prefix] if any(Path(root) in prefix.parents for root in checkouts) else []


def _packages(distribution: importlib.metadata.Distribution) -> Iterator[str]:
    """Where each top-level package or module of a distribution is imported from."""
    names = set((distribution.read_text("top_level.txt") or "").split())
    names |= {file.parts[0].partition(".")[0] for file in distribution.files or () if file.suffix == ".py"}
    names = {name for name in names if name.isidentifier() and name[0] != "_"}
    # An editable install may list only its loader.
    for name in names or {_normal(distribution.metadata["Name"]).replace("-", "_")}:
        with contextlib.suppress(ImportError, ValueError):
            spec = importlib.util.find_spec(name)
            if spec and spec.origin:
                yield from map(os.path.realpath, spec.submodule_search_locations or [spec.origin])


def describe(project: str, checkouts: list[str]) -> dict[str, Any]:
    versions: dict[str, str] = {}
    own: list[str] = []
    own_names = set()
    for distribution in importlib.metadata.distributions():
        metadata = distribution.metadata
        name = _normal(metadata["Name"]) if metadata and "Name" in metadata else ""
        if name and (name == _normal(project) or _came_from(distribution, checkouts)):
            own.extend(_packages(distribution))
            own_names.add(name)
        if name:
            versions.setdefault(name, str(metadata["Version"]))
    libraries = {sysconfig.get_path(kind) for kind in ("stdlib", "platstdlib", "purelib", "platlib")}
    kinds = [] if platform.python_implementation() == "CPython" else [platform.python_implementation()]
    kinds += ["free-threaded"] if sysconfig.get_config_var("Py_GIL_DISABLED") else []
    libc, libc_version = platform.libc_ver()
    return {
        "version": " ".join([*kinds, platform.python_version()]),
        "glibc": [int(part) for part in re.findall(r"\d+", libc_version)] if libc == "glibc" else [],
        "packages": dict(sorted(versions.items())),
        "path": [os.path.realpath(entry) for entry in sys.path if entry],
        "libraries": sorted(map(os.path.realpath, [*libraries, *map(str, _inner_prefix(checkouts))])),
        "own": sorted(own),
        "own_names": sorted(own_names),
    }


if __name__ == "__main__":
    print("\n" + json.dumps(describe(sys.argv[1], sys.argv[2:])))
