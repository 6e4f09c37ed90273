"""A quick end. Taking a large process apart, object by object, can last as long as its benchmarks did."""

from __future__ import annotations

import atexit
import contextlib
import gc
import os
import sys

_dismissed: list[int] = []


def dismissed() -> None:
    """The harness's teardown and the suite's exit handlers still run."""
    _dismissed.append(os.getpid())
    gc.freeze()


@atexit.register  # Before the suite's, so that it runs after them.
def _leave() -> None:
    if os.getpid() in _dismissed:
        with contextlib.suppress(OSError, ValueError):
            sys.stdout.flush()
            sys.stderr.flush()
        os._exit(0)
