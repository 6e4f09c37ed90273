"""The list of benchmarks, and one benchmark's history."""

from collections.abc import Callable
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Response

from bench_core import wording
from bench_core.analysis.baselines import NoBaselineError
from bench_core.analysis.rows import plain_row, shown_unit, shown_value
from bench_core.records import OPS, Verdict
from bench_core.report.csv import Cell
from bench_dashboard.history import lines_of, shown
from bench_dashboard.history_chart import Visitor, history_chart
from bench_dashboard.pages.parts import IdQuery
from bench_dashboard.table import Table, fields
from bench_dashboard.trend import WINDOW, Track
from bench_dashboard.view import View, ViewDep

router = APIRouter()

TRACK_COLUMNS: dict[str, Callable[[Track], Cell]] = {
    "name": lambda track: track.series.name,
    "testbed": lambda track: track.testbed,
    "setting": lambda track: track.setting,
    "unit": lambda track: shown_unit(track.series.unit),
    "latest": lambda track: shown_value(float(track.recent[-1]), track.series.unit),
    "noise": lambda track: track.noise,
    "shift": lambda track: track.shift.change if track.shift else None,
    "shift_time": lambda track: track.shift_time,
}
_POINT_COLUMNS = {
    **fields("testbed", "commit", "dirty", "commit_time", "time", "message", of=lambda point: point.run),
    "run": lambda point: point.run.id,
    "value": shown,
    **fields("status", "unit", "median", "mean", "min", "max", "stddev", "rounds", of=lambda p: p.result),
}
_JUMP_COLUMNS = {
    "since": lambda jump: jump.previous.run.commit,
    **fields("commit", "testbed", "commit_time", "message", of=lambda jump: jump.point.run),
    **fields("before", "after", "change", "verdict", "setting", "differences"),
}
_FIRST_TESTBEDS = 6
_WINDOWS = (50, WINDOW, 1000, 5000)


@router.get("/benchmarks")
def benchmark_list(view: ViewDep, testbed: str = "", q: str = "") -> Response:
    project = view.require_project()
    measured = [name for name in view.testbeds if view.store.revision(project, name, mainline=True)]
    testbed = testbed or next(iter(measured), "")
    later = view.findings.trend(project, testbed)
    view.settle([later])
    trend = later.value
    table = Table("tracks", trend.tracks if trend else [], TRACK_COLUMNS, page_size=100)
    table = view.arranged(table.searched(q, lambda track: track.series.name))
    return view.render("benchmarks.html", table, trend=trend, testbed=testbed, measured=measured)


@router.get("/benchmark")
def benchmark(
    view: ViewDep,
    name: str,
    testbed: Annotated[list[str] | None, Query()] = None,
    unit: str = "",
    last: Annotated[int, Query(ge=1, le=_WINDOWS[-1])] = WINDOW,
    run: IdQuery = None,
    comparison: IdQuery = None,
) -> Response:
    project = view.require_project()
    known = view.store.find_series(project, name)
    units = [shown_unit(series.unit) for series in known]
    unit = unit or (OPS if OPS in units or not units else units[0])
    series = known[units.index(unit)] if unit in units else None
    visitor, back = _visitor(view, name, unit, run, comparison)
    if series is None and visitor is None:
        measured = f" in {unit!r}. It is measured in {', '.join(units)}" if units else ""
        raise HTTPException(404, f"this project has no benchmark {name!r}{measured}")

    chosen = [label for label in view.testbeds if label in (testbed or view.testbeds[:_FIRST_TESTBEDS])]
    threshold = view.site.options.policy.threshold_for(name)
    histories = {
        label: view.store.history(project, name, series.unit, testbed=label, last=last)
        if series and label in chosen
        else []
        for label in view.testbeds
    }
    lines = lines_of(histories, threshold)
    positions = view.store.positions([point.run.id for line in lines for point in line.points])
    points = sorted((p for line in lines for p in line.points), key=lambda p: (positions[p.run.id], p.run.time))
    jumps = sorted((j for line in lines for j in line.jumps), key=lambda j: -positions[j.point.run.id])
    line_of = {point.run.id: line for line in lines for point in line.points}
    columns = _POINT_COLUMNS | fields("setting", of=lambda point: line_of[point.run.id])
    chart = history_chart(lines, positions, unit, visitor, lambda one: view.root(f"/runs/{one.id}"))
    return view.render(
        "benchmark.html",
        view.arranged(Table("points", points[::-1], columns, page_size=25)),
        Table("jumps", jumps, _JUMP_COLUMNS),
        name=name,
        unit=unit,
        higher_is_better=unit == OPS or (series.higher_is_better if series else None),
        lines=lines,
        line_of=line_of,
        chart=chart if chart["data"] else None,
        visitor=visitor,
        back=back,
        chosen=chosen,
        last=last,
        windows=sorted({*_WINDOWS, last}),
        shown=shown,
    )


def _visitor(
    view: View, name: str, unit: str, run_id: int | None, comparison_id: int | None
) -> tuple[Visitor | None, str | None]:
    """The point of the run or comparison that the reader came from, and the way back there."""
    if comparison_id:
        comparison = view.findings.comparison(comparison_id)
        project, pr, rows = comparison.project, comparison.pr, comparison.rows
        commit, kind, number = comparison.head.commit, "comparison", comparison_id
    elif run_id:
        run = view.store.run_summary(run_id)
        if run.mainline:
            return None, None
        project, pr, commit, kind, number = run.project, run.pr, run.commit, "run", run_id
        try:
            rows = view.findings.against_base(run).rows
        except NoBaselineError:
            results = view.store.run(run_id).results
            rows = tuple(plain_row(None, result, Verdict.ADDED) for result in results if result.name == name)
    else:
        return None, None
    row = next((row for row in rows if (row.name, row.unit) == (name, unit)), None)
    if project != view.project or row is None:
        return None, None
    if pr:
        return Visitor(f"#{pr}", row), view.url(f"/pulls/{pr}", push=f"{kind}:{number}")
    return Visitor(wording.short_commit(commit) if commit else "head", row), view.root(f"/{kind}s/{number}")
