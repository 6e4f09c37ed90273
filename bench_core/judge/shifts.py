"""Lasting changes of level in one series."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from bench_core.judge.noise import Floats, noise, signed_step_noise, step_noise
from bench_core.judge.partition import best_cuts
from bench_core.metrics import Metric
from bench_core.project.policy import DEFAULT_THRESHOLD

__all__ = ["MIN_LENGTH", "Step", "find_steps", "levels", "noise"]

MIN_LENGTH = 3
"""A level lasts for at least this many points. Anything shorter is a spike."""

_PENALTY = 3.0
_CLIP = 3.0
_SIGNIFICANCE = 3.5
# A step may lie at any place whose log-likelihood is within this of the best one's.
_PLAUSIBLE = 2.0
_NOISE_FLOOR = 1e-4
# Of the largest value. With less, the sums of squares would lose their last digits.
_SIGNED_FLOOR = 1e-6

_Limit = Callable[[float, float], float]
"""The largest distance between two levels that is no step."""


@dataclass(frozen=True)
class Step:
    """The level moved from the median `before` to the median `after`, whose first point is at `index`.

    That point may also be up to `early` places sooner, or `late` places later. A `paired` step was found from
    lock-step ratios. If it is a `drift`, it built up over that whole range.
    """

    index: int
    before: float
    after: float
    early: int = 0
    late: int = 0
    paired: bool = False
    drift: bool = False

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
    limit = math.log1p(threshold)
    return _log_steps(array, lambda _before, _after: limit)


def find_metric_steps(values: Sequence[float] | Floats, metric: Metric, threshold: float) -> list[Step]:
    """The same for one of a benchmark's other metrics, whose steps must also exceed its least change.

    A series that holds zero or less is cut as it is, without logs.
    """
    array = np.asarray(values, dtype=np.float64)
    positions = np.flatnonzero(~np.isnan(array))
    if len(positions) < 2 * MIN_LENGTH or np.ptp(array[positions]) <= metric.least:
        return []
    if array[positions].min() > 0:
        steps = _log_steps(array, lambda *logs: math.log1p(max(threshold, metric.least / math.exp(min(logs)))))
        # A count keeps its whole value on the way back from its log.
        return [replace(step, before=float(f"{step.before:.13g}"), after=float(f"{step.after:.13g}")) for step in steps]
    size = float(np.abs(array[positions]).max())
    points = array[positions] / size
    floor = max(_NOISE_FLOOR * _median(np.abs(points[points != 0])), _SIGNED_FLOOR)
    scale = max(signed_step_noise(points) / math.sqrt(2), floor)
    parts = _levels(points, scale, lambda before, after: metric.slack(before * size, after * size, threshold) / size)
    return [
        replace(
            _placed(before, after, points, positions, scale),
            before=_median(array[positions[before.start : before.end]]),
            after=_median(array[positions[after.start : after.end]]),
        )
        for before, after in pairwise(parts)
    ]


def _log_steps(array: Floats, limit: _Limit) -> list[Step]:
    positions = np.flatnonzero(array > 0)
    if len(positions) < 2 * MIN_LENGTH:
        return []
    logs = np.log(array[positions])
    smooth = _running_median(logs)
    low, high = float(smooth.min()), float(smooth.max())
    if high - low <= limit(low, high):
        return []
    scale = max(step_noise(logs) / math.sqrt(2), _NOISE_FLOOR)
    steps = (_placed(*pair, logs, positions, scale) for pair in pairwise(_levels(logs, scale, limit)))
    return [replace(step, before=math.exp(step.before), after=math.exp(step.after)) for step in steps]


def _placed(before: "_Level", after: "_Level", points: Floats, positions: NDArray[np.intp], scale: float) -> Step:
    """The step between two levels, with every place at which the points fit nearly as well as at the best.

    The noise is taken to have heavy tails (Student's t with 3 degrees of freedom), so no spike decides alone.
    """
    both = points[before.start : after.end]
    old, new = (2 * np.log1p(((both - level.median) / scale) ** 2 / 3) for level in (before, after))
    costs = (old - new).cumsum()[:-1]
    places = positions[before.start + 1 + np.flatnonzero(costs <= costs.min() + _PLAUSIBLE)]
    index = int(positions[after.start])
    return Step(index, before.median, after.median, max(0, index - int(places[0])), max(0, int(places[-1]) - index))


def _levels(points: Floats, scale: float, limit: _Limit) -> list["_Level"]:
    """`scale` is the standard deviation of one point about its level."""
    smooth = _running_median(points)
    clipped = np.clip(points, smooth - _CLIP * scale, smooth + _CLIP * scale)
    bounds = best_cuts((clipped - clipped[0]) / scale, _PENALTY * math.log(len(points)), MIN_LENGTH)
    return _merge([_Level.of(points, start, end) for start, end in pairwise(bounds)], points, scale, limit)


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


def _merge(parts: list[_Level], logs: Floats, scale: float, limit: _Limit) -> list[_Level]:
    def strength(before: _Level, after: _Level) -> float:
        """Above 1 for a step that is large enough, certain enough, and has lasted."""
        if after.end == len(logs) and not _has_lasted(logs[after.start :], before.median, after.median):
            return 0.0
        error = math.sqrt(before.variance(scale) + after.variance(scale))
        return abs(after.median - before.median) / max(limit(before.median, after.median), _SIGNIFICANCE * error)

    while len(parts) > 1:
        weakest, at = min((strength(*pair), at) for at, pair in enumerate(pairwise(parts)))
        if weakest > 1:
            break
        parts[at : at + 2] = [_Level.of(logs, parts[at].start, parts[at + 1].end)]
    return parts


def _has_lasted(points: Floats, old: float, new: float) -> bool:
    """Whether the newest level has enough points of its own. Two and a recovery have its median too."""
    return int(np.count_nonzero(np.abs(points - new) < np.abs(points - old))) >= MIN_LENGTH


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
