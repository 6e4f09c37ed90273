"""One series on one testbed: its points, levels, noise and shifts."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from bench_core.analysis.conditions import obstacles
from bench_core.analysis.shifts import ShiftGroup, grouped, steps_of
from bench_core.analysis.timeline import lanes, tabulate
from bench_core.analysis.trends import RECENT
from bench_core.judge.noise import Floats, noise
from bench_core.judge.shifts import levels
from bench_core.metrics import Metric
from bench_core.project.policy import Policy
from bench_core.records import Status
from bench_core.store import Point, RunSummary, Series, Store

_MAX_BRANCH_RUNS = 100


@dataclass(frozen=True)
class Line:
    """A series in one lane of a testbed, in commit order.

    `steady` has the one point that counts for each measured commit, and `levels` the level at each, as it is shown.
    Each of `shifts` holds this series alone.
    """

    testbed: str
    setting: str | None
    points: Sequence[Point]
    steady: Sequence[Point] = ()
    levels: Sequence[float | None] = ()
    noise: float | None = None
    recent_noise: float | None = None
    shifts: Sequence[ShiftGroup] = ()

    @property
    def machine_changes(self) -> list[tuple[Point, str]]:
        """The points that cannot be compared with the one before, each with the reason."""
        changes = ((new, obstacles(old.run, new.run)) for old, new in pairwise(self.points))
        return [(point, ", ".join(found)) for point, found in changes if found]


def read_lines(
    store: Store, project: str, series: Series, testbed: str, policy: Policy, last: int | None = None
) -> list[Line]:
    """The default branch's newest `last` points, as a line for each lane that has any."""
    points = store.history(project, series.name, series.unit, testbed=testbed, last=last)
    if not points:
        return []
    # Lanes and the runs that count are a matter of the whole testbed, as they are for the list of shifts.
    runs = store.runs(project, testbed=testbed, mainline=True, last=last)
    recent = {run.id for run in runs}
    runs = [*(point.run for point in points if point.run.id not in recent), *runs]
    by_run = {point.run.id: point for point in points}
    return [
        _line(series, setting, lane, own, policy)
        for setting, lane in lanes(runs)
        if (own := [by_run[run.id] for run in lane if run.id in by_run])
    ]


def read_branch_lines(store: Store, project: str, series: Series, testbed: str, last: int | None) -> list[Line]:
    """The points of other branches. They follow no one order, so they have no levels and no shifts."""
    points = {
        summary.id: Point(run=summary, result=result)
        for summary in store.runs(project, testbed=testbed, mainline=False, last=last or _MAX_BRANCH_RUNS)
        for result in store.run(summary.id).results
        if (result.name, result.unit) == (series.name, series.unit)
    }
    found = lanes([point.run for point in points.values()])
    return [Line(testbed, setting, [points[run.id] for run in runs]) for setting, runs in found if runs]


def _line(
    series: Series, setting: str | None, lane: Sequence[RunSummary], points: Sequence[Point], policy: Policy
) -> Line:
    measured = {point.run.id: point for point in points if point.result.status is Status.MEASURED}

    def read(run_ids: list[int]) -> dict[Series, Floats]:
        return {series: np.array([measured[i].result.value if i in measured else None for i in run_ids], np.float64)}

    timeline = tabulate(lane, read, setting)
    steps, values, metric = steps_of(timeline, policy), timeline.values[series], Metric.of(series)
    latest = {(point.run.commit or point.run.id, point.run.dirty): point for point in measured.values()}
    drawn = [at for at, value in enumerate(values) if not np.isnan(value) and metric.shown(value) is not None]
    heights = levels(values, steps[series]) if drawn else []
    return Line(
        testbed=points[0].run.testbed,
        setting=setting,
        points=points,
        steady=[latest[run.commit or run.id, run.dirty] for run in (timeline.runs[at] for at in drawn)],
        levels=[metric.shown(heights[at]) for at in drawn],
        noise=noise(values),
        recent_noise=noise(values[~np.isnan(values)][-RECENT:]),
        shifts=grouped(timeline, steps, policy),
    )
