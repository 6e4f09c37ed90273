"""A timer of the kernel's that interrupts the main thread, and leaves the suite's own timers and handlers alone."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import os
import signal
import struct
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

_MONOTONIC, _TO_ONE_THREAD = 1, 4
# A signal that comes just before the thread blocks does not wake it, so it is repeated until the timer is set anew.
_AGAIN_SECONDS = 500e-6
_SCHED_SETATTR = {("Linux", "x86_64"): 314, ("Linux", "aarch64"): 274}
_NOT_INHERITED, _SHORTEST_SLICE = 1, 100_000


class Unavailable(Exception):
    """The message says why, as a clause."""


class _Event(ctypes.Structure):
    """Linux's `struct sigevent`."""

    _fields_ = (
        ("value", ctypes.c_void_p),
        ("signal", ctypes.c_int),
        ("notify", ctypes.c_int),
        ("thread", ctypes.c_int),
        ("unused", ctypes.c_int * 12),
    )


@contextlib.contextmanager
def alarm(handler: Callable[[int, Any], None]) -> Iterator[Callable[[float], object]]:
    """Gives a function that has `handler` called in less than a second from now. `handler` must call it again."""
    if threading.current_thread() is not threading.main_thread():
        raise Unavailable("it is not timed on the main thread")
    linux = sys.platform.startswith("linux")
    numbers = range(signal.SIGRTMAX - 2, signal.SIGRTMIN, -1) if linux else [signal.SIGALRM]
    blocked = signal.pthread_sigmask(signal.SIG_BLOCK, ())
    number = next((each for each in numbers if signal.getsignal(each) == signal.SIG_DFL and each not in blocked), None)
    if number is None:
        raise Unavailable("the suite handles or blocks the signal that the profiler needs")
    signal.signal(number, handler)
    try:
        with _own_timer(number) if linux else _interval_timer() as set_timer:
            yield set_timer
    finally:
        signal.signal(number, signal.SIG_DFL)


@functools.lru_cache(maxsize=None)  # noqa: UP033
def wake_promptly() -> None:
    """On a busy machine this thread would wait out the time slice of the one that it is to sample.

    From Linux 6.12 a thread that asks for a shorter slice goes first. Older kernels ignore the wish.
    """
    if number := _SCHED_SETATTR.get((os.uname().sysname, os.uname().machine)):
        sched_attr = 48, os.sched_getscheduler(0), _NOT_INHERITED, os.nice(0), 0, _SHORTEST_SLICE, 0, 0
        ctypes.PyDLL(None).syscall(number, 0, struct.pack("IIQiIQQQ", *sched_attr), 0)


@contextlib.contextmanager
def _own_timer(number: int) -> Iterator[Callable[[float], object]]:
    # PyDLL keeps the GIL during a call. Before glibc 2.34 the timers were in a library of their own.
    libc = ctypes.PyDLL(None)
    libc = libc if hasattr(libc, "timer_create") else ctypes.PyDLL("librt.so.1")
    event = _Event(None, number, _TO_ONE_THREAD, threading.get_native_id())
    timer, times = ctypes.c_void_p(), (ctypes.c_long * 4)(0, int(_AGAIN_SECONDS * 1e9))
    if libc.timer_create(_MONOTONIC, ctypes.byref(event), ctypes.byref(timer)):
        raise Unavailable("the kernel refused a timer")

    def set_timer(seconds: float) -> None:
        times[3] = int(seconds * 1e9)
        libc.timer_settime(timer, 0, times, None)

    try:
        yield set_timer
    finally:
        libc.timer_delete(timer)


@contextlib.contextmanager
def _interval_timer() -> Iterator[Callable[[float], object]]:
    try:
        yield lambda seconds: signal.setitimer(signal.ITIMER_REAL, seconds, _AGAIN_SECONDS)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
