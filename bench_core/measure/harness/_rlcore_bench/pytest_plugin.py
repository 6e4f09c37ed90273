"""The pytest plugin that runs a copy's benchmarks on command.

The real `benchmark` fixture stays; only its two timing methods are replaced.
"""

from __future__ import annotations

import cProfile
import functools
import inspect
import os
from collections.abc import Callable, Generator
from typing import Any

import pytest

from .channel import Channel
from .pytest_lenient import Lenient
from .timing import Calls, serve

# What `addopts` may hold that would skip, spread, slow, repeat or save the measurements.
_OVERRIDES: dict[str, object] = {
    "benchmark_skip": False,
    "benchmark_disable": False,
    "benchmark_autosave": None,
    "benchmark_save": None,
    "benchmark_json": None,
    "benchmark_compare": [],
    "benchmark_compare_fail": None,
    "benchmark_histogram": [],
    "cov_source": [],
    "numprocesses": 0,
    "dist": "no",
    "tx": [],
    "forked": False,
    "reruns": 0,
    "usepdb": False,
    "trace": False,
    "maxfail": 0,
    "lf": False,
    "stepwise": False,
    "stepwise_skip": False,
    # The benchmarks of a file that does not load would pass for removed ones.
    "continue_on_collection_errors": False,
    "basetemp": None,
}


def _override(options: Any) -> None:
    for name, value in _OVERRIDES.items():
        if hasattr(options, name):
            setattr(options, name, value)


def pytest_addoption(parser: Any) -> None:
    parser.addoption("--rlcore-bench-channel", type=int, help="The socket on which `bench` gives its orders.")
    parser.addoption("--rlcore-bench-lenient", action="store_true", help="Go on without what cannot be collected.")


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: Any) -> Generator[None, None, None]:
    _override(early_config.known_args_namespace)
    yield


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_cmdline_main(config: Any) -> Generator[None, None, None]:
    _override(config.option)
    if hasattr(config.option, "randomly_seed"):
        config.option.randomly_seed = int(os.environ["PYTHONHASHSEED"])
    config.addinivalue_line("markers", "bench_exclusive: measure with only one side alive at a time")
    lenient = Lenient() if config.option.rlcore_bench_lenient else None
    if lenient:
        config.pluginmanager.register(lenient)
    config.pluginmanager.register(Driver(config.option.rlcore_bench_channel, lenient))
    yield


class Driver:
    """Runs the tests that it is told to, when it is told to."""

    def __init__(self, descriptor: int, lenient: Lenient | None) -> None:
        self.lenient = lenient
        self.channel = Channel(descriptor)
        self.outcome: dict[str, Any] = {}
        self.time_limit: float | None = None
        self.armed = False

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: Any) -> bool | None:
        items = {item.nodeid: item for item in session.items if "benchmark" in getattr(item, "fixturenames", ())}
        if not self.lenient and (session.testsfailed or not session.items):
            return None
        self.replace_timing()
        benchmarks = {
            name: {
                "exclusive": item.get_closest_marker("bench_exclusive") is not None,
                "file": str(item.path),
                "source": _source(getattr(item, "function", None)),
            }
            for name, item in items.items()
        }
        gaps = {"missing": self.lenient.missing, "unloaded": self.lenient.unloaded} if self.lenient else None
        names = self.channel.exchange("collected", benchmarks=benchmarks, gaps=gaps, modules=self.channel.new_modules())
        queue = [items[name] for name in names or ()]
        while names is not None and self.channel.exchange(
            "idle", outcome=self.outcome, modules=self.channel.new_modules()
        ):
            self.outcome, self.time_limit, self.armed = {"status": "measured"}, None, True
            item = queue.pop(0)
            item.config.hook.pytest_runtest_protocol(item=item, nextitem=queue[0] if queue else None)
        session.config._benchmarksession.benchmarks.clear()
        return True

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.passed or self.outcome["status"] != "measured":
            return
        crash = getattr(report.longrepr, "reprcrash", None)
        if hasattr(report, "wasxfail"):
            reason = f"expected to fail. {report.wasxfail}"
        elif report.skipped and isinstance(report.longrepr, tuple):
            reason = report.longrepr[2].split("Skipped: ", 1)[-1]
        else:
            reason = getattr(crash, "message", None) or getattr(report.longrepr, "errorstring", report.longreprtext)
        self.outcome.update(status="skipped" if report.skipped else "failed", reason=reason)
        if crash and not report.skipped:
            self.outcome.update(file=str(crash.path), line=crash.lineno)

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_timeout_set_timer(self, settings: Any) -> bool:
        """pytest-timeout would count the wait for the other side. Its limit applies to each turn instead."""
        self.time_limit = settings.timeout
        return True

    def replace_timing(self) -> None:
        from pytest_benchmark.fixture import BenchmarkFixture

        def automatic(fixture: Any, target: Any, /, *args: Any, **kwargs: Any) -> Any:
            return self.serve(Automatic(fixture, target, args, kwargs))

        def pedantic(fixture: Any, target: Any, **options: Any) -> Any:
            return self.serve(Pedantic(fixture, target, **options))

        BenchmarkFixture._raw = automatic  # type: ignore[method-assign, assignment]
        BenchmarkFixture._raw_pedantic = pedantic  # type: ignore[method-assign, assignment]

    def serve(self, target: Automatic) -> Any:
        """Time blocks until told to finish. A test that a plugin runs again gets one plain block."""
        armed, self.armed = self.armed, False
        if armed:
            self.outcome["profile"] = serve(self.channel, target, time_limit=self.time_limit, **target.describe())
        return target.finish()


