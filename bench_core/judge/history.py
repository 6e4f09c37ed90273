"""The `history` method: a change is held against that benchmark's recent changes from commit to commit."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
from scipy import special

from bench_core.judge.noise import Floats, step_noises
from bench_core.judge.readings import Finding, Readings
from bench_core.judge.verdict import Estimate, verdict
from bench_core.records import Verdict

WINDOW = 30
MIN_RUNS = 6

Key = tuple[str, str]
History = Mapping[Key, Sequence[float] | Floats]
"""By name and unit, one value per commit, oldest first, up to and including the base's. NaN marks a gap."""

_LEVEL_RUNS = 5
# The median of five runs has this share of the error of a difference between two: √((1 + 1.4 / 5) / 2).
_LEVEL_ERROR = 0.8
_LARGE = math.log(1.5)
# The chance of a false flag that the rows share in the test for a large slowdown.
_LARGE_ALPHA = 0.05
_NOISE_FLOOR = 0.005
# Neighbouring changes share a run and the largest are left out, so each is less than a degree of freedom.
_FREEDOM_PER_CHANGE = 0.75
_SUITE_FREEDOM = 6


@dataclass(frozen=True)
class Past:
    """`noise` is the deviation of a log change between commits. `level` is the median of the latest runs.

    `level_error` is the error of head's change from it, and `share` the series' part of that test's error rate.
    """

    noise: float
    freedom: float
    before_base: float
    level: float
    level_error: float
    share: float


def summarise(history: History, suite: Mapping[Key, Readings]) -> dict[Key, Past]:
    """The past of each benchmark that has enough. A noise from few runs is drawn towards the suite's median."""
    keys = [key for key in suite if key in history]
    table = _recent([history[key] for key in keys])
    runs = (table > 0).sum(axis=1)
    enough = runs >= MIN_RUNS
    if not enough.any():
        return {}
    keys, table, runs = list(compress(keys, enough)), table[enough], runs[enough]
    own = np.empty(len(keys))
    for count in np.unique(runs):
        own[runs == count] = step_noises(np.log(table[runs == count, -count:])).clip(_NOISE_FLOOR)

    freedom, weight = _FREEDOM_PER_CHANGE * (runs - 1), min(_SUITE_FREEDOM, len(keys) - 1)
    noise = np.sqrt((freedom * own**2 + weight * np.median(own) ** 2) / (freedom + weight))
    level_error = np.maximum(_LEVEL_ERROR * noise, [suite[key].head.error for key in keys])
    level = np.sort(table[:, -_LEVEL_RUNS:])[:, _LEVEL_RUNS // 2]
    columns = np.column_stack([noise, freedom + weight, table[:, -2], level, level_error, _shares(level_error)])
    return {key: Past(*values) for key, values in zip(keys, columns.tolist(), strict=True)}


def _recent(series: Sequence[Sequence[float] | Floats]) -> Floats:
    """Each series' last `WINDOW` positive values at the end of a row, with the gaps moved in front of them."""
    table = np.zeros((len(series), max([WINDOW, *map(len, series)])))
    for row, values in zip(table, series, strict=True):
        row[: len(values)] = values
    return np.take_along_axis(table, np.argsort(table > 0, kind="stable")[:, -WINDOW:], axis=1)


def _shares(errors: Floats) -> Floats:
    """The split of the error rate between one-sided tests that finds the most doublings (Spjøtvoll, 1972).

    With z = ln 2 / error, a test gets Φ(-z / 2 - c / z), and c makes the shares add up. So quiet series leave
    most of it to noisy ones. None gets over 2.5%, so that a flagged row's interval excludes zero.
    """
    z = math.log(2) / errors

    def split(c: float) -> Floats:
        shares: Floats = special.ndtr(-z / 2 - c / z).clip(1e-12, 0.025)
        return shares

    low, high = -1e5, 1e5
    while high - low > 1e-4:
        middle = (low + high) / 2
        low, high = (middle, high) if split(middle).sum() > _LARGE_ALPHA else (low, middle)
    return split(high)


def judge_history(readings: Readings, past: Past, threshold: float, alpha: float) -> Finding:
    # History holds the usual spread within runs already, so that counts only where it is unusually large.
    spread = readings.spread
    estimate = Estimate(readings.gain, max(past.noise, spread), past.freedom)
    found = verdict(estimate, threshold, alpha)
    if found is Verdict.SAME:
        return Finding(found, estimate)
    if found is Verdict.UNSURE:
        source = "rounds" if spread > past.noise else "runs"
        note = f"It varies too much between {source} to tell. `bench compare` can settle it."
        return _large_slowdown(readings, past, threshold) or Finding(found, estimate, (note,))
    usual = max(math.log1p(threshold), estimate.margin(0.05))
    if max(abs(readings.gain_over(past.level)), abs(readings.gain_over(past.before_base))) <= min(
        usual, abs(readings.gain) / 2
    ):
        note = "Head agrees with the runs before the base, whose own run may be a spike. Measure the base again."
        return Finding(Verdict.UNSURE, estimate, (note,))
    return Finding(found, estimate)


def _large_slowdown(readings: Readings, past: Past, threshold: float) -> Finding | None:
    """In a noisy series, a slowdown of over 1.5 times is held against the recent level, which is steadier.

    The base's own run must show most of it too, or a step just before it would be blamed on head.
    """
    gain = readings.gain_over(past.level)
    if -gain <= _LARGE or -readings.gain <= max(0.6 * _LARGE, math.log1p(threshold)):
        return None
    estimate = Estimate(gain, past.level_error, past.freedom)
    if verdict(estimate, threshold, 2 * past.share) is not Verdict.SLOWER:
        return None
    note = f"This benchmark is noisy, so its base is the median of the last {_LEVEL_RUNS} runs."
    return Finding(Verdict.SLOWER, estimate, (note,), past.level)
