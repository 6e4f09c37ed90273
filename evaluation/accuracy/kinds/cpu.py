"""DOSE more steps of arithmetic."""

from .arithmetic import MILLISECOND, compute

DOSE = 0


def before() -> None:
    compute(MILLISECOND // 4)


def after() -> None:
    compute(MILLISECOND // 4)
    compute(DOSE)


def twin() -> None:
    compute(MILLISECOND // 8)
    compute(MILLISECOND // 8)
