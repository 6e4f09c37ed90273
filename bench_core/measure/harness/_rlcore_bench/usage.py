"""What the kernel knows of how a block spent its time."""

from __future__ import annotations

import functools
import os
import resource
import time
from typing import Any

# Taken before a suite can patch them. freezegun also replaces a module's own names for a clock, hence the tuple.
CLOCKS = (time.perf_counter, time.thread_time, time.process_time)
_sleep, _open, _read, _close, _getrusage = time.sleep, os.open, os.read, os.close, resource.getrusage


class Usage:
    """The counters at one moment."""

    def __init__(self, *, closing: bool = False) -> None:
        wall, thread, process = CLOCKS
        # The wall clock is read outermost, so that no wait is subtracted from it that it did not count.
        opened = wall()
        self.queued = _queued()
        self.sleeps = _getrusage(getattr(resource, "RUSAGE_THREAD", resource.RUSAGE_SELF)).ru_nvcsw
        self.faults = _getrusage(resource.RUSAGE_SELF).ru_minflt
        self.children = sum(_getrusage(resource.RUSAGE_CHILDREN)[:2])
        self.thread, self.process = thread(), process()
        self.wall = wall() if closing else opened


def since(before: Usage, *, on_device: bool) -> dict[str, Any]:
    """The fields of `protocol.Timing` that describe the time since `before`."""
    now = Usage(closing=True)
    wall, cpu = now.wall - before.wall, now.thread - before.thread
    helpers = max(0.0, now.process - before.process - cpu) + now.children - before.children
    # A thread that waits for a GPU spins, and the GPU works on while that thread has no core.
    single = helpers < 0.02 * cpu + 2e-5 and not on_device and _sees_sleep()
    queued = None if now.queued is None or before.queued is None else now.queued - before.queued
    return {
        "wall": wall,
        "cpu": cpu,
        "helpers": helpers,
        "faults": now.faults - before.faults,
        "alone": cpu if single and now.sleeps == before.sleeps else None,
        "unqueued": max(cpu, wall - queued) if single and queued is not None else None,
    }


def _queued() -> float | None:
    """The seconds for which this thread has been ready to run while others had the cores. Only Linux says."""
    try:
        descriptor = _open("/proc/thread-self/schedstat", os.O_RDONLY)
    except OSError:
        return None
    try:
        return int(_read(descriptor, 100).split()[1]) / 1e9
    finally:
        _close(descriptor)


@functools.lru_cache(maxsize=None)  # noqa: UP033
def _sees_sleep() -> bool:
    """Whether the kernel counts a thread's sleeps and CPU time exactly. Some sandboxes do not."""
    before = Usage()
    _sleep(0.002)
    after = Usage()
    exact = after.sleeps > before.sleeps and 0 < after.thread - before.thread < 0.002
    return exact and hasattr(resource, "RUSAGE_THREAD")
