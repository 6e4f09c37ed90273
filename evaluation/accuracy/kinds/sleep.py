"""A pause of DOSE microseconds in code that never slept. The twin's pause is one that is never needed."""

import threading
import time

from .arithmetic import MILLISECOND, compute

DOSE = 0
CONGESTED = threading.Event()


def before() -> None:
    compute(MILLISECOND)


def after() -> None:
    compute(MILLISECOND)
    time.sleep(DOSE / 1e6)


def twin() -> None:
    compute(MILLISECOND)
    while CONGESTED.is_set():
        time.sleep(DOSE / 1e6)
