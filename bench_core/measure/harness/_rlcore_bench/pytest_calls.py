"""What a test asks to have timed, through pytest-benchmark's fixture, CodSpeed's, or CodSpeed's marker."""

from __future__ import annotations

import contextlib
import functools
import importlib.util
import inspect
import random
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import pytest

from . import pytest_items, usage
from .timing import Calls

_REPLACED = ("_raw", "_raw_pedantic", "_make_stats")
_PEDANTIC = {
    "args": (),
    "kwargs": None,
    "setup": None,
    "teardown": None,
    "rounds": 1,
    "warmup_rounds": 0,
    "iterations": 1,
}


class Options:
    """How one test is timed. `make_stats` gives what the test can read its own figures from."""

    def __init__(self, extra_info: dict[Any, Any], target: Mapping[str, Any]) -> None:
        self.extra_info, self.target = extra_info, target
        self.timer, self.disable_gc = usage.CLOCKS[0], True
        self.make_stats: Callable[[int], Any] | None = None

    @classmethod
    def of_pytest_benchmark(cls, fixture: Any) -> Options:
        target = {"max_time": fixture._max_time, "min_rounds": fixture._min_rounds, "warmup": int(fixture._warmup or 0)}
        options = cls(fixture.extra_info, target)
        options.timer, options.disable_gc, options.make_stats = fixture._timer, fixture._disable_gc, fixture._make_stats
        return options

    @classmethod
    def of_codspeed(cls, item: Any, extra_info: dict[Any, Any]) -> Options:
        """As under CodSpeed, the collector is off and `random` is seeded."""
        random.seed(0)
        marker = pytest_items.codspeed_marker(item)
        return cls(extra_info, {"max_time": (marker and marker.kwargs.get("max_time")) or 1.0})


class Automatic(Calls):
    """`benchmark(target, ...)`: a block is any number of calls."""

    def __init__(self, options: Options, target: Callable[..., Any], args: Any, kwargs: Any) -> None:
        super().__init__(target, args, kwargs, timer=options.timer, disable_gc=options.disable_gc)
        self.options = options

    def describe(self) -> dict[str, Any]:
        return dict(self.options.target)

    def finish(self) -> Any:
        """Fill in `benchmark.stats`, which tests read, and give the target's last result."""
        self.at_least_once()
        calls = max(size for size, _ in self.blocks)
        self.record(calls, [seconds for size, seconds in self.blocks[1:] or self.blocks if size == calls])
        return self.returned()

    def record(self, calls: int, blocks: list[float]) -> None:
        if self.options.make_stats:
            stats = self.options.make_stats(calls)
            for seconds in blocks:
                stats.update(seconds)

    def returned(self) -> Any:
        if self.complete is None:
            return self.result
        from .awaiting import Awaited

        return Awaited(self.result)


class Pedantic(Automatic):
    """`benchmark.pedantic(...)`: a block is one round, between its untimed set-up and teardown."""

    def __init__(self, options: Options, target: Callable[..., Any], **asked: Any) -> None:
        super().__init__(options, target, asked["args"], asked["kwargs"] or {})
        self.has_arguments = bool(self.args or self.kwargs)
        self.setup, self.teardown = asked["setup"], asked.get("teardown")
        self.counts = {name: asked[name] for name in ("rounds", "warmup_rounds", "iterations")}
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
        self.at_least_once(iterations)
        self.record(iterations, [seconds for _, seconds in self.blocks[self.counts["warmup_rounds"] :] or self.blocks])
        if iterations > 1 and self.options.make_stats:
            self.block(1)  # pytest-benchmark makes this one more call, and tests may count on it.
        return self.returned()


def replace_timing(serve: Callable[[Automatic], Any]) -> None:
    """The real fixtures stay. Only their two timing methods are replaced."""
    if importlib.util.find_spec("pytest_benchmark"):
        _replace_in_pytest_benchmark(serve)
    if plugin := sys.modules.get("pytest_codspeed.plugin"):
        _replace_in_codspeed(plugin.BenchmarkFixture, serve)


def _replace_in_pytest_benchmark(serve: Callable[[Automatic], Any]) -> None:
    from pytest_benchmark.fixture import BenchmarkFixture

    if not all(hasattr(BenchmarkFixture, name) for name in _REPLACED):
        version = sys.modules["pytest_benchmark"].__version__
        pytest.exit(f"bench cannot time with pytest-benchmark {version}. Install a version from 4.0 to 5.x", 4)

    def automatic(fixture: Any, target: Any, /, *args: Any, **kwargs: Any) -> Any:
        return serve(Automatic(Options.of_pytest_benchmark(fixture), target, args, kwargs))

    def pedantic(fixture: Any, target: Any, **asked: Any) -> Any:
        return serve(Pedantic(Options.of_pytest_benchmark(fixture), target, **asked))

    BenchmarkFixture._raw = automatic  # type: ignore[method-assign, assignment]
    BenchmarkFixture._raw_pedantic = pedantic  # type: ignore[method-assign, assignment]


def _replace_in_codspeed(kind: Any, serve: Callable[[Automatic], Any]) -> None:
    def options(fixture: Any) -> Options:
        return Options.of_codspeed(fixture._request.node, fixture.extra_info)

    def automatic(fixture: Any, target: Any, /, *args: Any, **kwargs: Any) -> Any:
        return serve(Automatic(options(fixture), target, args, kwargs))

    def pedantic(fixture: Any, target: Any, *first: Any, **named: Any) -> Any:
        asked: dict[str, Any] = {**_PEDANTIC, **dict(zip(_PEDANTIC, first)), **named}  # noqa: B905
        if asked["setup"]:
            asked["setup"] = functools.partial(asked["setup"], *asked["args"], **asked["kwargs"] or {})
        return serve(Pedantic(options(fixture), target, **asked))

    kind.__call__, kind.pedantic = automatic, pedantic


def timed_as_a_whole(item: Any, serve: Callable[[Automatic], Any]) -> Callable[..., Any]:
    """What stands in for the function of a test that has only the marker. Its fixtures are set up once."""
    test = item.obj

    def timed(*args: Any, **kwargs: Any) -> None:
        calls = Automatic(Options.of_codspeed(item, {}), test, args, kwargs)
        try:
            serve(calls)
        except Exception as error:
            if calls.blocks:
                pytest.fail(f"it passed once, but not when it was repeated with the same fixtures: {error!r}")
            raise

    async def awaited(*args: Any, **kwargs: Any) -> None:
        timed(*args, **kwargs)

    return functools.wraps(test)(awaited if inspect.iscoroutinefunction(test) else timed)
