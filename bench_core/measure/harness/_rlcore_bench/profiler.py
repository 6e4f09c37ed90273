"""Where the calling thread's time goes."""

from __future__ import annotations

import cProfile
import sys
from collections import defaultdict
from types import CodeType, FrameType
from typing import Any

from .usage import CLOCKS


class Profiler:
    """cProfile, except where threads are about: from Python 3.12 it mixes their calls into the caller's stack."""

    def __init__(self) -> None:
        self.threaded = False
        self._fast = cProfile.Profile(builtins=False)
        self._stack: list[tuple[CodeType, float]] = []
        self._own: dict[CodeType, float] = defaultdict(float)
        self._callees: dict[CodeType, dict[str, float]] = defaultdict(lambda: defaultdict(float))

    def enable(self) -> None:
        if self.threaded and sys.version_info >= (3, 12):
            self._stack.clear()
            sys.setprofile(self._event)
        else:
            self._fast.enable(builtins=False)  # Python 3.14 forgets what the constructor was told.

    def disable(self) -> None:
        self._fast.disable()
        sys.setprofile(None)

    def _event(self, frame: FrameType, event: str, _: object) -> None:
        if event == "call":
            self._stack.append((frame.f_code, CLOCKS[0]()))
        elif event == "return" and self._stack:
            code, start = self._stack.pop()
            seconds = CLOCKS[0]() - start
            self._own[code] += seconds
            if self._stack:
                caller = self._stack[-1][0]
                self._own[caller] -= seconds
                self._callees[caller][code.co_filename] += seconds

    def table(self) -> list[dict[str, Any]]:
        """Each Python function's own seconds, compiled code included, and its callees' seconds by their file."""
        entries = [(code, own, list(self._callees[code].items())) for code, own in self._own.items()]
        for entry in self._fast.getstats():
            calls = entry.calls or ()
            callees = [(call.code.co_filename, call.totaltime) for call in calls if not isinstance(call.code, str)]
            if not isinstance(entry.code, str):
                entries.append((entry.code, entry.inlinetime, callees))
        return [
            {
                "function": getattr(code, "co_qualname", code.co_name),
                "file": code.co_filename,
                "line": code.co_firstlineno,
                "own": own,
                "callees": callees,
            }
            for code, own, callees in entries
        ]
