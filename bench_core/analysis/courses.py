"""The course of each series of a lane: by lock-step ratios where they exist, and by the runs' own values elsewhere."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from bench_core.analysis.conditions import caveats, obstacles
from bench_core.analysis.timeline import Timeline
from bench_core.judge.chain import Stretch, stretches
from bench_core.judge.noise import Floats
from bench_core.judge.shifts import MIN_LENGTH, Step, find_metric_steps, find_steps, levels
from bench_core.metrics import Metric
from bench_core.project.policy import Policy
from bench_core.store import Series, metric_of

# Ratios give a level's shape. Its height is that of the typical machine behind this many of its newest runs.
_SCALED_TO = 20


@dataclass(frozen=True)
class Course:
    """`chained` has the level at each commit that lock step joins to another, and NaN at the rest.

    `plain` are the steps that the runs' own `values` show, whether or not they count. At each of `restarts`, no
    link joins the chain to its earlier part, so the level's height there is that of other machines.
    """

    values: Floats
    steps: list[Step]
    chained: Floats
    plain: list[Step] = field(default_factory=list)
    restarts: Sequence[int] = ()

    @property
    def steady(self) -> Floats:
        """The values, with the machine taken out where it can be."""
        return np.where(np.isnan(self.chained), self.values, self.chained)

    @property
    def levels(self) -> Floats:
        return np.where(np.isnan(self.chained), levels(self.values, self.plain), self.chained)


def courses(lane: Timeline, policy: Policy) -> dict[Series, Course]:
    upgrades = _upgrades(lane) if lane.ratios else set()
    return {
        series: _course(lane, series, policy.threshold_for(series.name, series.metric), upgrades)
        for series in lane.values
    }


def _course(lane: Timeline, series: Series, threshold: float, upgrades: Collection[int]) -> Course:
    values, metric = lane.values[series], metric_of(series)
    found = _stretches(lane, series, threshold)
    chained, steps = np.full(len(values), np.nan), []
    for stretch in found:
        shape = np.exp(np.clip(stretch.logs if metric.higher_is_better else -stretch.logs, -300, 300))
        chained[stretch.points] = shape * np.median((values[stretch.points] / shape)[-_SCALED_TO:])
        steps += _chained_steps(stretch, chained, values, metric)
    if len(found) == 1 and not upgrades and not np.isnan(chained[values > 0]).any():
        return Course(values, steps, chained)

    def counts(step: Step) -> bool:
        """Lock step runs both commits with the same packages, so it is blind to an upgrade of the machine's own."""
        if not any(stretch.points[0] < step.index <= stretch.points[-1] for stretch in found):
            return all(other.index != step.index for other in steps)
        return step.index in upgrades and all(abs(other.index - step.index) >= MIN_LENGTH for other in steps)

    plain = find_metric_steps(values, metric, threshold) if series.metric else find_steps(values, threshold)
    every = sorted([*filter(counts, plain), *steps], key=lambda step: step.index)
    return Course(values, every, chained, plain, [int(stretch.points[0]) for stretch in found[1:]])


def _stretches(lane: Timeline, series: Series, threshold: float) -> list[Stretch]:
    links, values = lane.links(series), lane.values[series]
    measured = values > 0
    # Ratios cannot follow a metric through zero.
    if links is None or not measured.any() or (series.metric and (values <= 0).any()):
        return []
    return stretches(links, measured, max(threshold, metric_of(series).least / float(values[measured].min())))


def _chained_steps(stretch: Stretch, chained: Floats, values: Floats, metric: Metric) -> list[Step]:
    steps = []
    for change in stretch.changes:
        factor = math.exp(max(-300, min(300, change.log if metric.higher_is_better else -change.log)))
        if change.start is not None:
            before, early = float(chained[change.start]), change.end - change.start - 1
            steps.append(Step(change.end, before, before * factor, early=early, paired=True, drift=change.drift))
        elif (values[: change.end] > 0).any():  # A shift needs a run to start from.
            after = float(chained[change.end])
            steps.append(Step(change.end, after / factor, after, paired=True))
    return steps


def _upgrades(lane: Timeline) -> set[int]:
    """The commits at which Python or a package changed, while the machine stayed the same around them."""
    runs = lane.runs
    return {
        at
        for at, (old, new) in enumerate(pairwise(runs), 1)
        if old.environment != new.environment
        and caveats(old, new)
        and not any(obstacles(other, new) for other in runs[max(0, at - MIN_LENGTH) : at + MIN_LENGTH])
    }
