"""What a benchmark's number means, and how it is shown."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Protocol

from bench_core.records import OPS, SECONDS

BYTES = "bytes"
SMALLEST = 1e-300
"""A value up to this is as good as zero: it has no ratio and no rate."""


class _HasUnit(Protocol):
    @property
    def unit(self) -> str: ...

    @property
    def higher_is_better(self) -> bool: ...


@dataclass(frozen=True)
class Metric:
    """Values are stored and judged in `unit`. With a `rate_unit`, reports show their reciprocal in that.

    An `exact` metric, such as a count, is the same in every run of the same code, so no noise is allowed for.
    A change smaller than `least`, in `unit`, is no news however large its ratio.
    """

    name: str
    unit: str
    higher_is_better: bool = False
    exact: bool = False
    rate_unit: str | None = None
    least: float = 0.0

    @staticmethod
    def of(measured: _HasUnit) -> "Metric":
        """The metric of a result or a series."""
        return _metric(measured.unit, measured.higher_is_better)

    @staticmethod
    def named(name: str, measured: _HasUnit, *, exact: bool = False) -> "Metric":
        """One of a benchmark's other metrics. Its values are shown as they are, even seconds."""
        known = BUILT_IN.get(name)
        least = known.least if known and known.unit == measured.unit else 0.0
        return Metric(name, measured.unit, measured.higher_is_better, exact, least=least)

    @property
    def shown_unit(self) -> str:
        return self.rate_unit or self.unit

    def shown(self, value: float | None) -> float | None:
        """A value in `shown_unit`."""
        if value is None or self.rate_unit is None:
            return value
        return 1 / value if value > SMALLEST else None

    def stored(self, shown: float) -> float:
        """A positive value in `shown_unit`, back in `unit`."""
        return 1 / shown if self.rate_unit else shown

    def gain(self, old: float, new: float) -> float:
        """The log of how many times better `new` is than `old`. Both are positive."""
        growth = math.log(new) - math.log(old)
        return growth if self.higher_is_better else -growth

    def change(self, old: float, new: float) -> float | None:
        """How many times better `new` is, less one. None where either is zero or below."""
        if min(old, new) <= SMALLEST:
            return None
        return min(new / old if self.higher_is_better else old / new, 1e300) - 1

    def is_better(self, old: float, new: float) -> bool:
        return new > old if self.higher_is_better else new < old

    def slack(self, old: float, new: float, threshold: float) -> float:
        """The largest difference between two values that is no news, in `unit`.

        Away from zero, that is a ratio of `1 + threshold` either way. From zero, only `least` is allowed.
        """
        return max(self.least, threshold * min(abs(old), abs(new)))


TIME = Metric("time", SECONDS, rate_unit=OPS)
PEAK_MEMORY = Metric("peak-memory", BYTES, least=64 * 1024)
GPU_MEMORY = Metric("gpu-memory", BYTES, least=64 * 1024)
FIRST_CALL = Metric("first-call", SECONDS, least=0.010)
BUILT_IN = {metric.name: metric for metric in (PEAK_MEMORY, GPU_MEMORY, FIRST_CALL)}


@lru_cache(maxsize=256)
def _metric(unit: str, higher_is_better: bool) -> Metric:
    if unit == TIME.unit:
        return Metric(TIME.name, unit, higher_is_better, rate_unit=TIME.rate_unit)
    return Metric(unit, unit, higher_is_better)
