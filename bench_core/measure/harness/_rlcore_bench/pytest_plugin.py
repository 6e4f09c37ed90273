"""The pytest plugin that runs a copy's benchmarks on command.

The real `benchmark` fixture stays; only its two timing methods are replaced.
"""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Callable, Generator, Iterator, Sequence
from typing import Any

import pytest

from . import leave, pytest_items
from .channel import Channel
from .pytest_lenient import Lenient
from .pytest_tracing import SharedFixtures
from .timing import Calls, aftermath, serve
from .tracing import tracer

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
_REPLACED = ("_raw", "_raw_pedantic", "_make_stats")
_SELECTING = ("-m", "-k", "--deselect")


def _override(options: Any) -> None:
    for name, value in _OVERRIDES.items():
        if hasattr(options, name):
            setattr(options, name, value)


def _has(arguments: Sequence[Any], option: str) -> bool:
    return any(str(argument).startswith(option) for argument in arguments)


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
    if tracer:
        config.pluginmanager.register(SharedFixtures(tracer))
    config.pluginmanager.register(Driver(config.option.rlcore_bench_channel, lenient))
    yield


class Driver:
    """Runs the tests that it is told to, when it is told to."""

    def __init__(self, descriptor: int, lenient: Lenient | None) -> None:
        self.lenient = lenient
        self.skipped_files: dict[str, str] = {}
        self.channel = Channel(descriptor)
        self.outcome: dict[str, Any] = {}
        self.time_limit: float | None = None
        self.armed = False
        self.extra_info: dict[Any, Any] = {}
        self.deselected = 0

    def pytest_deselected(self, items: list[Any]) -> None:
        self.deselected += sum(map(pytest_items.is_benchmark, items))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: Any) -> bool | None:
        if not self.lenient and (session.testsfailed or not session.items):
            return None
        self.replace_timing()
        items = {item.nodeid: item for item in session.items if pytest_items.is_benchmark(item)}
        names = self.channel.exchange(
            "collected",
            benchmarks={name: pytest_items.describe(item) for name, item in items.items()},
            gaps={"missing": self.lenient.missing, "unloaded": self.lenient.unloaded} if self.lenient else None,
            notes=self.left_out(session, items),
            modules=self.channel.new_modules(),
        )
        aftermath()  # What happened during collection is no benchmark's.
        if tracer:
            tracer.close()
        queue = [items[name] for name in names or ()]
        while names is not None and self.idle():
            self.outcome, self.time_limit, self.armed = {"status": "measured", "left_out": False}, None, True
            item = queue.pop(0)
            with tracer.window() if tracer else contextlib.nullcontext() as window:
                item.config.hook.pytest_runtest_protocol(item=item, nextitem=queue[0] if queue else None)
            if tracer and window:
                self.outcome.update(window=window.number, windows=tracer.closed())
            self.outcome.update(aftermath(), numbers=pytest_items.numbers(self.extra_info))
            self.extra_info = {}
        session.config._benchmarksession.benchmarks.clear()
        leave.dismissed()
        return True

    def pytest_collectreport(self, report: Any) -> None:
        if report.skipped and isinstance(report.longrepr, tuple):
            self.skipped_files[report.nodeid] = report.longrepr[2].split("Skipped: ", 1)[-1]

    def idle(self) -> Any:
        return self.channel.exchange("idle", outcome=self.outcome, modules=self.channel.new_modules())

    def left_out(self, session: Any, benchmarks: dict[str, Any]) -> list[str]:
        """Notes on benchmarks that will have no row, although nothing on the command line leaves them out."""
        config = session.config
        notes = [
            f"{file} is skipped as a whole: {reason}"
            for file, reason in self.skipped_files.items()
            if (config.rootpath / file).is_file() and b"benchmark" in (config.rootpath / file).read_bytes()
        ]
        typed = config.invocation_params.args
        added = [*config.getini("addopts"), *os.environ.get("PYTEST_ADDOPTS", "").split()]
        options = [option for option in _SELECTING if _has(added, option) and not _has(typed, option)]
        if self.deselected and (options or not benchmarks):
            by = f"{options[0]} in pytest's addopts" if options else "The selection"
            notes.append(f"{by} deselects {self.deselected} of the benchmarks. Give your own -m or -k after `--`.")
        others = [item for item in session.items if item.nodeid not in benchmarks]
        measured = {str(item.path) for item in benchmarks.values()}
        notes += [
            f"{file} asks for the `benchmark` fixture at run time. A test that gets it only that way may have no row: "
            "add `benchmark` to its arguments."
            for file in pytest_items.unseen_requests(others, config.rootpath)
            if file not in measured
        ]
        return notes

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

        if not all(hasattr(BenchmarkFixture, name) for name in _REPLACED):
            version = sys.modules["pytest_benchmark"].__version__
            pytest.exit(f"bench cannot time with pytest-benchmark {version}. Install a version from 4.0 to 5.x", 4)

        def automatic(fixture: Any, target: Any, /, *args: Any, **kwargs: Any) -> Any:
            return self.serve(Automatic(fixture, target, args, kwargs))

        def pedantic(fixture: Any, target: Any, **options: Any) -> Any:
            return self.serve(Pedantic(fixture, target, **options))

        BenchmarkFixture._raw = automatic  # type: ignore[method-assign, assignment]
        BenchmarkFixture._raw_pedantic = pedantic  # type: ignore[method-assign, assignment]

    def serve(self, target: Automatic) -> Any:
        """Time blocks until told to finish. Any further timing in the same test gets one plain block."""
        armed, self.armed = self.armed, False
        if armed:
            self.extra_info = target.fixture.extra_info
            serve(self.channel, target, time_limit=self.time_limit, **target.describe())
        else:
            self.outcome["left_out"] = True
        return target.finish()


class Automatic(Calls):
    """`benchmark(target, ...)`: a block is any number of calls."""

    def __init__(self, fixture: Any, target: Callable[..., Any], args: Any, kwargs: Any) -> None:
        super().__init__(target, args, kwargs, timer=fixture._timer, disable_gc=fixture._disable_gc)
        self.fixture = fixture

    def describe(self) -> dict[str, Any]:
        fixture = self.fixture
        return {"max_time": fixture._max_time, "min_rounds": fixture._min_rounds, "warmup": int(fixture._warmup or 0)}

    def finish(self) -> Any:
        """Fill in `benchmark.stats`, which tests read, and give the target's last result."""
        if not self.blocks:
            self.block(1)
        calls = max(size for size, _ in self.blocks)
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

    @contextlib.contextmanager
    def round(self) -> Iterator[None]:
        self.result = None
        arguments = self.setup() if self.setup else None
        if arguments:
            if self.has_arguments:
                raise TypeError("pedantic: args and kwargs cannot be given when setup returns them")
            self.args, self.kwargs = arguments
        with super().round():
            yield
        if self.teardown:
            self.teardown(*self.args, **self.kwargs)

    def finish(self) -> Any:
        iterations = self.counts["iterations"]
        if not self.blocks:
            self.block(iterations)
        stats = self.fixture._make_stats(iterations)
        for _, seconds in self.blocks[self.counts["warmup_rounds"] :] or self.blocks:
            stats.update(seconds)
        if iterations > 1:
            self.block(1)  # pytest-benchmark makes this one more call, and tests may count on it.
        return self.result
