"""Lasting changes of level in one series."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from bench_core.judge.noise import Floats, noise, step_noise
from bench_core.judge.partition import best_cuts
from bench_core.project.policy import DEFAULT_THRESHOLD

__all__ = ["MIN_LENGTH", "Step", "find_steps", "levels", "noise"]

MIN_LENGTH = 3
"""A level lasts for at least this many points. Anything shorter is a spike."""

_PENALTY = 3.0
_CLIP = 3.0
_SIGNIFICANCE = 3.5
_NOISE_FLOOR = 1e-4


@dataclass(frozen=True)
class Step:
    """The level moved from the median `before` to the median `after`, whose first point is at `index`."""

    index: int
    before: float
    after: float

    def change(self, higher_is_better: bool) -> float:
        """The relative change, positive when it is for the better."""
        return min(self.after / self.before if higher_is_better else self.before / self.after, 1e300) - 1


def find_steps(values: Sequence[float] | Floats, threshold: float = DEFAULT_THRESHOLD) -> list[Step]:
    """The steps of a series in commit order that exceed a ratio of `1 + threshold`.

    Spikes are clipped, and PELT (Killick et al., 2012) cuts the logs into levels by least squares. Then the
    weakest cut is undone for as long as one is too small, or too uncertain given the scatter on its sides.
    NaN and values of zero or less have no log, and are passed over.
    """
    array = np.asarray(values, dtype=np.float64)
    positions = np.flatnonzero(array > 0)
    if len(positions) < 2 * MIN_LENGTH:
        return []
    logs = np.log(array[positions])
    limit = math.log1p(threshold)
    smooth = _running_median(logs)
    if smooth.max() - smooth.min() <= limit:
        return []
    scale = max(step_noise(logs) / math.sqrt(2), _NOISE_FLOOR)
    clipped = np.clip(logs, smooth - _CLIP * scale, smooth + _CLIP * scale)
    bounds = best_cuts((clipped - clipped[0]) / scale, _PENALTY * math.log(len(logs)), MIN_LENGTH)
    parts = _merge([_Level.of(logs, start, end) for start, end in pairwise(bounds)], logs, scale, limit)
    return [
        Step(int(positions[after.start]), math.exp(before.median), math.exp(after.median))
        for before, after in pairwise(parts)
    ]


def levels(values: Sequence[float] | Floats, steps: Sequence[Step]) -> list[float]:
    """The level at each point of a series that has these steps."""
    array = np.asarray(values, dtype=np.float64)
    if not steps:
        return [float(np.nanmedian(array))] * len(array) if len(array) else []
    heights = [steps[0].before, *(step.after for step in steps)]
    lengths = np.diff([0, *(step.index for step in steps), len(array)])
    return [float(height) for height in np.repeat(heights, lengths)]


@dataclass(frozen=True)
class _Level:
    start: int
    end: int
    median: float
    scatter: float

    @classmethod
    def of(cls, logs: Floats, start: int, end: int) -> "_Level":
        part = logs[start:end]
        median = _median(part)
        return cls(start, end, median, 1.4826 * _median(np.abs(part - median)))

    def variance(self, scale: float) -> float:
        """Of the median. The scatter of a few points says little, so the series' own counts as five more."""
        count = self.end - self.start
        return (count * self.scatter**2 + 5 * scale**2) / (count + 5) * (math.pi / 2) / count


def _merge(parts: list[_Level], logs: Floats, scale: float, limit: float) -> list[_Level]:
    def strength(before: _Level, after: _Level) -> float:
        """Above 1 for a step that is both large enough and certain enough."""
        error = math.sqrt(before.variance(scale) + after.variance(scale))
        return abs(after.median - before.median) / max(limit, _SIGNIFICANCE * error)

    while len(parts) > 1:
        weakest, at = min((strength(*pair), at) for at, pair in enumerate(pairwise(parts)))
        if weakest > 1:
            break
        parts[at : at + 2] = [_Level.of(logs, parts[at].start, parts[at + 1].end)]
    return parts


def _running_median(logs: Floats) -> Floats:
    """The median of five. Each end repeats its nearest full window, so that a spike there is not a level."""
    middles = np.clip(np.arange(len(logs)), 2, len(logs) - 3)
    windows: Floats = logs[middles[:, None] + np.arange(-2, 3)]
    windows.sort()
    return windows[:, 2]


def _median(values: Floats) -> float:
    """Several times faster than `np.median` on short arrays."""
    ordered = np.sort(values)
    return float(ordered[len(ordered) // 2] + ordered[(len(ordered) - 1) // 2]) / 2
