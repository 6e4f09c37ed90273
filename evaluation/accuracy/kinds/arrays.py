"""DOSE more passes over an array that fits in the cache."""

import numpy as np

DOSE = 0
VALUES = np.linspace(0, 1, 4000)
RESULT = np.empty_like(VALUES)


def _passes(count: int) -> None:
    for _ in range(count):
        np.sqrt(VALUES, out=RESULT)


def before() -> None:
    _passes(100)


def after() -> None:
    _passes(100)
    _passes(DOSE)


def twin() -> None:
    _passes(50)
    _passes(50)
