"""The worker of an asv suite. asv-runner finds the benchmarks and knows their set-up; `asv_calls.py` times them.

As in asv, each benchmark runs in a fork of this process, in a folder of its own.
"""

from __future__ import annotations

import importlib
import itertools
import json
import os
import pkgutil
import re
import sys
import tempfile
import traceback
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from .tracing import tracer  # isort: skip  # It must see everything that loads.

from asv_runner._aux import update_sys_path
from asv_runner.benchmarks.mark import SkipNotImplemented
from asv_runner.discovery import disc_benchmarks

from . import asv_calls
from .asv_cache import Caches
from .channel import Channel
from .suite import ending, failure, return_code, serve_suite, traced
from .timing import aftermath, serve

# What asv reads off a benchmark's module, without the benchmark naming it.
_IMPLICIT = ("setup", "setUp", "teardown", "tearDown", "setup_cache", "params", "number", "repeat", "timer", "unit")
_UNSELECTED = (
    "The selection matches none of the suite's {} benchmarks. It takes regular expressions, and --only a whole name."
)
_SKIPPED = {"status": "skipped", "reason": "its setup raised NotImplementedError, or it skips these parameters"}


class AsvSuite:
    """`options` come from `harness/asv.py`."""

    def __init__(self, channel: Channel, options: Mapping[str, Any]) -> None:
        self._channel, self._options = channel, options
        self._root = Path(options["folder"])
        self._caches = Caches(self._root, Path(options["caches"]), Path(options["shared"]), options["side"])
        self._benchmarks: dict[str, tuple[Any, int]] = {}
        self._unloaded: dict[str, str] = {}

    def serve(self) -> None:
        lenient, found, total = self._channel.settings["lenient"], {}, 0
        for benchmark in self._discover(lenient):
            facts = self._describe(benchmark)
            for index, values in enumerate(itertools.product(*benchmark.params)):
                name, total = f"{benchmark.name}({', '.join(values)})" if values else benchmark.name, total + 1
                if self._is_selected(name, facts["file"]):
                    self._benchmarks[name], found[name] = (benchmark, index), facts
        notes = [_UNSELECTED.format(total)] if total and not found else []
        gaps = {"missing": [], "unloaded": self._unloaded} if lenient else None
        serve_suite(self._channel, found, self._run, gaps=gaps, notes=notes)

    def _discover(self, lenient: bool) -> Iterator[Any]:
        if self._root.is_dir():
            update_sys_path(str(self._root))
            if lenient:
                self._load(self._root.name, self._root / "__init__.py")
            yield from disc_benchmarks(str(self._root), ignore_import_errors=lenient)

    def _load(self, name: str, file: Path) -> None:
        """Note why modules do not load, which asv-runner only prints."""
        try:
            module = importlib.import_module(name)
        except BaseException as error:
            self._unloaded[str(file)] = f"{type(error).__name__}: {error}"
            return
        for _, inner, is_package in pkgutil.iter_modules(getattr(module, "__path__", [])):
            self._load(
                f"{name}.{inner}",
                file.with_name(inner) / "__init__.py" if is_package else file.with_name(f"{inner}.py"),
            )

    def _describe(self, benchmark: Any) -> dict[str, Any]:
        own = benchmark.timeout or self._options["timeout"]
        for_cache = (benchmark.setup_cache_timeout or own) if benchmark.setup_cache_key else 0
        function, *holders, module = benchmark._attr_sources
        return {
            "file": module.__file__,
            "source": benchmark.code,
            "names": [function.__name__, *(type(holder).__name__ for holder in holders), *_IMPLICIT],
            "time_limit": float(own + for_cache),
            "unit": None if asv_calls.is_timed(benchmark) else str(benchmark.unit),
            "independent": True,
            "apart": asv_calls.is_raw(benchmark),
        }

    def _is_selected(self, name: str, file: str) -> bool:
        patterns, paths = self._options["patterns"], self._options["paths"]
        within = any(Path(path) in (Path(file), *Path(file).parents) for path in paths)
        return not (patterns or paths) or within or any(re.search(pattern, name) for pattern in patterns)

    def _run(self, name: str, _following: str | None) -> dict[str, Any]:
        benchmark, index = self._benchmarks[name]
        follows = []
        if benchmark.setup_cache_key:
            fork = benchmark.type == "peakmemory"  # Or the cache's peak would pass for the benchmark's.
            made = self._caches.ensure(
                benchmark, lambda fill: self._apart(lambda: traced(self._guarded, fill), fork=fork)
            )
            if made.get("status") in ("failed", "skipped"):
                return {**made, "reason": f"in setup_cache, {made['reason']}", "last": not self._options["fork"]}
            follows = [made["window"]] if "window" in made else []
        options: dict[str, Any] = {"apart": asv_calls.is_raw(benchmark), "follows": follows}
        outcome = self._apart(
            lambda: {**traced(self._guarded, self._measure, benchmark, index, **options), **self._after()}
        )
        return {**outcome, "last": not self._options["fork"]}

    def _after(self) -> dict[str, Any]:
        return {**aftermath(), "modules": self._channel.new_modules()}

    def _measure(self, benchmark: Any, index: int) -> dict[str, Any]:
        benchmark.set_param_idx(index)
        with tempfile.TemporaryDirectory() as scratch:
            os.chdir(scratch)
            if benchmark.setup_cache_key:
                benchmark.set_cache(self._caches.enter(benchmark))
            if benchmark.do_setup():
                return _SKIPPED
            try:
                calls, target = asv_calls.prepared(benchmark)
                serve(self._channel, calls, **target)
                calls.at_least_once()
            except SkipNotImplemented as error:
                return {"status": "skipped", "reason": str(error) or "it raised SkipNotImplemented"}
            finally:
                benchmark.do_teardown()
        return {}

    def _guarded(self, act: Callable[..., dict[str, Any]], *args: Any) -> dict[str, Any]:
        try:
            return act(*args)
        except BaseException as error:
            traceback.print_exc()
            return failure(error, self._options["tree"])

    def _apart(self, act: Callable[[], dict[str, Any]], *, fork: bool = False) -> dict[str, Any]:
        """Where forks are not safe, this process serves one benchmark and is then replaced."""
        if not (fork or self._options["fork"]):
            return act()
        with tempfile.TemporaryFile("w+") as answer:
            sys.stdout.flush()
            sys.stderr.flush()
            child = os.fork()
            if not child:
                try:
                    if tracer:
                        tracer.closed()
                    answer.write(_encode([act(), tracer.closed() if tracer else []]))
                    for stream in (answer, sys.stdout, sys.stderr):
                        stream.flush()
                finally:
                    os._exit(0)
            status = _status(child)
            answer.seek(0)
            text = answer.read()
        if not text:
            return {"status": "failed", "reason": f"its process {ending(status)}"}
        outcome, windows = _decode(text)
        if tracer:
            tracer.adopt(windows)
        return dict(outcome)


def _status(child: int) -> int:
    return return_code(os.waitpid(child, 0)[1])


_encode, _decode = json.JSONEncoder().encode, json.JSONDecoder().decode

if __name__ == "__main__":
    line = Channel(int(sys.argv[1]))
    # On Linux a program's peak of memory starts at that of `bench`, and only a fork's starts afresh.
    if sys.platform.startswith("linux") and not line.settings["options"]["fork"] and (only := os.fork()):
        os._exit(_status(only) % 256)
    AsvSuite(line, line.settings["options"]).serve()
