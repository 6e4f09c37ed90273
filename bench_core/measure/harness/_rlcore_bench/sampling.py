"""The instrument that samples where the calls spend their time, in every thread."""

from __future__ import annotations

import contextlib
import cProfile
import opcode
import os
import random
import resource
import sys
import threading
import time
from collections.abc import Callable, Iterator
from types import CodeType, FrameType
from typing import TYPE_CHECKING, Any

from . import allocator, exits, usage
from .alarm import Unavailable, alarm, wake_promptly
from .frames import no_collection
from .modules import module_files
from .timing import Calls

if TYPE_CHECKING:
    Stack = tuple[int, ...]  # The ids of code objects, outermost first.

_BATCHES = 8
_SETTLE_SECONDS = 0.01
# A signal costs a sleeping thread up to this much CPU time, which is not the benchmark's.
_WAKING_SECONDS = 60e-6
_COMPILERS = ("torch._dynamo", "numba")
_RESUME = opcode.opmap.get("RESUME")
_STANDARD = os.path.dirname(threading.__file__) + os.sep  # noqa: PTH120
_HAND_OVER = tuple(_STANDARD + name for name in ("threading.py", "queue.py", "selectors.py", "concurrent", "multiproc"))
_ROOT = Calls.run.__code__
_WHO = getattr(resource, "RUSAGE_THREAD", resource.RUSAGE_SELF)
# Taken before a suite can patch them, as in `usage`.
_SYSTEM = (time.clock_gettime, time.sleep, resource.getrusage)


