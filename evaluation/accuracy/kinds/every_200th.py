"""DOSE more steps on every 200th call. The twin does one step there."""

import itertools

from .arithmetic import MILLISECOND, compute

DOSE = 0
CALLS = itertools.count(1)


def before() -> None:
    compute(MILLISECOND)


def after() -> None:
    compute(MILLISECOND)
    if next(CALLS) % 200 == 0:
        compute(DOSE)


def twin() -> None:
    compute(MILLISECOND)
    if next(CALLS) % 200 == 0:
        compute(1)
