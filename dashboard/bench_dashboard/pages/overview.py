"""The front page, and the list of shifts."""

from collections.abc import Sequence

from fastapi import APIRouter, Response

from bench_core.analysis.shifts import ShiftGroup, newest_first
from bench_core.analysis.trends import WINDOW, Trend, noisiest
from bench_core.project.policy import matches
from bench_dashboard.findings import OVERVIEW_PULLS
from bench_dashboard.pages.benchmarks import TRACK_COLUMNS
from bench_dashboard.pages.parts import comparisons_table, pushes_table
from bench_dashboard.table import Table, fields
from bench_dashboard.view import ViewDep

router = APIRouter()

_SHIFT_COLUMNS = {
    **fields("testbed", "setting", of=lambda pair: pair[0]),
    **fields("commit", "commit_time", "message", of=lambda pair: pair[0].run),
    **fields("since", "name", "unit", "before", "after", "change", "verdict", of=lambda pair: pair[1]),
    "differences": lambda pair: ", ".join(pair[0].differences),
    **fields("metric", of=lambda pair: pair[1]),
}


def _groups(trends: Sequence[Trend]) -> list[ShiftGroup]:
    return newest_first(group for trend in trends for group in trend.groups)


def _shifts_table(groups: Sequence[ShiftGroup]) -> Table[object]:
    return Table("shifts", [(group, shift) for group in groups for shift in group.shifts], _SHIFT_COLUMNS)


@router.get("/")
def overview(view: ViewDep) -> Response:
    if not view.projects:
        return view.render("welcome.html")
    if not view.project:
        latest = {name: view.store.runs(name, last=1) + view.store.comparisons(name, last=1) for name in view.projects}
        return view.render("projects.html", latest={name: max(s.time for s in latest[name]) for name in latest})
    project = view.require_project()
    numbers = view.store.pulls(project, last=OVERVIEW_PULLS)[::-1]
    pushes = view.findings.standings(project, numbers)
    laters = [view.findings.trend(project, testbed) for testbed in view.testbeds]
    comparisons = [one for one in view.store.comparisons(project, last=50)[::-1] if one.pr is None][:5]
    latest_run = view.store.runs(project, mainline=True, last=1)
    view.settle([*laters, *(push.counts for push in pushes)])

    trends = [trend for later in laters if (trend := later.value)]
    groups = _groups(trends)
    mute = view.site.options.policy.mute
    tracks = noisiest(trends, 8)
    return view.render(
        "overview.html",
        pushes_table("pulls", pushes),
        comparisons_table(comparisons),
        _shifts_table(groups[:5]),
        Table("noisiest", tracks, TRACK_COLUMNS),
        groups=groups[:5],
        muted={track.series.name for track in tracks if matches(track.series.name, mute)},
        ready=len(trends) == len(laters),
        history=max((trend.runs for trend in trends), default=0),
        latest_run=latest_run[0] if latest_run else None,
    )


@router.get("/shifts")
def shifts(view: ViewDep, testbed: str = "", verdict: str = "", q: str = "") -> Response:
    project = view.require_project()
    laters = [view.findings.trend(project, name) for name in view.testbeds if testbed in ("", name)]
    view.settle(laters)
    trends = [trend for later in laters if (trend := later.value)]
    groups = []
    for group in _groups(trends):
        own = Table("own", group.shifts, {}).searched(q, lambda shift: f"{shift.name} {shift.metric or ''}").items
        if kept := tuple(shift for shift in own if verdict in ("", shift.verdict)):
            groups.append(group.model_copy(update={"shifts": kept}))
    return view.render(
        "shifts.html",
        _shifts_table(groups),
        groups=view.arranged(Table("groups", groups, {}, page_size=15)),
        ready=len(trends) == len(laters),
        history=max((trend.runs for trend in trends), default=0),
        window=WINDOW,
        has_metrics=any(shift.metric for trend in trends for group in trend.groups for shift in group.shifts),
    )
