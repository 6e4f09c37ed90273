"""What an asv suite's `setup_cache` functions made: a value, and the files in their folder."""

from __future__ import annotations

import functools
import hashlib
import os
import pickle
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from .tracing import tracer

_VALUE = "cache.pickle"


class Caches:
    """A cache is made once for its side, unless the two sides' differ.

    Then each worker makes it anew: it may hold random data, and one draw for each side would pass for a change.
    `own` is this side's folder, and `shared` has each side's digests.
    """

    def __init__(self, suite: Path, own: Path, shared: Path, side: str) -> None:
        self._suite, self._own, self._shared, self._side = suite, own, shared, side
        self._outcomes: dict[str, dict[str, Any]] = {}

    def ensure(self, benchmark: Any, run: Callable[[Callable[[], Any]], dict[str, Any]]) -> dict[str, Any]:
        """How making the benchmark's cache ended. `run` calls what makes it, and gives that outcome."""
        name, folder = _name(benchmark), self._folder(benchmark)
        if name not in self._outcomes:
            agreed = len({file.read_bytes() for file in (self._shared / name).glob("*")}) == 1
            kept = agreed and not tracer and (folder / _VALUE).exists()
            self._outcomes[name] = {} if kept else run(functools.partial(self._make, benchmark))
        return self._outcomes[name]

    def enter(self, benchmark: Any) -> Any:
        """Go to its folder, and give its value."""
        os.chdir(self._folder(benchmark))
        return pickle.loads(Path(_VALUE).read_bytes())

    def _make(self, benchmark: Any) -> dict[str, Any]:
        folder, shared = self._folder(benchmark), self._shared / _name(benchmark)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        os.chdir(folder)
        try:
            value = benchmark.do_setup_cache()
        except NotImplementedError:
            return {"status": "skipped", "reason": "it raised NotImplementedError"}
        (folder / _VALUE).write_bytes(pickle.dumps(value))
        shared.mkdir(parents=True, exist_ok=True)
        (shared / self._side).write_text(_digest(folder.rglob("*")))
        return {}

    def _folder(self, benchmark: Any) -> Path:
        return self._own / self._version / _name(benchmark)

    @functools.cached_property
    def _version(self) -> str:
        """For a trial, a side has the other's benchmark files."""
        return _digest(path for path in self._suite.rglob("*") if "__pycache__" not in path.parts)


def _name(benchmark: Any) -> str:
    """asv's own key has a line number, which the two sides may not share."""
    function = benchmark._setup_cache
    return f"{function.__module__}.{function.__qualname__}"


def _digest(paths: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for path in sorted(filter(Path.is_file, paths)):
        with path.open("rb") as file:
            for part in iter(functools.partial(file.read, 2**20), b""):
                digest.update(part)
    return digest.hexdigest()[:16]
