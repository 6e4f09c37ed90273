"""Each kind of asv benchmark as calls to time, or to read."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator
from typing import Any

from asv_runner.benchmarks.time import TimeBenchmark
from asv_runner.benchmarks.timeraw import TimerawBenchmark

from . import usage
from .timing import Calls

_ROUNDS = 20


def is_timed(benchmark: Any) -> bool:
    return isinstance(benchmark, TimeBenchmark)


def is_raw(benchmark: Any) -> bool:
    return isinstance(benchmark, TimerawBenchmark)


def prepared(benchmark: Any) -> tuple[Calls, dict[str, Any]]:
    """The calls of one that is set up, and the fields of its `protocol.Target`."""
    arguments = benchmark._build_params()
    if not is_timed(benchmark):
        return Calls(benchmark.do_run, (), {}, timer=usage.CLOCKS[0], disable_gc=False), {"rounds": 1}
    repeat = benchmark.repeat[1] if isinstance(benchmark.repeat, (tuple, list)) else benchmark.repeat
    rounds = {"rounds": int(repeat) or _ROUNDS, "warmup_rounds": int(benchmark.warmup_time != 0)}
    if is_raw(benchmark):
        return Raw(benchmark._get_timer(*arguments), benchmark.number or 1), rounds
    fixed = {**rounds, "iterations": benchmark.number} if benchmark.number else {}
    if benchmark._setups:
        return SetUpEachTime(benchmark), {**(fixed if repeat else {}), "sets_up_each_call": True}
    return Calls(benchmark.func, arguments, {}, timer=benchmark.timer, disable_gc=True), fixed


class SetUpEachTime(Calls):
    """Every call follows a teardown and a set-up, which are not timed.

    In a block they count as its work, so that a dear set-up makes for few calls. Instruments do not see them.
    """

    def __init__(self, benchmark: Any) -> None:
        super().__init__(benchmark.func, benchmark._build_params(), {}, timer=benchmark.timer, disable_gc=True)
        self.setup, self._teardown = benchmark.do_setup, benchmark.do_teardown
        self._fresh, self._timing, self._untimed = True, False, 0.0

    def block(self, calls: int, *, probe: bool = False) -> dict[str, Any]:
        self._timing, self._untimed = True, 0.0
        try:
            return {**super().block(calls, probe=probe), "untimed": self._untimed}
        finally:
            self._timing = False

    @contextlib.contextmanager
    def round(self) -> Iterator[None]:
        if not self._timing:
            self._refresh()
        yield

    def run(self, calls: int) -> float:
        seconds = 0.0
        for _ in range(calls):
            self._refresh()
            self._fresh = False
            with super().round():
                seconds += super().run(1)
            self.blocks.pop()
        self.blocks.append((calls, seconds))
        return seconds

    def _refresh(self) -> None:
        if not self._fresh:
            start = usage.CLOCKS[1]()
            self.result = None
            self._teardown()
            assert self.setup is not None
            self.setup()
            self._fresh, self._untimed = True, self._untimed + usage.CLOCKS[1]() - start


class Raw(Calls):
    """Each call starts a new interpreter, which times the benchmark's code itself."""

    apart = True

    def __init__(self, timer: Any, number: int) -> None:
        super().__init__(functools.partial(self._start, timer, number), (), {}, timer=self._read, disable_gc=False)
        self._seconds = 0.0

    def _read(self) -> float:
        return self._seconds

    def _start(self, timer: Any, number: int) -> None:
        try:
            self._seconds += timer.timeit(number) / number
        except RuntimeError as error:  # It holds a whole traceback.
            raise RuntimeError(str(error).strip().rpartition("\n")[2]) from None
