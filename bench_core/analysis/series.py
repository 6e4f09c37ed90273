"""One series on one testbed: its points, levels, noise and shifts."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from bench_core.analysis.accepted import Acceptances
from bench_core.analysis.conditions import obstacles
from bench_core.analysis.courses import courses
from bench_core.analysis.shifts import ShiftGroup, grouped
from bench_core.analysis.timeline import Timeline, lanes, tabulate
from bench_core.analysis.trends import RECENT
from bench_core.judge.noise import Floats, noise
from bench_core.project.policy import Policy
from bench_core.records import Result, Status
from bench_core.store import Point, Series, Store, metric_of

_MAX_BRANCH_RUNS = 100


@dataclass(frozen=True)
class Line:
    """A series in one lane of a testbed, in commit order.

    `steady` has the one point that counts for each measured commit, and `levels` the level at each, as it is shown.
    Where `paired` is true, that level is chained from lock-step ratios. Each of `shifts` holds this series alone.
    At each of `restarts` the chain is broken, so the levels on its two sides cannot be held against each other.
    """

    series: Series
    testbed: str
    setting: str | None
    points: Sequence[Point]
    steady: Sequence[Point] = ()
    levels: Sequence[float | None] = ()
    noise: float | None = None
    recent_noise: float | None = None
    shifts: Sequence[ShiftGroup] = ()
    paired: Sequence[bool] = ()
    restarts: Sequence[Point] = ()

    def shown(self, point: Point) -> float | None:
        """A measured point's value as reports give it."""
        if point.result.status is not Status.MEASURED:
            return None
        return metric_of(self.series).shown(point.result.value)

    @property
    def machine_changes(self) -> list[tuple[Point, str]]:
        """The points that cannot be compared with the one before, each with the reason."""
        changes = ((new, obstacles(old.run, new.run)) for old, new in pairwise(self.points))
        return [(point, ", ".join(found)) for point, found in changes if found]


def read_lines(
    store: Store, project: str, series: Series, testbed: str, policy: Policy, last: int | None = None
) -> list[Line]:
    """The default branch's newest `last` points, as a line for each lane that has any."""
    points = store.history(project, series.name, series.unit, testbed=testbed, last=last, metric=series.metric)
    if not points:
        return []
    # Lanes and the runs that count are a matter of the whole testbed, as they are for the list of shifts.
    runs = store.runs(project, testbed=testbed, mainline=True, last=last)
    recent = {run.id for run in runs}
    runs = [*(point.run for point in points if point.run.id not in recent), *runs]
    by_run = {point.run.id: point for point in points}
    measured = {point.run.id: point.result.value for point in points if point.result.status is Status.MEASURED}
    acceptances = Acceptances(store.edits(project))

    def values(run_ids: list[int]) -> dict[Series, Floats]:
        return {series: np.array([measured.get(run_id) for run_id in run_ids], np.float64)}

    def ratios(run_ids: list[int]) -> dict[Series, Floats]:
        return store.ratios(run_ids, metrics=series.metric is not None, name=series.name)

    return [
        _line(series, tabulate(lane, values, ratios, setting, acceptances), own, policy)
        for setting, lane in lanes(runs)
        if (own := [by_run[run.id] for run in lane if run.id in by_run])
    ]


def read_branch_lines(store: Store, project: str, series: Series, testbed: str, last: int | None) -> list[Line]:
    """The points of other branches. They follow no one order, so they have no levels and no shifts."""
    points = {
        summary.id: Point(run=summary, result=own)
        for summary in store.runs(project, testbed=testbed, mainline=False, last=last or _MAX_BRANCH_RUNS)
        for result in store.run(summary.id).results
        if result.name == series.name and (own := _part(result, series))
    }
    found = lanes([point.run for point in points.values()])
    return [Line(series, testbed, setting, [points[run.id] for run in runs]) for setting, runs in found if runs]


def _part(result: Result, series: Series) -> Result | None:
    """What a result holds of a series, in the form that `Store.history` gives."""
    if series.metric is None:
        return result if result.unit == series.unit else None
    reading = result.metrics.get(series.metric)
    if reading is None or reading.unit != series.unit:
        return None
    return Result(name=result.name, median=reading.value, **reading.model_dump(include={"unit", "higher_is_better"}))


def _line(series: Series, timeline: Timeline, points: Sequence[Point], policy: Policy) -> Line:
    course, metric = courses(timeline, policy)[series], metric_of(series)
    values, measured = course.values, (point for point in points if point.result.status is Status.MEASURED)
    latest = {(point.run.commit or point.run.id, point.run.dirty): point for point in measured}
    drawn = [at for at, value in enumerate(values) if not np.isnan(value) and metric.shown(value) is not None]
    steady = {at: latest[timeline.runs[at].commit or timeline.runs[at].id, timeline.runs[at].dirty] for at in drawn}
    heights = course.levels[drawn].tolist() if drawn else []
    # A share of the level means nothing for a metric that reaches zero.
    relative = not (series.metric and (values <= 0).any())
    return Line(
        series=series,
        testbed=points[0].run.testbed,
        setting=timeline.setting,
        points=points,
        steady=list(steady.values()),
        levels=[metric.shown(height) for height in heights],
        noise=noise(values) if relative else None,
        recent_noise=noise(course.steady[~np.isnan(values)][-RECENT:]) if relative else None,
        shifts=grouped(timeline, {series: course}, policy),
        restarts=[steady[at] for at in course.restarts if at in steady],
        paired=(~np.isnan(course.chained[drawn])).tolist(),
    )
