"""A helper thread keeps, for DOSE microseconds, a lock that the caller needs. The twin takes a second, free lock."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

from .arithmetic import MILLISECOND, compute

DOSE = 0
HELPER = ThreadPoolExecutor(1)
SHARED, PRIVATE = threading.Lock(), threading.Lock()


def _flush(holding: threading.Event, seconds: float) -> None:
    with SHARED:
        holding.set()
        if seconds:
            time.sleep(seconds)


def _update(held_for: float) -> None:
    holding = threading.Event()
    flushed = HELPER.submit(_flush, holding, held_for)
    holding.wait()
    with SHARED:
        compute(MILLISECOND)
    flushed.result()


def before() -> None:
    _update(0)


def after() -> None:
    _update(DOSE / 1e6)


def twin() -> None:
    with PRIVATE:
        _update(0)
