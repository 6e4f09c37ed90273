"""The numbers that benchmarks put in `extra_info`, and `[tool.bench.metrics]` declares."""

import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from bench_core.judge.exact import judge_exact
from bench_core.judge.metrics import PAIRS_TO_JUDGE, Judged, Values, medians, noisy
from bench_core.measure.schedule.plan import Sample
from bench_core.measure.trees.copies import BASE, HEAD
from bench_core.metrics import Metric
from bench_core.records import MetricChange, MetricVerdict, Reading

NOT_EXACT = "It is declared exact, but differs from one process to the next."
NO_NUMBER = "Its value is not a finite number."
DROPPED = "The head no longer reports it."
SOMETIMES = "Only some processes gave a number for it."
_UNSETTLED = "It looks worse, but varies too much to fail the gate. A larger `--budget` may settle it."
_NEW = "The base has no number for it."


@dataclass(frozen=True)
class Reported:
    """What each process of one side gave. None is a value that is missing, or is no finite number.

    `ever` and `always` say whether the name was in `extra_info`, with whatever value.
    """

    values: tuple[float | None, ...]
    ever: bool
    always: bool

    @classmethod
    def of(cls, name: str, samples: Sequence[Sample]) -> "Reported":
        given = [name in sample.outcome.numbers for sample in samples]
        values = [sample.outcome.numbers.get(name) for sample in samples]
        finite = (value if value is not None and math.isfinite(value) else None for value in values)
        return cls(tuple(finite), any(given), all(given))

    @property
    def numbers(self) -> list[float]:
        return [value for value in self.values if value is not None]

    @property
    def middle(self) -> float | None:
        return statistics.median_low(self.numbers) if self.numbers else None

    def flaw(self, metric: Metric) -> str | None:
        """What is wrong with a side that reports the metric."""
        if len(self.numbers) < len(self.values):
            return SOMETIMES if self.numbers else NO_NUMBER
        return NOT_EXACT if metric.exact and not math.isclose(min(self.numbers), max(self.numbers)) else None


@dataclass(frozen=True)
class Sides:
    base: Reported
    head: Reported

    @classmethod
    def of(cls, name: str, pairs: Sequence[Mapping[str, Sample]]) -> "Sides | None":
        """None if the benchmark never reports it."""
        base, head = (Reported.of(name, [pair[side] for pair in pairs]) for side in (BASE, HEAD))
        return cls(base, head) if base.ever or head.ever else None

    @property
    def values(self) -> Values:
        both = zip(self.base.values, self.head.values, strict=True)
        return [(base, head) for base, head in both if base is not None and head is not None]


def judge_declared(metric: Metric, sides: Sides, threshold: float, alpha: float, prior: float | None) -> Judged:
    """A number with a flaw is never `same`."""
    values, screened = sides.values, len(sides.head.values) < PAIRS_TO_JUDGE
    if not values:
        found, note = _without_numbers(sides)
        change = MetricChange(unit=metric.unit, base=sides.base.middle, head=sides.head.middle, verdict=found)
        return Judged(change, screened and found is MetricVerdict.WORSE).noting(note)
    flaw = sides.head.flaw(metric) or sides.base.flaw(metric)
    if metric.exact and not flaw:
        change = judge_exact(metric, *medians(values), threshold)
        return Judged(change, screened and change.verdict is not MetricVerdict.SAME)
    judged = noisy(metric, values, threshold, alpha, prior)
    if flaw and judged.change.verdict is MetricVerdict.SAME:
        judged = Judged(judged.change.replace(verdict=MetricVerdict.UNSURE))
    return judged.noting(flaw) if flaw else judged


def gated(metric: Metric, change: MetricChange, threshold: float) -> MetricChange:
    """A metric that the gate names does not pass in silence while it looks worse."""
    if change.verdict is not MetricVerdict.UNSURE or change.notes or change.base is None or change.head is None:
        return change
    worse = judge_exact(metric, change.base, change.head, threshold).verdict is MetricVerdict.WORSE
    return change.replace(notes=(_UNSETTLED,)) if worse else change


def _without_numbers(sides: Sides) -> tuple[MetricVerdict, str]:
    base, head = sides.base, sides.head
    if not head.ever:
        return MetricVerdict.UNSURE, DROPPED
    if head.numbers:
        return MetricVerdict.UNSURE, SOMETIMES if base.numbers else _NEW
    # A return or a loss that has become NaN is as bad as it gets.
    broke = head.always and None not in base.values
    return MetricVerdict.WORSE if broke else MetricVerdict.UNSURE, NO_NUMBER


def reading(metric: Metric, reported: Reported) -> Reading | None:
    if reported.middle is None:
        return None
    flaw = reported.flaw(metric)
    return Reading(
        unit=metric.unit,
        value=reported.middle,
        higher_is_better=metric.higher_is_better,
        exact=metric.exact and flaw != NOT_EXACT,
        samples=tuple(reported.numbers),
        note=flaw,
    )
