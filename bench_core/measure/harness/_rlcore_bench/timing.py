"""Timed blocks of calls, for any harness."""

from __future__ import annotations

import contextlib
import gc
import importlib
import inspect
import os
import sys
import threading
from collections.abc import Callable, Coroutine, Iterator
from typing import Any

from . import allocator, children, device, usage
from .channel import Channel

_LAZY_TYPES = (map, filter, zip, enumerate)


class Calls:
    """A function to time. A harness overrides `round` for what must happen untimed around the calls."""

    setup: Callable[[], Any] | None = None
    """What makes each round's arguments."""
    apart = False
    """The work is done by another process, into which no instrument can look."""
    complete: Callable[[Coroutine[Any, Any, float]], float] | None = None
    """What runs a coroutine to its end, once the target is known to need that."""

    def __init__(
        self, target: Callable[..., Any], args: Any, kwargs: Any, *, timer: Callable[[], float], disable_gc: bool
    ) -> None:
        self.target, self.args, self.kwargs = target, args, kwargs
        self.timer, self.disable_gc = timer, disable_gc
        self.result: Any = None
        self.blocks: list[tuple[int, float]] = []
        self._called = False

    @contextlib.contextmanager
    def round(self) -> Iterator[None]:
        """What surrounds each `run`."""
        restore_collector = self.disable_gc and gc.isenabled()
        if restore_collector:
            gc.disable()
        try:
            device.wait()
            yield
        finally:
            if restore_collector:
                gc.enable()

    def run(self, calls: int) -> float:
        """Make `calls` calls, and give their seconds by the benchmark's own timer."""
        target, args, kwargs, timer = self.target, self.args, self.kwargs, self.timer
        if self.complete:
            return self._note(calls, self.complete(self._awaited(calls)))
        all_but_one = range(calls - 1)
        start = timer()
        # Dropping the last block's result here makes every call pay for freeing one, as in a plain loop.
        self.result = None
        if self._called:
            for _ in all_but_one:
                target(*args, **kwargs)
            self.result = target(*args, **kwargs)
        else:  # The very first call tells whether they must be awaited.
            self.result = target(*args, **kwargs)
            if _is_work(self.result):
                seconds = timer() - start
                from .awaiting import runner

                self.complete = runner()
                return self._note(calls, seconds + self.complete(self._awaited(calls - 1, made=True)))
            for _ in all_but_one:
                self.result = target(*args, **kwargs)
        end = timer()
        return self._note(calls, (timer() if device.wait() else end) - start)

    async def _awaited(self, calls: int, *, made: bool = False) -> float:
        """With `made`, one more call has been made already."""
        target, args, kwargs, timer = self.target, self.args, self.kwargs, self.timer
        start = timer()
        if made:
            self.result = await self.result
        for _ in range(calls):
            self.result = await target(*args, **kwargs)
        device.wait()
        return timer() - start

    def _note(self, calls: int, seconds: float) -> float:
        self._called = True
        self.blocks.append((calls, seconds))
        return seconds

    def at_least_once(self, calls: int = 1) -> None:
        if not self.blocks:
            self.block(calls)

    def footprint(self, count: int) -> dict[str, Any] | None:
        """The fields of `metrics.footprints.Footprint`, from calls that can tell them themselves."""
        return None

    def block(self, calls: int, *, probe: bool = False) -> dict[str, Any]:
        """Time `calls` calls, and give the fields of `protocol.Timing`. A `probe` is for counting page faults."""
        with self.round():
            with allocator.keeping_nothing() if probe else contextlib.nullcontext():
                before = usage.Usage()
                seconds = self.run(calls)
                spent = usage.since(before, on_device=device.in_use())
            return {
                **spent,
                "seconds": seconds,
                "wall_clock": self.timer is usage.CLOCKS[0],
                "threads": threading.active_count(),
                "lazy": self._laziness(),
            }

    def _laziness(self) -> str | None:
        result = self.result
        if inspect.isawaitable(result):
            return "coroutine"
        if inspect.isasyncgen(result):
            return "generator"
        if inspect.isgenerator(result) and inspect.getgeneratorstate(result) == inspect.GEN_CREATED:
            return "generator" if inspect.isgeneratorfunction(self.target) else "iterator"
        return "iterator" if type(result) in _LAZY_TYPES or type(result).__module__ == "itertools" else None


def _is_work(result: Any) -> bool:
    """A coroutine, a task or a gathering. A bare future may never be done, and a lazy query was perhaps only built."""
    future = getattr(sys.modules.get("asyncio"), "Future", ())
    return isinstance(result, Coroutine) or (isinstance(result, future) and type(result) is not future)


def serve(channel: Channel, calls: Calls, **target: Any) -> None:
    """Time blocks until told to finish. `target` has the fields of `protocol.Target`.

    An order may name an instrument instead: a module of this package with a function `inspect(calls, **options)`.
    """
    cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set()
    try:
        # Freezing a process does not stop its GPU, so each turn ends with a wait.
        device.wait()
        order = channel.exchange("ready", pid=os.getpid(), modules=channel.new_modules(), **target)
        while order:
            if cores:
                os.sched_setaffinity(0, {order.get("core")} & cores or cores)
            if "instrument" in order:
                instrument = importlib.import_module(f".{order['instrument']}", __package__)
                reply = {"found": instrument.inspect(calls, **order["options"])}
            else:
                reply = calls.block(order["calls"], probe=order["probe"])
            device.wait()
            order = channel.exchange("done", **reply)
    finally:
        if cores:
            os.sched_setaffinity(0, cores)


def aftermath() -> dict[str, Any]:
    """What a harness adds to the outcome of each benchmark, once that is torn down."""
    escaped, children.escaped[:] = children.escaped[:], []
    return {"fault": device.fault(), "device": device.name(), "unwatched": device.unwatched(), "escaped": escaped}
