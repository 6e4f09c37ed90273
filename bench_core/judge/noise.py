"""How much a series scatters from one commit to the next."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

# The mean of the smallest 80% of |N(0, 1)|.
_KEPT = 0.8
_KEPT_MEAN = 0.5586


def step_noises(logs: Floats) -> Floats:
    """The standard deviation of the change between neighbours, from two or more logs of values in each row.

    The largest fifth of the changes is left out, so that spikes and real steps do not count as noise.
    """
    sizes = np.abs(logs[..., 1:] - logs[..., :-1])
    sizes.sort()
    kept = max(1, int(_KEPT * sizes.shape[-1]))
    noises: Floats = sizes[..., :kept].sum(axis=-1) / kept / _KEPT_MEAN
    return noises


def step_noise(logs: Floats) -> float:
    """The same for one series."""
    return float(step_noises(logs))


def signed_step_noise(values: Floats) -> float:
    """The same for three or more values on any axis. If most neighbours are equal, as counts are, spikes measure it."""
    usual = step_noise(values)
    if 2 * np.count_nonzero(np.diff(values)) > len(values):
        return usual
    middles = np.median([values[:-2], values[1:-1], values[2:]], axis=0)
    return max(usual, math.sqrt(2 * float(np.mean((values[1:-1] - middles) ** 2))))


def noise(values: Sequence[float] | Floats) -> float | None:
    """One point's relative standard deviation about its level, or None with fewer than 5 positive values."""
    array = np.asarray(values, dtype=np.float64)
    positive = array[array > 0]
    return step_noise(np.log(positive)) / math.sqrt(2) if len(positive) >= 5 else None
