"""Each call adds DOSE entries to a list that it also searches. The twin keeps only the latest few."""

from .arithmetic import MILLISECOND, compute

DOSE = 0
SEEN: list[int] = []


def _remember(entries: int) -> None:
    if -1 not in SEEN:
        SEEN.extend([1] * entries)


def before() -> None:
    compute(MILLISECOND)


def after() -> None:
    compute(MILLISECOND)
    _remember(DOSE)


def twin() -> None:
    compute(MILLISECOND)
    _remember(1)
    del SEEN[:-8]
