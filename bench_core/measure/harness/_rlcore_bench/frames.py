"""Looking at other threads' frames safely."""

from __future__ import annotations

import contextlib
import gc
from collections.abc import Iterator


@contextlib.contextmanager
def no_collection() -> Iterator[None]:
    """Before 3.12, making a frame's object can start a collection, during which the frame's thread may run on.

    `sys._current_frames` would then deadlock with a thread that starts or ends, and `f_back` would read freed memory.
    """
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()
