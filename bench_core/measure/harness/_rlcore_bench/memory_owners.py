"""Which of the project's functions had asked for the memory that a call held at its peak.

The memory in use is read whenever such a function is entered or left, and between its lines. So it does not matter who
allocates.
"""

from __future__ import annotations

import contextlib
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from types import CodeType, FrameType
from typing import Any

from . import usage

# Taken before a suite can patch them.
_process_time, _thread_time = time.process_time, time.thread_time
# Other threads that took less CPU time than this only waited.
_LEAST_SECONDS = 20e-6
_MOST_REPEATS = 50_000
_PART_OF_THEIR_CALLER = ("<listcomp>", "<dictcomp>", "<setcomp>", "<genexpr>")


class Owners:
    """`read` gives the bytes in use, a size that includes them, and the most that this size has been.

    `at_peak` is None if the calls outlasted `deadline`, or if a thread worked that could not be followed.
    """

    def __init__(self, root: str, read: Callable[[], tuple[int, int, int]], deadline: float) -> None:
        self._root, self._read, self._deadline = root + os.sep, read, deadline
        self._held: dict[CodeType | None, int] = {}
        self._callers: dict[CodeType, list[CodeType]] = {}
        self._met: dict[int, int] = {}
        self._last = (0, 0, 0)
        self._lock, self._open = threading.RLock(), False
        self.at_peak: dict[CodeType | None, int] | None = {}

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        # Before Python 3.12, only threads that start from now on can be traced.
        trace_others = getattr(threading, "settrace_all_threads", threading.settrace)
        hidden = trace_others is threading.settrace and threading.active_count() > 1
        previous, for_threads = sys.gettrace(), getattr(threading, "_trace_hook", None)
        others, self._last, self._open = _others_seconds(), self._read(), True
        trace_others(self._entered)
        sys.settrace(self._entered)
        try:
            yield
        finally:
            trace_others(for_threads)
            sys.settrace(previous)
            self._charge(None)
            self._open = False
        if hidden and _others_seconds() - others > _LEAST_SECONDS:
            self.at_peak = None

    def listed(self) -> list[list[Any]] | None:
        """Bytes, and the file and first line of each function on the way to their owner, outermost first."""
        if self.at_peak is None:
            return None
        return [
            [size, [(each.co_filename, each.co_firstlineno) for each in (*self._callers.get(code, ()), code)]]
            for code, size in self.at_peak.items()
            if code and size > 0
        ]

    def _is_own(self, code: CodeType) -> bool:
        file = code.co_filename
        return file.startswith(self._root) and "site-packages" not in file and code.co_name not in _PART_OF_THEIR_CALLER

    def _entered(self, frame: FrameType, _event: str, _argument: object) -> Any:
        if not self._is_own(frame.f_code):
            return None
        caller = frame.f_back
        while caller and not self._is_own(caller.f_code):
            caller = caller.f_back
        if frame.f_code not in self._callers:
            self._callers[frame.f_code] = [*self._callers.get(caller.f_code, ()), caller.f_code] if caller else []
        self._charge(caller.f_code if caller else None)
        return self._left

    def _left(self, frame: FrameType, event: str, _argument: object) -> Any:
        if event == "return":
            self._charge(frame.f_code)
        elif event == "line":
            place = hash((id(frame.f_code), frame.f_lasti))
            met = self._met[place] = self._met.get(place, 0) + 1
            frame.f_trace_lines = met < _MOST_REPEATS
            if met & (met - 1) == 0:  # A loop is read ever more seldom.
                self._charge(frame.f_code)
        return self._left

    def _charge(self, owner: CodeType | None) -> None:
        """Put down to `owner` what happened since the last reading."""
        with self._lock:
            if self._open and usage.CLOCKS[0]() > self._deadline:
                self.at_peak, self._open = None, False
            if self._open:
                self._add(owner)
            else:
                sys.settrace(None)

    def _add(self, owner: CodeType | None) -> None:
        (was_in_use, size, old_peak), self._last = self._last, self._read()
        in_use, _, peak = self._last
        grown, held = in_use - was_in_use, self._held
        if peak > old_peak:
            self.at_peak = {**held, owner: held.get(owner, 0) + max(grown, peak - size)}
        if grown > 0:
            held[owner] = held.pop(owner, 0) + grown
        elif grown < 0:
            self._release(-grown)

    def _release(self, freed: int) -> None:
        """Nothing says whose memory was freed. It is taken to be that of the same size, or else the newest."""
        held, newest_first = self._held, reversed(self._held)
        for owner in sorted(newest_first, key=lambda each: abs(held[each] - freed) > freed // 50):
            taken = min(freed, held[owner])
            held[owner], freed = held[owner] - taken, freed - taken
            if not held[owner]:
                del held[owner]
            if not freed:
                return


def _others_seconds() -> float:
    """The CPU time of all threads but this one."""
    return _process_time() - _thread_time()
