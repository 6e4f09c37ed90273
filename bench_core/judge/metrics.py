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

_VERDICTS = {
    Verdict.SLOWER: MetricVerdict.WORSE,
    Verdict.FASTER: MetricVerdict.BETTER,
    Verdict.SAME: MetricVerdict.SAME,
    Verdict.UNSURE: MetricVerdict.UNSURE,
}
PAIRS_TO_JUDGE, PAIRS_TO_FLAG = 3, 5
# A lone pair has no spread to go by, so only a change this large makes it worth more pairs.
_SCREEN = 0.25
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
    estimate = estimated(_gains(metric, values), prior if _positive(values) else None)
    found = _VERDICTS[verdict(estimate, threshold, alpha)]
    if found is not MetricVerdict.SAME and len(values) < PAIRS_TO_FLAG:
        found = MetricVerdict.UNSURE
    stands_out = abs(estimate.log_ratio) > max(math.log1p(threshold), estimate.margin(0.1))
    return Judged(described(metric, values, found, estimate), found is MetricVerdict.UNSURE and stands_out)


def typical_variance(metric: Metric, rows: Sequence[Values]) -> float | None:
    """The variance of a pair's log ratio in the middle one of the rows that have this metric, if there are enough."""
    variances = [
        statistics.variance(_gains(metric, values[:PAIRS_TO_JUDGE]))
        for values in rows
        if len(values) >= PAIRS_TO_JUDGE and _positive(values)
    ]
    # With two degrees of freedom, the median of a sample variance is ln 2 of the true one.
    return statistics.median(variances) / math.log(2) if len(variances) >= _ROWS_FOR_PRIOR else None


def estimated(gains: Sequence[float], prior: float | None = None) -> Estimate:
    """The mean of two or more. A `prior` adds degrees of freedom, but never makes a noisy row look quieter."""
    variance, freedom = statistics.variance(gains), len(gains) - 1
    if prior is not None:
        variance = max(variance, (freedom * variance + _PRIOR_FREEDOM * prior) / (freedom + _PRIOR_FREEDOM))
        freedom += _PRIOR_FREEDOM
    return Estimate(statistics.fmean(gains), math.sqrt(variance / len(gains)), freedom)


def described(metric: Metric, values: Values, found: MetricVerdict, estimate: Estimate | None = None) -> MetricChange:
    """Each side's mean, geometric where all are positive, so that the two are in exactly the ratio of `change`."""
    if not _positive(values):
        base, head = (math.fsum(value / len(side) for value in side) for side in zip(*values, strict=True))
        return MetricChange(unit=metric.unit, base=base, head=head, change=metric.change(base, head), verdict=found)
    base, head = (
        side[0] if len(set(side)) == 1 else statistics.geometric_mean(side) for side in zip(*values, strict=True)
    )
    estimate = estimate or (estimated(_gains(metric, values)) if len(values) > 1 else None)
    low, high = (estimate.low, estimate.high) if estimate else (None, None)
    ratio = metric.change(base, head)
    return MetricChange(unit=metric.unit, base=base, head=head, change=ratio, low=low, high=high, verdict=found)


def _positive(values: Values) -> bool:
    return min(map(min, values)) > SMALLEST


def _gains(metric: Metric, values: Values) -> list[float]:
    """Log ratios. Values that have none give their differences, as shares of the side that is further from zero."""
    if _positive(values):
        return [metric.gain(base, head) for base, head in values]
    scale = max(math.fsum(abs(value) / len(side) for value in side) for side in zip(*values, strict=True)) or 1.0
    sign = 1 if metric.higher_is_better else -1
    return [sign * (head / scale - base / scale) for base, head in values]
