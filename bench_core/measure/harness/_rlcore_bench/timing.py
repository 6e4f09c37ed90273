"""Timed blocks of calls, for any harness."""

from __future__ import annotations

import cProfile
import functools
import gc
import inspect
import os
import resource
import threading
import time
from collections.abc import Callable
from typing import Any

from .channel import Channel

# Taken before a suite can patch them. freezegun also replaces a module's own names for a clock, hence the tuple.
_CLOCKS = (time.perf_counter, time.thread_time, time.process_time)
_sleep = time.sleep


class Calls:
    """A function to time. A harness overrides `block` for what must happen untimed around the calls."""

    def __init__(
        self, target: Callable[..., Any], args: Any, kwargs: Any, *, timer: Callable[[], float], disable_gc: bool
    ) -> None:
        self.target, self.args, self.kwargs = target, args, kwargs
        self.timer, self.disable_gc = timer, disable_gc
        self.result: Any = None
        self.blocks: list[tuple[int, float]] = []

    def block(self, calls: int, profiler: cProfile.Profile | None) -> dict[str, Any]:
        target, args, kwargs, timer = self.target, self.args, self.kwargs, self.timer
        all_but_one = range(calls - 1)
        restore_collector = self.disable_gc and gc.isenabled()
        if restore_collector:
            gc.disable()
        before = _usage()
        try:
            if profiler:
                profiler.enable()
            start = timer()
            # Dropping the last block's result here makes every call pay for freeing one, as in a plain loop.
            self.result = None
            for _ in all_but_one:
                target(*args, **kwargs)
            self.result = target(*args, **kwargs)
            seconds = timer() - start
        finally:
            if profiler:
                profiler.disable()
            if restore_collector:
                gc.enable()
        wall, own, everyone, waits = (now - before[i] for i, now in enumerate(_usage()))
        self.blocks.append((calls, seconds))
        return {
            "seconds": seconds,
            "wall": wall,
            "wall_clock": timer is _CLOCKS[0],
            # If this thread never slept and no other one worked, all else in `wall` went to other programs.
            "alone": own if _sees_sleep() and not waits and everyone - own < 0.02 * own + 2e-5 else None,
            "threads": threading.active_count(),
            "awaitable": inspect.isawaitable(self.result) or inspect.isasyncgen(self.result),
        }


def serve(channel: Channel, calls: Calls, **target: Any) -> list[dict[str, Any]]:
    """Time blocks until told to finish. `target` has the fields of `protocol.Target`. Returns the profile."""
    cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set()
    profiler = cProfile.Profile(builtins=False)
    try:
        order = channel.exchange("ready", **target)
        while order:
            if cores:
                os.sched_setaffinity(0, {order["core"]} & cores or cores)
            timing = calls.block(order["calls"], profiler if order["profile"] else None)
            order = channel.exchange("timed", **timing)
    finally:
        if cores:
            os.sched_setaffinity(0, cores)
    return _profile_table(profiler)


def _usage() -> tuple[float, float, float, int]:
    """Wall time, this thread's CPU time, the process's CPU time, and how often this thread went to sleep."""
    sleeps = resource.getrusage(getattr(resource, "RUSAGE_THREAD", resource.RUSAGE_SELF)).ru_nvcsw
    wall, thread, process = _CLOCKS
    return wall(), thread(), process(), sleeps


@functools.lru_cache(maxsize=None)  # noqa: UP033
def _sees_sleep() -> bool:
    """Whether the kernel counts a thread's sleeps and CPU time exactly. Some sandboxes do not."""
    before = _usage()
    _sleep(0.002)
    after = _usage()
    return hasattr(resource, "RUSAGE_THREAD") and after[3] > before[3] and 0 < after[1] - before[1] < 0.002


def _profile_table(profiler: cProfile.Profile) -> list[dict[str, Any]]:
    """Each Python function's own seconds, compiled code included, and its callees' seconds by their file."""
    return [
        {
            "function": getattr(entry.code, "co_qualname", entry.code.co_name),
            "file": entry.code.co_filename,
            "line": entry.code.co_firstlineno,
            "own": entry.inlinetime,
            "callees": [
                (call.code.co_filename, call.totaltime) for call in entry.calls or () if not isinstance(call.code, str)
            ],
        }
        for entry in profiler.getstats()
        if not isinstance(entry.code, str)
    ]
