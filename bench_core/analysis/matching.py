"""Each benchmark of two runs, reduced to a statistic that both have."""

from dataclasses import dataclass

from bench_core.analysis.readings import other_version
from bench_core.analysis.rows import absent_row, is_usable, plain_row, rebased_row
from bench_core.formats import asv
from bench_core.judge.history import Key
from bench_core.judge.readings import Finding, Reading, Readings
from bench_core.judge.verdict import Estimate
from bench_core.metrics import SMALLEST, Metric
from bench_core.records import Comparison, Method, Result, Row, Run, Verdict

_EDITED = "The head edits this benchmark, so the two sides may have done different work."
_NO_SHARED_STATISTIC = "One run has only a mean, the other only a median."


@dataclass(frozen=True)
class Match:
    """A benchmark with a number on both sides. `lopsided` says that only one side has a median."""

    readings: Readings
    base: Result
    head: Result | Row
    lopsided: bool

    def row(self, finding: Finding) -> Row:
        readings, estimate = self.readings, finding.estimate
        compared = finding.verdict is not Verdict.INCOMPARABLE
        flagged = finding.verdict in (Verdict.SLOWER, Verdict.FASTER)
        assumed = flagged and asv.is_direction_assumed(self.head.name, readings.metric)
        return Row(
            name=self.head.name,
            unit=readings.metric.shown_unit,
            base=readings.metric.shown(finding.level or readings.base.value),
            head=readings.metric.shown(readings.head.value),
            change=(estimate or Estimate(readings.gain, 0.0)).change if compared else None,
            low=estimate.low if estimate else None,
            high=estimate.high if estimate else None,
            verdict=finding.verdict,
            notes=(*finding.notes, *[asv.ASSUMED] * assumed),
            mean=self.head.mean,
            max=self.head.max,
        )


Matches = dict[Key, Match | Row]
"""By name and unit: the two numbers, or the finished row if there are not two to compare."""


def match_runs(base: Run, head: Run, *, means: bool = False) -> Matches:
    """By medians where both runs have one, unless `means`."""
    old, new = ({(result.name, result.unit): result for result in run.results} for run in (base, head))
    return {key: absent_row(old.get(key), new.get(key)) or _match(old[key], new[key], means) for key in new | old}


def _match(base: Result, head: Result, means: bool) -> Match | Row:
    lopsided = (base.median is None) != (head.median is None)
    by_mean = means or base.median is None or head.median is None
    if base.higher_is_better != head.higher_is_better:
        reason = "The runs disagree on whether higher is better."
    elif other_version(base, head):
        reason = "The benchmark's own version changed."
    elif by_mean and not _positive(base.mean, head.mean):
        reason = "The fixed rule needs means." if means else _NO_SHARED_STATISTIC
    else:
        readings = Readings(Metric.of(head), Reading.of(base, mean=by_mean), Reading.of(head, mean=by_mean))
        return Match(readings, base, head, lopsided)
    return plain_row(base, head, Verdict.INCOMPARABLE, reason)


def match_head(base: Run, comparison: Comparison) -> Matches:
    """A comparison's head side with another base. It may cover a part of the suite, so only its rows count."""
    results = {(result.name, Metric.of(result).shown_unit): result for result in base.results}
    medians = comparison.method is not Method.FIXED and comparison.head.protocol.statistic == "median"
    matches: Matches = {}
    for row in comparison.rows:
        result = results.get((row.name, row.unit))
        key = row.name, result.unit if result else row.unit
        if row.verdict is not Verdict.REMOVED:
            matches[key] = _match_row(result, row, medians)
        elif removed := result and absent_row(result, None):
            matches[key] = removed
    return matches


def _match_row(base: Result | None, row: Row, has_median: bool) -> Match | Row:
    if row.trial and row.base is not None and row.head is not None:
        # The default branch runs the base's definition of a benchmark that the head edited.
        if row.trial.definition != "base" or row.trial.head is None:
            return rebased_row(row, base).replace(notes=(_EDITED,))
        row = row.replace(**row.trial.model_dump(include={"head", "mean", "max"}))
    if base is None or not is_usable(base) or row.head is None or not _positive(row.head):
        return rebased_row(row, base)
    metric, by_mean = Metric.of(base), not has_median or base.median is None
    value = row.mean if by_mean and has_median else metric.stored(row.head)
    if value is None or (by_mean and not _positive(base.mean, value)):
        return rebased_row(row, base).replace(notes=(_NO_SHARED_STATISTIC,))
    readings = Readings(metric, Reading.of(base, mean=by_mean), Reading(value))
    return Match(readings, base, row, lopsided=has_median == (base.median is None))


def _positive(*values: float | None) -> bool:
    return all(value is not None and value > SMALLEST for value in values)
