"""The list of benchmarks."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from fastapi import APIRouter, Response

from bench_core.analysis.health import LaneHealth
from bench_core.analysis.shifts import ShiftGroup
from bench_core.analysis.trends import Track, Trend
from bench_core.records import Status, Verdict
from bench_core.report.csv import Cell
from bench_dashboard.names import natural
from bench_dashboard.render import all_timed
from bench_dashboard.table import Table
from bench_dashboard.view import ViewDep

router = APIRouter()

ABSENT = "absent"

TRACK_COLUMNS: dict[str, Callable[[Track], Cell]] = {
    "name": lambda track: track.series.name,
    "testbed": lambda track: track.testbed,
    "setting": lambda track: track.setting,
    "unit": lambda track: track.metric.shown_unit,
    "latest": lambda track: track.metric.shown(float(track.recent[-1])),
    "noise": lambda track: track.noise,
    "shift": lambda track: track.shift.change if track.shift else None,
    "shift_time": lambda track: track.shift_time,
    "paired": lambda track: track.paired,
}


class Listed(NamedTuple):
    """`group` holds the track's last shift. `status` is that at the newest commit, or `ABSENT`, once it is known."""

    track: Track
    group: ShiftGroup | None
    status: Status | str | None
    sudden: float | None


def _of_track(column: Callable[[Track], Cell]) -> Callable[[Listed], Cell]:
    return lambda listed: column(listed.track)


_COLUMNS: dict[str, Callable[[Listed], Cell]] = {
    **{name: _of_track(column) for name, column in TRACK_COLUMNS.items()},
    "shift_commit": lambda listed: listed.group.run.commit if listed.group else None,
    "status": lambda listed: listed.status,
}


@router.get("/benchmarks")
def benchmark_list(view: ViewDep, testbed: str = "", q: str = "") -> Response:
    project = view.require_project()
    measured = [name for name in view.testbeds if view.store.runs(project, testbed=name, mainline=True, last=1)]
    chosen = [testbed] if testbed else measured
    laters = [view.findings.trend(project, name) for name in chosen]
    checks = [view.findings.health(project, name) for name in chosen]
    view.settle([*laters, *checks])
    trends = [trend for later in laters if (trend := later.value)]
    health = [lane for later in checks for lane in later.value or ()]
    every = [listed for trend in trends for listed in _listed(trend, health)]
    every.sort(key=lambda listed: natural(listed.track.series.name))
    table = Table("benchmarks", every, _COLUMNS, page_size=100).searched(q, lambda listed: listed.track.series.name)
    table = view.arranged(table)
    return view.render(
        "benchmarks.html",
        table,
        # Scripts download this one, and count on its holding one testbed.
        Table("tracks", [listed for listed in table.items if listed.track.testbed == chosen[0]], _COLUMNS),
        ready=len(trends) == len(laters),
        total=len(every),
        found=len({listed.track.series.name for listed in table.items}),
        timed=all_timed(listed.track.series.unit for listed in table.items),
        links={name: view.benchmarks(testbed=name) for name in chosen},
        health=health,
        testbed=testbed,
        measured=measured,
    )


def _listed(trend: Trend, health: Sequence[LaneHealth]) -> Iterator[Listed]:
    lanes = {(lane.testbed, lane.setting): lane for lane in health}
    sudden = {(*key, row.name, row.unit): row for key, lane in lanes.items() for row in lane.sudden}
    groups = {id(shift): group for group in trend.groups for shift in group.shifts}
    for track in trend.tracks:
        lane, key = lanes.get((track.testbed, track.setting)), (track.series.name, track.metric.shown_unit)
        row = sudden.get((track.testbed, track.setting, *key))
        yield Listed(
            track,
            groups.get(id(track.shift)),
            lane.status_of(*key) or ABSENT if lane else None,
            row.change if row and row.verdict is Verdict.SLOWER else None,
        )