def inspect(
    calls: Calls, *, warm_up: list[int], size: int, blocks: int, interval: float, tree: str, new_pages: bool
) -> dict[str, Any]:
    """Run blocks of the sizes in `warm_up`, then sample `blocks` more of `size` calls, every `interval` seconds.

    `tree` holds the project's files. With `new_pages` the fixed allocator keeps no memory. The result has `codes`
    (file, name, line), and `batches` of stacks: (positions in `codes`, CPU seconds, seconds of waiting). `samples`
    counts the intervals, since a sample that ends a long compiled call says as much as many. `loaded` has
    the project's modules.
    """
    if calls.apart:
        return {"refused": "it runs in a process of its own"}
    ran = _warm_up(calls, warm_up)
    sampler = _Sampler(interval)
    try:
        with contextlib.ExitStack() as stack:
            stack.enter_context(exits.checked(lambda code: code.co_filename.startswith(tree) and ran(code)))
            if new_pages:
                stack.enter_context(allocator.keeping_nothing())
            stack.enter_context(sampler.running())
            for block in range(blocks):
                sampler.batch = sampler.batches[block * _BATCHES // blocks]
                with calls.round():
                    calls.run(size)
    except Unavailable as error:
        return {"refused": str(error)}
    loaded = [file for file in module_files().values() if file.startswith(tree) and file.endswith(".py")]
    return {**sampler.found(), "calls": size * blocks, "loaded": loaded}


def _warm_up(calls: Calls, sizes: list[int]) -> Callable[[CodeType], bool]:
    """Tells what the interpreter itself runs. What a compiler took over must keep its code, or it is compiled anew."""
    watcher = cProfile.Profile()
    for position, size in enumerate(sizes, 1):
        with calls.round():
            if position == len(sizes):
                with contextlib.suppress(ValueError):  # The suite has a profiler of its own running.
                    watcher.enable()
            try:
                calls.run(size)
            finally:
                watcher.disable()
    ran = {id(entry.code): entry.code for entry in watcher.getstats()}
    unseen = not ran or threading.active_count() > 1
    if unseen and not any(name in sys.modules for name in _COMPILERS):
        return lambda _: True
    return lambda code: id(code) in ran


class _Sampler:
    """A signal is handled late during a compiled call, so each sample weighs the time since the one before."""

    def __init__(self, interval: float) -> None:
        self.batches: list[dict[Stack, list[float]]] = [{} for _ in range(_BATCHES)]
        self.batch = self.batches[0]
        self._interval, self._random = interval, random.Random()
        self._codes: dict[int, CodeType] = {}
        self._main, self._counts_sleeps = threading.get_ident(), usage._sees_sleep()
        self._set_timer: Callable[[float], object] | None = None
        self._resting: dict[int, tuple[CodeType, int]] = {}
        self._spent: dict[int, float] = {}
        self._last_at: dict[int, Stack] = {}
        self._since = (0.0, 0.0, 0)
        self._seconds, self._helped, self._sampling = 0.0, 0.0, False

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        with no_collection():
            if len(sys._current_frames()) > 1:
                _SYSTEM[1](_SETTLE_SECONDS)
            # Where a thread stands between calls is where it has nothing to do.
            for thread, frame in sys._current_frames().items():
                self._resting[thread] = frame.f_code, frame.f_lasti
            self._others((), 0.0)
        switch_interval = sys.getswitchinterval()
        with alarm(self._sample) as self._set_timer:
            # The handler needs the GIL, and a short task on another thread would be over before it got that.
            sys.setswitchinterval(min(switch_interval, self._interval))
            try:
                self._go_on()
                yield
            finally:
                self._set_timer = None
                sys.setswitchinterval(switch_interval)

    def found(self) -> dict[str, Any]:
        positions = {key: position for position, key in enumerate(self._codes)}
        return {
            "codes": [
                (code.co_filename, getattr(code, "co_qualname", code.co_name), code.co_firstlineno)
                for code in self._codes.values()
            ],
            "batches": [
                [([positions[key] for key in stack], *seconds) for stack, seconds in batch.items()]
                for batch in self.batches
            ],
            "samples": 1 + int(self._seconds / self._interval),
        }

    def _go_on(self) -> None:
        sleeps, cpu, wall = _SYSTEM[2](_WHO).ru_nvcsw, usage.CLOCKS[1](), usage.CLOCKS[0]()
        self._since = wall, cpu, sleeps
        if self._set_timer:
            # At a steady pace the samples could fall in step with the calls.
            self._set_timer(self._interval * (0.5 + self._random.random()))

    def _sample(self, _: int, frame: FrameType | None) -> None:
        if self._sampling:
            return
        self._sampling = True
        wall, cpu = usage.CLOCKS[0]() - self._since[0], usage.CLOCKS[1]() - self._since[1]
        # A thread that never slept was only kept waiting by other programs.
        slept = not self._counts_sleeps or _SYSTEM[2](_WHO).ru_nvcsw > self._since[2]
        cpu = 0.0 if slept and cpu < _WAKING_SECONDS else min(cpu, wall)
        try:
            with no_collection():
                stack, timed, waits = self._stack(frame)
                others = self._others(stack if waits else (), wall)
            if others:
                wake_promptly()
            if timed:
                self._seconds += wall if slept else cpu
                self._charge(stack, waits, others, cpu, wall if slept else cpu)
        except RecursionError:  # The benchmark stands at the limit, and must not fail by this handler's frames.
            pass
        self._go_on()
        self._sampling = False

    def _charge(self, stack: Stack, waits: bool, others: list[tuple[Stack, float]], cpu: float, wall: float) -> None:
        """Share `wall` among the threads that worked. The rest of it was a wait."""
        working = [(stack, cpu), *others]
        total = sum(seconds for _, seconds in working)
        for each, seconds in working:
            if seconds:
                self.batch.setdefault(each, [0.0, 0.0])[0] += seconds * min(1.0, wall / total)
        # Beside a thread that works, the rest is the wait for the GIL or for a core.
        if wall > total and total - cpu < _WAKING_SECONDS:
            waiting = [each for each, _ in others] if waits and others else [stack]
            for each in waiting:
                self.batch.setdefault(each, [0.0, 0.0])[1] += (wall - total) / len(waiting)

    def _others(self, waiter: Stack, wall: float) -> list[tuple[Stack, float]]:
        """The other threads that are at a task, with their CPU seconds. They are shown under what waits for them."""
        found, earlier, unseen = [], self._spent, -self._helped
        self._spent, self._helped = {}, _helpers_seconds()
        unseen += self._helped
        for thread, frame in sys._current_frames().items():
            if thread == self._main:
                continue
            stack, _, waits = self._stack(frame)
            idle = waits or self._resting.get(thread) == (frame.f_code, frame.f_lasti)
            native = _native_id(thread)
            now = _cpu_seconds(native)
            if now is None:
                seconds = 0.0 if idle else wall
            else:
                seconds, self._spent[native] = now - earlier.get(native, 0.0), now
            unseen -= seconds
            if not idle:
                self._last_at[native or thread] = waiter + stack
                found.append((waiter + stack, seconds))
            elif seconds > _WAKING_SECONDS:
                found.append((self._last_at.get(native or thread, waiter + stack), seconds))
        # A thread's clock ends with it, so its last stretch shows only in the process's.
        ended = [self._last_at.pop(each) for each in earlier.keys() - self._spent.keys() if each in self._last_at]
        return found + [(each, unseen / len(ended)) for each in ended if unseen > 0]

    def _stack(self, frame: FrameType | None) -> tuple[Stack, bool, bool]:
        """Its stack, whether that is inside a timed call, and whether it waits for another thread or process."""
        if frame and (frame.f_lasti < 0 or frame.f_code.co_code[frame.f_lasti] == _RESUME):
            frame = frame.f_back  # It has only just begun, so the time was its caller's.
        waits = frame is not None and frame.f_code.co_filename.startswith(_HAND_OVER)
        keys = []
        while frame and frame.f_code is not _ROOT:
            code = frame.f_code
            if not code.co_filename.startswith(_HAND_OVER):
                self._codes[id(code)] = code
                keys.append(id(code))
            frame = frame.f_back
        return tuple(keys[::-1]), frame is not None, waits


def _helpers_seconds() -> float:
    return usage.CLOCKS[2]() - usage.CLOCKS[1]()


def _native_id(thread: int) -> int:
    """The kernel's id, which unlike Python's is not given to the next thread. 0 if `threading` did not start it."""
    return getattr(threading._active.get(thread), "native_id", None) or 0  # type: ignore[attr-defined]


def _cpu_seconds(native: int) -> float | None:
    """Only Linux says. `pthread_getcpuclockid` would crash on a thread that has just ended, so the id is made here."""
    if not native or not sys.platform.startswith("linux"):
        return None
    try:
        return _SYSTEM[0](~native << 3 | 6)
    except OSError:
        return None
