"""How much memory one call holds at the same moment.

The heap's high-water mark stays up when its blocks are freed, so a later large block seems to lie on top of them.
Here the marks are read between the call's lines, less what lies free in the heap.
"""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator
from types import FrameType
from typing import Any

from . import usage
from .memory_heap import Heap
from .memory_pages import RESIDENT_ERROR, Pages, status

# The rest of a longer call is one step. The counts end it at the same place in every process.
_MOST_EVENTS, _MOST_STEPS, _MOST_SECONDS = 200_000, 2000, 2.0


class Steps:
    """The peak above the start lies from `low` to `high`. They differ where one step both allocates and frees."""

    def __init__(self, heap: Heap) -> None:
        self._heap, self._deadline = heap, usage.CLOCKS[0]() + _MOST_SECONDS
        self._met: dict[int, int] = {}
        self._events = self._steps = self.low = self.high = 0

    @property
    def cut_short(self) -> bool:
        return self._events > _MOST_EVENTS or self._steps >= _MOST_STEPS

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        tracer, profiler = sys.gettrace(), sys.getprofile()
        self._begin()
        self._start = self._size - self._unused
        sys.settrace(self._event)
        sys.setprofile(self._event)
        try:
            yield
        finally:
            sys.setprofile(profiler)
            sys.settrace(tracer)
            self._end()

    def _event(self, frame: FrameType, event: str, _argument: object) -> Any:
        self._events += 1
        place = hash((id(frame.f_code), frame.f_lasti, event))
        met = self._met[place] = self._met.get(place, 0) + 1
        if met & (met - 1) == 0:  # A loop is read ever more seldom.
            self._steps += 1
            self._end()
            self._begin()
            if usage.CLOCKS[0]() > self._deadline:
                self._steps = _MOST_STEPS
        if self.cut_short:
            sys.setprofile(None)
            sys.settrace(None)
            return None
        return self._event

    def _begin(self) -> None:
        self._heap.trim()
        self._unused, (self._size,) = self._heap.unused(), status(b"VmSize")
        self._pages = Pages()

    def _end(self) -> None:
        space, resident = (each or 0 for each in self._pages.peak())
        self._pages.close()
        before, after = self._unused, self._heap.unused()
        top, now = self._size + space - self._start, status(b"VmSize")[0] - after - self._start
        # Gaps that were filled and freed again within the step show only as resident pages.
        refilled = resident - space if resident - space > RESIDENT_ERROR else 0
        self.high = max(self.high, top - max(0, min(before - refilled, after)))
        self.low = max(self.low, top - max(before, after), now)
