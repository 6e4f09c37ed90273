"""One benchmark in two runs, reduced to a statistic that both have and to what their rounds say about it."""

import math
from dataclasses import dataclass
from typing import Self

from bench_core.analysis.rows import shown_unit, shown_value
from bench_core.judge.verdict import Estimate
from bench_core.records import Result, Row, Verdict

# Neighbouring rounds share whatever disturbs them, so thousands are worth no more than this many.
_INDEPENDENT_ROUNDS = 25
# With fewer rounds, a single one can move a quartile.
_ROUNDS_FOR_QUARTILES = 3
_IQR_OF_NORMAL = 1.349


@dataclass(frozen=True)
class Matched:
    """`base_value` and `head_value` are positive, and both medians or both means."""

    base: Result
    head: Result
    base_value: float
    head_value: float
    means: bool

    @classmethod
    def of(cls, base: Result, head: Result, *, means: bool = False) -> Self | None:
        """By medians where both have one, unless `means`. None if they share no statistic."""
        if not means and base.median is not None and head.median is not None:
            return cls(base, head, base.median, head.median, means=False)
        if base.mean is not None and head.mean is not None and min(base.mean, head.mean) > 1e-300:
            return cls(base, head, base.mean, head.mean, means=True)
        return None

    def gain_over(self, value: float) -> float:
        """The log of how many times better head is than `value`."""
        growth = math.log(self.head_value) - math.log(value)
        return growth if self.head.higher_is_better else -growth

    @property
    def gain(self) -> float:
        return self.gain_over(self.base_value)

    @property
    def single_round(self) -> bool:
        return self.base.rounds == 1 or self.head.rounds == 1

    @property
    def spread(self) -> float:
        """The standard error of `gain` that the rounds within the two runs show."""
        return math.hypot(_error(self.base, self.means), self.head_spread)

    @property
    def head_spread(self) -> float:
        return _error(self.head, self.means)

    def row(self, verdict: Verdict, estimate: Estimate | None, *notes: str) -> Row:
        """Without an estimate, the row has a change but no interval."""
        return Row(
            name=self.head.name,
            unit=shown_unit(self.head.unit),
            base=shown_value(self.base_value, self.base.unit),
            head=shown_value(self.head_value, self.head.unit),
            change=(estimate or Estimate(self.gain, 0.0)).change,
            low=estimate.low if estimate else None,
            high=estimate.high if estimate else None,
            verdict=verdict,
            notes=notes,
            mean=self.head.mean,
            max=self.head.max,
        )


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
