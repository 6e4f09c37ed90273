"""What the recent history of one testbed shows."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from bench_core.analysis.shifts import Shift, ShiftGroup, across_lanes, lane_courses
from bench_core.analysis.timeline import read_timeline
from bench_core.judge.noise import Floats, noise
from bench_core.metrics import Metric
from bench_core.project.policy import Policy
from bench_core.store import Series, Store

WINDOW = 200
"""How many of the default branch's latest runs a trend covers."""

RECENT = 50
"""How many of the latest values a benchmark's stated noise comes from."""


@dataclass(frozen=True)
class Track:
    """One series on one testbed. `recent` holds its latest values, and `noise` comes from those.

    `moved` has the latest shift of each of the benchmark's other metrics that had one. It is `paired` if its newest
    value is joined to an earlier one by lock step. `recent` then has the chained level in place of the runs' values.
    """

    series: Series
    testbed: str
    setting: str | None
    recent: Floats
    noise: float | None
    shift: Shift | None
    shift_time: datetime | None
    current: bool
    moved: tuple[Shift, ...] = ()
    paired: bool = False

    @property
    def metric(self) -> Metric:
        return Metric.of(self.series)


@dataclass(frozen=True)
class Trend:
    runs: int
    groups: list[ShiftGroup]
    tracks: list[Track]


def read_trend(store: Store, project: str, testbed: str, policy: Policy) -> Trend:
    timeline = read_timeline(store, project, testbed, WINDOW, metrics=True)
    every = lane_courses(timeline, policy)
    groups = across_lanes(every, policy)
    latest: dict[tuple[str | None, str, str], tuple[Shift, datetime]] = {}
    moved: dict[tuple[str | None, str], dict[str, Shift]] = {}
    for group in reversed(groups):
        for each in group.shifts:
            if each.metric:
                moved.setdefault((group.setting, each.name), {})[each.metric] = each
            else:
                latest[group.setting, each.name, each.unit] = each, group.run.commit_time or group.run.time
    tracks = []
    for lane, own in every:
        for series, course in own.items():
            if series.metric:
                continue
            others = tuple(moved.get((lane.setting, series.name), {}).values())
            values, measured = course.steady, ~np.isnan(course.values)
            recent, paired = values[measured][-RECENT:].copy(), not np.isnan(course.chained[measured][-1:]).all()
            shift, time = latest.get((lane.setting, series.name, Metric.of(series).shown_unit), (None, None))
            current = not np.isnan(values[-RECENT:]).all()
            tracks.append(
                Track(series, testbed, lane.setting, recent, noise(recent), shift, time, current, others, paired)
            )
    return Trend(len(timeline.runs), groups, tracks)


def noisiest(trends: Iterable[Trend], most: int) -> list[Track]:
    """Of the series that are still measured."""
    tracks = (track for trend in trends for track in trend.tracks if track.noise and track.current)
    return sorted(tracks, key=lambda track: -(track.noise or 0.0))[:most]
