"""The pytest plugin that runs a copy's benchmarks on command."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Generator, Sequence
from typing import Any

import pytest

from . import pytest_items
from .channel import Channel
from .pytest_calls import Automatic, replace_timing, timed_as_a_whole
from .pytest_lenient import Lenient
from .pytest_tracing import SharedFixtures
from .suite import serve_suite, traced
from .timing import serve
from .tracing import tracer

# What `addopts` may hold that would skip, spread, slow, repeat or save the measurements.
_OVERRIDES: dict[str, object] = {
    "benchmark_skip": False,
    "benchmark_disable": False,
    "benchmark_only": False,
    "benchmark_autosave": None,
    "benchmark_save": None,
    "benchmark_json": None,
    "benchmark_compare": [],
    "benchmark_compare_fail": None,
    "benchmark_histogram": [],
    "codspeed": False,
    "codspeed_mode": None,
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
_SELECTING = ("-m", "-k", "--deselect")


def _override(options: Any) -> None:
    for name, value in _OVERRIDES.items():
        if hasattr(options, name):
            setattr(options, name, value)


def _has(arguments: Sequence[Any], option: str) -> bool:
    return any(str(argument).startswith(option) for argument in arguments)


def pytest_addoption(parser: Any) -> None:
    parser.addoption("--rlcore-bench-channel", type=int, help="The socket on which `bench` gives its orders.")


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: Any) -> Generator[None, None, None]:
    _override(early_config.known_args_namespace)
    yield


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_cmdline_main(config: Any) -> Generator[None, None, None]:
    asks_for_codspeed = getattr(config.option, "codspeed", False)
    _override(config.option)
    if asks_for_codspeed:
        config.pluginmanager.register(KeepsCodSpeedsOption())
    if hasattr(config.option, "randomly_seed"):
        config.option.randomly_seed = int(os.environ["PYTHONHASHSEED"])
    config.addinivalue_line("markers", "bench_exclusive: measure with only one side alive at a time")
    os.environ.pop("CODSPEED_ENV", None)  # It acts like --codspeed.
    channel = Channel(config.option.rlcore_bench_channel)
    lenient = Lenient() if channel.settings["lenient"] else None
    if lenient:
        config.pluginmanager.register(lenient)
    if tracer:
        config.pluginmanager.register(SharedFixtures(tracer))
    config.pluginmanager.register(Driver(channel, lenient))
    yield


class KeepsCodSpeedsOption:
    """Its plugin has read the option by now, and stays off. A suite may skip its benchmarks without it."""

    def pytest_configure(self, config: Any) -> None:
        config.option.codspeed = True


class Driver:
    """Runs the tests that it is told to, when it is told to."""

    def __init__(self, channel: Channel, lenient: Lenient | None) -> None:
        self.lenient = lenient
        self.skipped_files: dict[str, str] = {}
        self.channel = channel
        self.items: dict[str, Any] = {}
        self.outcome: dict[str, Any] = {}
        self.time_limit: float | None = None
        self.armed = False
        self.extra_info: dict[Any, Any] = {}
        self.deselected = 0

    @property
    def codspeed(self) -> bool:
        """Whether the marker alone makes a benchmark."""
        return self.channel.settings["options"]["codspeed"] or "pytest_codspeed.plugin" in sys.modules

    def pytest_deselected(self, items: list[Any]) -> None:
        self.deselected += sum(map(self.is_benchmark, items))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: Any) -> bool | None:
        if not self.lenient and (session.testsfailed or not (session.items or self.channel.settings["commands"])):
            return None
        replace_timing(self.serve)
        self.items = {item.nodeid: item for item in session.items if self.is_benchmark(item)}
        serve_suite(
            self.channel,
            {name: pytest_items.describe(item) for name, item in self.items.items()},
            functools.partial(traced, self.run),
            gaps={"missing": self.lenient.missing, "unloaded": self.lenient.unloaded} if self.lenient else None,
            notes=self.left_out(session, self.items),
        )
        if timings := getattr(session.config, "_benchmarksession", None):
            timings.benchmarks.clear()
        return True

    def is_benchmark(self, item: Any) -> bool:
        return pytest_items.has_fixture(item) or (self.codspeed and pytest_items.is_only_marked(item))

    def run(self, name: str, following: str | None) -> dict[str, Any]:
        self.outcome, self.time_limit, self.armed, self.extra_info = {"status": "measured"}, None, True, {}
        item = self.items[name]
        if self.codspeed and (marker := pytest_items.codspeed_marker(item)):
            marker.kwargs.pop("max_rounds", None)  # pytest-benchmark would refuse it, and a round is ours to size.
        item.config.hook.pytest_runtest_protocol(item=item, nextitem=self.items[following] if following else None)
        return {**self.outcome, "numbers": pytest_items.numbers(self.extra_info)}

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_call(self, item: Any) -> Generator[None, None, None]:
        if pytest_items.is_only_marked(item):
            item.obj = timed_as_a_whole(item, self.serve)
        yield

    def pytest_collectreport(self, report: Any) -> None:
        if report.skipped and isinstance(report.longrepr, tuple):
            self.skipped_files[report.nodeid] = report.longrepr[2].split("Skipped: ", 1)[-1]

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
        if marked := [item.nodeid for item in others if pytest_items.is_only_marked(item)]:
            more = f" and {len(marked) - 1} more" if marked[1:] else ""
            notes.append(
                f"Left out for having the `benchmark` marker but not the fixture: {marked[0]}{more}. "
                "With pytest-codspeed, such a test is timed as a whole."
            )
        if not benchmarks and self.channel.settings["commands"]:
            notes.append("pytest found no benchmarks, so there are only the commands.")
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

    def serve(self, target: Automatic) -> Any:
        """Time blocks until told to finish. Any further timing in the same test gets one plain block."""
        armed, self.armed = self.armed, False
        if armed:
            self.extra_info = target.options.extra_info
            serve(self.channel, target, time_limit=self.time_limit, **target.describe())
        else:
            self.outcome["left_out"] = True
        return target.finish()
