"""DOSE of a fixed number of look-ups land all over a 64 MB table. In the twin they stay close together."""

import itertools

import numpy as np

DOSE = 0
LOOK_UPS, WINDOWS = 200_000, 8
TABLE = np.ones(8_000_000)
NEAR = np.arange(LOOK_UPS)
FAR = np.random.default_rng(0).integers(len(TABLE), size=WINDOWS * LOOK_UPS)
FOUND = np.empty(LOOK_UPS)
CALLS = itertools.count()


def _look_up(places: np.ndarray, start: int) -> None:
    TABLE.take(places, out=FOUND[start : start + len(places)], mode="clip")


def before() -> None:
    _look_up(NEAR, 0)


def after() -> None:
    # Other places on each call, or they would stay in the cache.
    start = next(CALLS) * DOSE % (len(FAR) - DOSE)
    _look_up(FAR[start : start + DOSE], 0)
    _look_up(NEAR[DOSE:], DOSE)


def twin() -> None:
    _look_up(NEAR[DOSE:], DOSE)
    _look_up(NEAR[:DOSE], 0)
