"""Verdicts on a benchmark's other metrics in two runs that were not measured in lock step.

A noisy metric is held against the first measure of its noise that there is: its history; the values of each run's
processes, with an allowance for what only shows between runs; or, for memory, the known error of measuring it.
"""

import math
import statistics
from collections.abc import Callable, Sequence

import numpy as np

from bench_core.judge.exact import judge_exact
from bench_core.judge.files import ALLOWANCE
from bench_core.judge.history import MIN_RUNS, WINDOW
from bench_core.judge.noise import Floats, signed_step_noise
from bench_core.judge.verdict import Estimate, verdict
from bench_core.metrics import FIRST_CALL, GPU_MEMORY, PEAK_MEMORY, SMALLEST, Metric
from bench_core.records import MetricChange, MetricVerdict, Reading, Verdict

# Standard deviations of the log ratio of two runs of the same code. A first call depends on what the disk has cached.
_MEMORY_NOISE = 0.03
_FIRST_CALL_NOISE = 0.35
_FLOOR = 0.005
_FREEDOM_PER_CHANGE = 0.75
_LEVEL_RUNS = 5
# An unsure change is worth a note beyond this log ratio and, where its noise is known, this many errors.
_LARGE = math.log(1.25)
_LARGE_ERRORS = 5

_UNKNOWN = "Nothing shows how much it varies by chance. `bench compare` can settle it, and a count can be `exact`."
_NOISY = "It varies too much to tell. `bench compare` can settle it."
_SPIKE = "Head agrees with the runs before the base, whose own run may be a spike. Measure the base again."

_Place = Callable[[float], float]


def judge_scattered(
    metric: Metric, base: Reading, head: Reading, past: Sequence[float] | Floats, threshold: float, alpha: float
) -> MetricChange:
    """`past` has one value per commit, up to and including the base's. NaN marks a gap."""
    plain = judge_exact(metric, base.value, head.value, threshold)
    if metric.exact:
        return plain
    earlier = [float(value) for value in past if not math.isnan(value)][-WINDOW:]
    earlier = earlier if len(earlier) >= MIN_RUNS else []
    positive = min(base.value, head.value, *base.samples, *head.samples, *earlier) > SMALLEST
    place = _scale(metric, base.value, head.value, positive=positive)
    gain = place(head.value) - place(base.value)
    noise = _from_history(metric, earlier, base, head, place) if earlier else _from_runs(metric, base, head, place)
    estimate = Estimate(gain, *(noise or (ALLOWANCE, math.inf)))
    found = verdict(estimate, threshold, alpha)
    if abs(head.value - base.value) <= metric.least:
        found = Verdict.SAME
    bounds = {"low": estimate.low, "high": estimate.high} if noise and positive else {"low": None, "high": None}

    def answer(word: MetricVerdict, *notes: str) -> MetricChange:
        return plain.replace(**bounds, verdict=word, notes=notes)

    if found is Verdict.SAME:
        return answer(MetricVerdict.SAME)
    if found is Verdict.UNSURE or plain.verdict is MetricVerdict.SAME:
        large = max(_LARGE, _LARGE_ERRORS * estimate.error if noise else 0.0)
        notable = abs(gain) > large and plain.verdict is not MetricVerdict.SAME
        return answer(MetricVerdict.UNSURE, *([_NOISY if noise else _UNKNOWN] if notable else []))
    if noise is None:
        return answer(MetricVerdict.UNSURE, _UNKNOWN)
    if earlier:
        before = (earlier[-2], statistics.median(earlier[-_LEVEL_RUNS:]))
        usual = min(max(math.log1p(threshold), estimate.margin(0.05)), abs(gain) / 2)
        if all(abs(place(head.value) - place(value)) <= usual for value in before):
            return answer(MetricVerdict.UNSURE, _SPIKE)
    return answer(plain.verdict)


def _scale(metric: Metric, base: float, head: float, *, positive: bool) -> _Place:
    """An axis on which higher is better and a difference is relative: logs, or else shares of the base's size."""
    sign = 1 if metric.higher_is_better else -1
    if positive:
        return lambda value: sign * math.log(value)
    size = max(abs(base) or abs(head) or 1.0, 1e-100)
    return lambda value: sign * min(max(value / size, -1e100), 1e100)


def _from_history(
    metric: Metric, earlier: Sequence[float], base: Reading, head: Reading, place: _Place
) -> tuple[float, float]:
    """The error of a change, and its degrees of freedom. The processes count only where they differ unusually much."""
    floor = _FIRST_CALL_NOISE if metric.name == FIRST_CALL.name else _FLOOR
    usual = signed_step_noise(np.array([place(value) for value in earlier]))
    within = math.sqrt(_variance(base, place) + _variance(head, place))
    return max(usual, within, floor), _FREEDOM_PER_CHANGE * (len(earlier) - 1)


def _from_runs(metric: Metric, base: Reading, head: Reading, place: _Place) -> tuple[float, float] | None:
    """The same without a history, with Satterthwaite's degrees of freedom. None if nothing measures the noise."""
    if metric.least and metric.name in (PEAK_MEMORY.name, GPU_MEMORY.name):
        between = _MEMORY_NOISE
    elif min(len(base.samples), len(head.samples)) < 2:
        return None
    else:
        between = _FIRST_CALL_NOISE if metric.name == FIRST_CALL.name else ALLOWANCE
    parts = [(_variance(side, place), len(side.samples) - 1) for side in (base, head)]
    total = between**2 + sum(variance for variance, _ in parts)
    doubt = sum((variance / total) ** 2 / freedom for variance, freedom in parts if variance)
    return math.sqrt(total), 1 / doubt if doubt else math.inf


def _variance(reading: Reading, place: _Place) -> float:
    """Of the median of its samples."""
    count = len(reading.samples)
    if count < 2:
        return 0.0
    return (
        float(np.var([place(value) for value in reading.samples], ddof=1)) / count * (math.pi / 2 if count > 2 else 1)
    )
