"""Verdicts on a benchmark's other metrics, from what each pair of processes gave."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from bench_core.judge.exact import judge_exact
from bench_core.judge.verdict import Estimate, verdict
from bench_core.metrics import SMALLEST, Metric
from bench_core.records import MetricChange, MetricVerdict, Verdict

Values = Sequence[tuple[float, float]]
"""Base and head, in each pair of processes."""

METRIC_VERDICTS = {
    Verdict.SLOWER: MetricVerdict.WORSE,
    Verdict.FASTER: MetricVerdict.BETTER,
    Verdict.SAME: MetricVerdict.SAME,
    Verdict.UNSURE: MetricVerdict.UNSURE,
}
PAIRS_TO_JUDGE, PAIRS_TO_FLAG = 3, 5
# A lone pair has no spread to go by, so only a change this large makes it worth more pairs.
_SCREEN = 0.25
_STRAY_SPREADS = 3
_TIME_UNITS = ("ns", "us", "µs", "ms", "s", "sec", "second", "seconds", "min", "fps", "Hz")
# The variance that is typical of a metric needs this many rows, and then counts for this many degrees of freedom.
_ROWS_FOR_PRIOR, _PRIOR_FREEDOM = 4, 3


@dataclass(frozen=True)
class Judged:
    """A `suspect` seems to have moved, and more pairs would tell."""

    change: MetricChange
    suspect: bool = False

    def noting(self, *notes: str) -> "Judged":
        return Judged(self.change.replace(notes=(*self.change.notes, *notes)), self.suspect)


def medians(values: Values) -> tuple[float, float]:
    """Each side's. Of an even number it is the lower of the two, so that it is a value which was seen."""
    return statistics.median_low(base for base, _ in values), statistics.median_low(head for _, head in values)


def noisy(metric: Metric, values: Values, threshold: float, alpha: float, prior: float | None = None) -> Judged:
    """A paired t-test at the error rate `alpha`. `prior` is from `typical_variance`.

    Fewer than `PAIRS_TO_JUDGE` pairs are a screen, which is `same` unless it looks far off.
    """
    if len(values) < PAIRS_TO_JUDGE:
        seen = judge_exact(metric, *medians(values), max(threshold, _SCREEN))
        off = seen.verdict is not MetricVerdict.SAME
        return Judged(seen.replace(low=None, high=None, verdict=MetricVerdict.UNSURE if off else seen.verdict), off)
    gains, timed = _gains(metric, values), _is_timed(metric)
    estimate = estimated(gains, prior if _positive(values) else None, trim=timed)
    found = METRIC_VERDICTS[verdict(estimate, threshold, alpha)]
    strays = _strays(values, threshold)
    # One stall of the machine is no news.
    strays = strays if len(strays) > timed else []
    if (found is MetricVerdict.SAME and strays) or (found is not MetricVerdict.SAME and len(values) < PAIRS_TO_FLAG):
        found = MetricVerdict.UNSURE
    off = abs(estimate.log_ratio) > max(math.log1p(threshold), estimate.margin(0.1))
    change = _by_ratio(metric, values, found, estimate) if _positive(values) else by_difference(metric, values, found)
    if found is MetricVerdict.UNSURE and strays:
        base, head = max(strays, key=lambda pair: abs(pair[1] - pair[0]))
        note = f"In {len(strays)} of {len(values)} pairs the sides lie far apart, as with {base:.4g} and {head:.4g}."
        return Judged(change, suspect=True).noting(note)
    return Judged(change, found is MetricVerdict.UNSURE and off)


def typical_variance(metric: Metric, rows: Sequence[Values]) -> float | None:
    """The variance of a pair's log ratio in the middle one of the rows that have this metric, if there are enough."""
    variances = [
        statistics.variance(_gains(metric, values[:PAIRS_TO_JUDGE]))
        for values in rows
        if len(values) >= PAIRS_TO_JUDGE and _positive(values)
    ]
    # With two degrees of freedom, the median of a sample variance is ln 2 of the true one.
    return statistics.median(variances) / math.log(2) if len(variances) >= _ROWS_FOR_PRIOR else None


