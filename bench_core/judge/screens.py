"""Verdicts for the benchmarks that a change does not reach. The trace is the evidence, and a short pair checks it."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Self

from bench_core.judge.paired import Judgement, Pair
from bench_core.judge.verdict import Estimate
from bench_core.records import Verdict

# However noisy the screens are, one that is further off than this is followed up.
_WIDEST = math.log(1.12)
_LEAST_ERROR = 0.02
_FEWEST_FOR_A_SPREAD = 6
# The middle third of a normal distribution is this many deviations wide.
_MIDDLE_THIRD = 0.861


@dataclass(frozen=True)
class Screens:
    """`deviation` is that of one screen's log ratio."""

    deviation: float = 0.0

    @classmethod
    def of(cls, pairs: Collection[Pair]) -> Self:
        """It goes by the closest third of them, so that a change to most rows is not taken for noise."""
        if len(pairs) < _FEWEST_FOR_A_SPREAD:
            return cls()
        ratios, third = sorted(pair.log_ratio for pair in pairs), -(-len(pairs) // 3)
        return cls(min(high - low for low, high in zip(ratios, ratios[third:], strict=False)) / _MIDDLE_THIRD)

    def agrees(self, log_ratio: float, threshold: float) -> bool:
        return abs(log_ratio) <= max(math.log1p(threshold), min(3 * self.deviation, _WIDEST))

    def judge(self, screen: Pair, threshold: float) -> Judgement:
        found = Verdict.SAME if self.agrees(screen.log_ratio, threshold) else Verdict.UNSURE
        estimate = Estimate(screen.log_ratio, max(self.deviation, _LEAST_ERROR))
        return Judgement(estimate, found, screen.base, screen.head, pairs=1, unconfirmed=False)


def followed_up(full: Judgement, threshold: float) -> Judgement:
    """A row whose screen was off need not prove that it is the same. It is enough that the sign goes away."""
    small = abs(full.estimate.log_ratio) <= max(math.log1p(threshold), _WIDEST)
    return (
        replace(full, verdict=Verdict.SAME) if full.verdict is Verdict.UNSURE and small and not full.suspect else full
    )
