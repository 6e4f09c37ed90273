"""Timed blocks of calls, for any harness."""

from __future__ import annotations

import contextlib
import gc
import importlib
import inspect
import os
import threading
from collections.abc import Callable, Iterator
from typing import Any

from . import allocator, children, device, usage
from .channel import Channel

_LAZY_TYPES = (map, filter, zip, enumerate)


class Calls:
    """A function to time. A harness overrides `round` for what must happen untimed around the calls."""

    setup: Callable[[], Any] | None = None
    """What makes each round's arguments."""

    def __init__(
        self, target: Callable[..., Any], args: Any, kwargs: Any, *, timer: Callable[[], float], disable_gc: bool
    ) -> None:
        self.target, self.args, self.kwargs = target, args, kwargs
        self.timer, self.disable_gc = timer, disable_gc
        self.result: Any = None
        self.blocks: list[tuple[int, float]] = []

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
        all_but_one = range(calls - 1)
        start = timer()
        # Dropping the last block's result here makes every call pay for freeing one, as in a plain loop.
        self.result = None
        for _ in all_but_one:
            target(*args, **kwargs)
        self.result = target(*args, **kwargs)
        end = timer()
        seconds = (timer() if device.wait() else end) - start
        self.blocks.append((calls, seconds))
        return seconds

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
        if inspect.isawaitable(result) or inspect.isasyncgen(result):
            return "coroutine"
        if inspect.isgenerator(result) and inspect.getgeneratorstate(result) == inspect.GEN_CREATED:
            return "generator" if inspect.isgeneratorfunction(self.target) else "iterator"
        return "iterator" if type(result) in _LAZY_TYPES or type(result).__module__ == "itertools" else None


def serve(channel: Channel, calls: Calls, **target: Any) -> None:
    """Time blocks until told to finish. `target` has the fields of `protocol.Target`.

    An order may name an instrument instead: a module of this package with a function `inspect(calls, **options)`.
    """
    cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set()
    try:
        # Freezing a process does not stop its GPU, so each turn ends with a wait.
        device.wait()
        order = channel.exchange("ready", **target)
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
