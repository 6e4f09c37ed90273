"""The front page."""

import shlex
from pathlib import Path

from fastapi import APIRouter, Response

from bench_core.analysis.health import needs
from bench_core.analysis.trends import WINDOW, noisiest
from bench_core.project.policy import matches
from bench_core.report.needs import needed
from bench_dashboard.findings import OVERVIEW_PULLS
from bench_dashboard.pages.benchmark_list import TRACK_COLUMNS
from bench_dashboard.pages.parts import comparisons_table, pushes_table
from bench_dashboard.pages.shifts import groups_of, shifts_table
from bench_dashboard.table import Table
from bench_dashboard.view import View, ViewDep

router = APIRouter()


@router.get("/")
def overview(view: ViewDep) -> Response:
    if not view.projects:
        return view.render("welcome.html", db=_store_option(view))
    if not view.project:
        latest = {name: view.store.runs(name, last=1) + view.store.comparisons(name, last=1) for name in view.projects}
        times = {name: max((stored.time for stored in own), default=None) for name, own in latest.items()}
        return view.render("projects.html", latest=times)
    project = view.require_project()
    numbers = view.store.pulls(project, last=OVERVIEW_PULLS)[::-1]
    pushes = view.findings.standings(project, numbers)
    laters = [view.findings.trend(project, testbed) for testbed in view.testbeds]
    checks = [view.findings.health(project, testbed) for testbed in view.testbeds]
    comparisons = [one for one in view.store.comparisons(project, last=50)[::-1] if one.pr is None][:5]
    view.settle([*laters, *checks, *(push.counts for push in pushes)])

    trends = [trend for later in laters if (trend := later.value)]
    known = [later.value for later in checks]
    counts = [(push.stored, found) for push in pushes if (found := push.counts.value) is not None]
    health = [lane for lanes in known for lane in lanes or ()]
    need = needs(health, counts) if None not in known and len(counts) == len(pushes) else None
    groups = groups_of(trends)[:5]
    mute = view.findings.policy(project).mute
    tracks = noisiest(trends, 8)
    return view.render(
        "overview.html",
        pushes_table("pulls", pushes),
        comparisons_table(comparisons),
        shifts_table(groups),
        Table("noisiest", tracks, TRACK_COLUMNS),
        needs=need,
        answer=needed(need) if need else None,
        health=health,
        window=WINDOW,
        groups=groups,
        muted={track.series.name for track in tracks if matches(track.series.name, mute)},
        ready=len(trends) == len(laters),
        history=max((trend.runs for trend in trends), default=0),
    )


def _store_option(view: View) -> str:
    """What makes a command fill this store. Where a database server or a store in use is, is not for every reader."""
    database = view.store.database
    if view.static:
        return ""
    if not database.is_sqlite or view.store.projects():
        return " --db URL"
    return f" --db {shlex.quote(str(Path(database.place).resolve()))}"