def estimated(samples: Sequence[float], prior: float | None = None, *, trim: bool = True) -> Estimate:
    """The mean of two or more. To `trim` takes a sixth off each end (Yuen).

    A `prior` adds degrees of freedom, but never makes a noisy row look quieter.
    """
    count, cut = len(samples), len(samples) // 6 if trim else 0
    kept = sorted(samples)[cut : count - cut]
    freedom = len(kept) - 1
    variance = statistics.variance([kept[0]] * cut + kept + [kept[-1]] * cut) * (count - 1) * count
    variance /= len(kept) * freedom
    if prior is not None:
        variance = max(variance, (freedom * variance + _PRIOR_FREEDOM * prior) / (freedom + _PRIOR_FREEDOM))
        freedom += _PRIOR_FREEDOM
    return Estimate(statistics.fmean(kept), math.sqrt(variance / count), freedom)


def stands_out(differences: Sequence[float], alpha: float) -> bool:
    """Whether they are too far from zero to be noise."""
    estimate = estimated(differences)
    return abs(estimate.log_ratio) > estimate.margin(alpha)


def by_difference(metric: Metric, values: Values, found: MetricVerdict, *, least_margin: float = 0.0) -> MetricChange:
    """Each side's median, with the interval of their difference. The medians are in exactly the ratio of `change`."""
    base, head = medians(values)
    differences = [new - old for old, new in values]
    margin = max(least_margin, estimated(differences).margin(0.05) if len(values) > 1 else 0.0)
    ends = [end for value in (head - margin, head + margin) if (end := metric.change(base, value)) is not None]
    low, high = sorted(ends) if len(ends) == 2 and (margin or len(values) > 1) else (None, None)
    ratio = metric.change(base, head)
    return MetricChange(unit=metric.unit, base=base, head=head, change=ratio, low=low, high=high, verdict=found)


def _by_ratio(metric: Metric, values: Values, found: MetricVerdict, estimate: Estimate) -> MetricChange:
    """Base is its median, and head stands to it in exactly the ratio of the estimate."""
    base, head = medians(values)
    if not math.isclose(metric.gain(base, head), estimate.log_ratio, abs_tol=1e-12):
        head = base * (1 + estimate.change) ** (1 if metric.higher_is_better else -1)
    shown = {"change": estimate.change, "low": estimate.low, "high": estimate.high}
    return MetricChange(unit=metric.unit, base=base, head=head, verdict=found).replace(**shown)


def _is_timed(metric: Metric) -> bool:
    """Whether it is a time or a rate, whose outliers come from the machine and not from the code."""
    return metric.unit.rpartition("/")[2] in _TIME_UNITS or metric.unit.partition("/")[0] in _TIME_UNITS


def _strays(values: Values, threshold: float) -> Values:
    """The pairs that differ by far more than the threshold, and than the steadier side ever does from itself.

    A number that collapses for some seeds widens its own interval, so the t-test cannot see these.
    """
    sides = list(zip(*values, strict=True))
    spread = min(max(side) - min(side) for side in sides)
    # Three values tell little of a spread.
    least = spread * (_STRAY_SPREADS if len(values) >= PAIRS_TO_FLAG else 3 * _STRAY_SPREADS)
    far = max(_SCREEN, 2 * threshold)
    return [pair for pair in values if abs(pair[1] - pair[0]) > max(least, far * min(map(abs, pair)))]


def _positive(values: Values) -> bool:
    """Whether they have ratios, and ones that a float can hold."""
    return all(min(pair) > SMALLEST and max(pair) / min(pair) < 1e100 for pair in values)


def _gains(metric: Metric, values: Values) -> list[float]:
    """Log ratios. Values that have none give their differences, as shares of the side that is further from zero."""
    if _positive(values):
        return [metric.gain(base, head) for base, head in values]
    scale = max(math.fsum(abs(value) / len(side) for value in side) for side in zip(*values, strict=True)) or 1.0
    sign = 1 if metric.higher_is_better else -1
    return [sign * (head / scale - base / scale) for base, head in values]