class Automatic(Calls):
    """`benchmark(target, ...)`: a block is any number of calls."""

    def __init__(self, fixture: Any, target: Callable[..., Any], args: Any, kwargs: Any) -> None:
        super().__init__(target, args, kwargs, timer=fixture._timer, disable_gc=fixture._disable_gc)
        self.fixture = fixture

    def describe(self) -> dict[str, Any]:
        return {"max_time": self.fixture._max_time, "warmup": int(self.fixture._warmup or 0)}

    def finish(self) -> Any:
        """Fill in `benchmark.stats`, which tests read, and give the target's last result."""
        if not self.blocks:
            self.block(1, None)
        calls = self.blocks[-1][0]
        stats = self.fixture._make_stats(calls)
        for size, seconds in self.blocks[1:] or self.blocks:
            if size == calls:
                stats.update(seconds)
        return self.result


class Pedantic(Automatic):
    """`benchmark.pedantic(...)`: a block is one round, between its untimed set-up and teardown."""

    def __init__(self, fixture: Any, target: Callable[..., Any], **options: Any) -> None:
        super().__init__(fixture, target, options["args"], options["kwargs"] or {})
        self.has_arguments = bool(self.args or self.kwargs)
        self.setup, self.teardown = options["setup"], options.get("teardown")
        self.counts = {name: options[name] for name in ("rounds", "warmup_rounds", "iterations")}
        for name, count in self.counts.items():
            if not isinstance(count, int) or count < (0 if name == "warmup_rounds" else 1):
                raise ValueError(f"pedantic: {name} cannot be {count!r}")
        if self.setup and self.counts["iterations"] > 1:
            raise ValueError("pedantic: a setup function allows only one iteration per round")

    def describe(self) -> dict[str, Any]:
        return {**super().describe(), **self.counts}

    def block(self, calls: int, profiler: cProfile.Profile | None) -> dict[str, Any]:
        self.result = None
        arguments = self.setup() if self.setup else None
        if arguments:
            if self.has_arguments:
                raise TypeError("pedantic: args and kwargs cannot be given when setup returns them")
            self.args, self.kwargs = arguments
        timing = super().block(calls, profiler)
        if self.teardown:
            self.teardown(*self.args, **self.kwargs)
        return timing

    def finish(self) -> Any:
        iterations = self.counts["iterations"]
        if not self.blocks:
            self.block(iterations, None)
        stats = self.fixture._make_stats(iterations)
        for _, seconds in self.blocks[self.counts["warmup_rounds"] :] or self.blocks:
            stats.update(seconds)
        if iterations > 1:
            self.block(1, None)  # pytest-benchmark makes this one more call, and tests may count on it.
        return self.result


@functools.lru_cache(maxsize=None)  # noqa: UP033
def _source(function: Any) -> str:
    try:
        return inspect.getsource(function)
    except (OSError, TypeError):
        return ""
