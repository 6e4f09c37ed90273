"""What the methods without lock step are given for one benchmark, and what they answer."""

import math
from dataclasses import dataclass

from bench_core.judge.verdict import Estimate
from bench_core.metrics import Metric
from bench_core.records import Result, Verdict

# Neighbouring rounds share whatever disturbs them, so thousands are worth no more than this many.
_INDEPENDENT_ROUNDS = 25
# With fewer rounds, a single one can move a quartile.
_ROUNDS_FOR_QUARTILES = 3
_IQR_OF_NORMAL = 1.349


@dataclass(frozen=True)
class Reading:
    """One run's positive value, and the standard error of its log that the rounds within the run show."""

    value: float
    error: float = 0.0
    single_round: bool = False

    @classmethod
    def of(cls, result: Result, *, mean: bool) -> "Reading":
        """A result's mean or median, which it must have."""
        return cls((result.mean if mean else result.median) or 0.0, _error(result, mean), result.rounds == 1)


@dataclass(frozen=True)
class Readings:
    """One benchmark in two runs: both medians, or both means."""

    metric: Metric
    base: Reading
    head: Reading

    def gain_over(self, value: float) -> float:
        """The log of how many times better head is than `value`."""
        return self.metric.gain(value, self.head.value)

    @property
    def gain(self) -> float:
        return self.gain_over(self.base.value)

    @property
    def spread(self) -> float:
        """The standard error of `gain` that the rounds within the two runs show."""
        return math.hypot(self.base.error, self.head.error)


@dataclass(frozen=True)
class Finding:
    """Without an `estimate` there is no interval. `level` is set if head was held against that, not the base."""

    verdict: Verdict
    estimate: Estimate | None = None
    notes: tuple[str, ...] = ()
    level: float | None = None


def _error(result: Result, of_mean: bool) -> float:
    """The standard error of the log of a run's mean or median. Zero where the source gives no spread."""
    rounds, q1, q3 = result.rounds, result.q1, result.q3
    few = rounds is not None and rounds < _ROUNDS_FOR_QUARTILES
    if not of_mean and not few and q1 is not None and q3 is not None and 0 < q1 <= q3:
        deviation = (math.log(q3) - math.log(q1)) / _IQR_OF_NORMAL
        return deviation * math.sqrt(math.pi / 2 / min(rounds or 5, _INDEPENDENT_ROUNDS))
    if not result.stddev or not result.mean or result.mean < 0:
        return 0.0
    # No single round can add more than stddev / √rounds to the mean (Samuelson's inequality). Taken
    # downwards on the log scale, this error is as large as the whole effect of one stall, however long.
    share = abs(result.stddev) / math.sqrt(rounds or 5) / result.mean
    return -math.log1p(-min(share, 1 - 1e-9))
