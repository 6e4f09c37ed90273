"""The list of benchmarks, and one benchmark's history."""

from collections.abc import Callable
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Response

from bench_core import wording
from bench_core.analysis.baselines import NoBaselineError
from bench_core.analysis.rows import plain_row
from bench_core.analysis.series import read_lines
from bench_core.analysis.trends import WINDOW, Track
from bench_core.analysis.trials import as_reported
from bench_core.records import OPS, Row, Verdict
from bench_core.report.csv import Cell
from bench_core.store import metric_of
from bench_dashboard.history_chart import Visitor, history_chart, line_styles
from bench_dashboard.names import natural
from bench_dashboard.pages.parts import IdQuery
from bench_dashboard.table import Table, fields
from bench_dashboard.view import View, ViewDep

router = APIRouter()

TRACK_COLUMNS: dict[str, Callable[[Track], Cell]] = {
    "name": lambda track: track.series.name,
    "testbed": lambda track: track.testbed,
    "setting": lambda track: track.setting,
    "unit": lambda track: track.metric.shown_unit,
    "latest": lambda track: track.metric.shown(float(track.recent[-1])),
    "noise": lambda track: track.noise,
    "shift": lambda track: track.shift.change if track.shift else None,
    "shift_time": lambda track: track.shift_time,
}
_POINT_COLUMNS = {
    **fields("testbed", "commit", "dirty", "commit_time", "time", "message", of=lambda point: point.run),
    "run": lambda point: point.run.id,
}
_RESULT_COLUMNS = fields("status", "unit", "median", "mean", "min", "max", "stddev", "rounds", of=lambda p: p.result)
_SHIFT_COLUMNS = {
    "since": lambda group: group.previous.commit,
    **fields("commit", "testbed", "commit_time", "message", of=lambda group: group.run),
    **fields("before", "after", "change", "verdict", of=lambda group: group.shifts[0]),
    **fields("setting"),
    "differences": lambda group: ", ".join(group.differences),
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
    tracks = sorted(trend.tracks if trend else [], key=lambda track: natural(track.series.name))
    table = Table("tracks", tracks, TRACK_COLUMNS, page_size=100)
    table = view.arranged(table.searched(q, lambda track: track.series.name))
    return view.render("benchmarks.html", table, trend=trend, testbed=testbed, measured=measured)


@router.get("/benchmark")
def benchmark(
    view: ViewDep,
    name: str,
    testbed: Annotated[list[str] | None, Query()] = None,
    unit: str = "",
    metric: str = "",
    last: Annotated[int, Query(ge=1, le=_WINDOWS[-1])] = WINDOW,
    run: IdQuery = None,
    comparison: IdQuery = None,
) -> Response:
    project = view.require_project()
    known = view.store.find_series(project, name)
    units = [metric_of(series).shown_unit for series in known]
    unit = unit or (OPS if OPS in units or not units else units[0])
    series = known[units.index(unit)] if unit in units else None
    label, row, back = _visit(view, name, unit, run, comparison) or ("", None, None)
    if series is None and row is None:
        measured = f" in {unit!r}. It is measured in {', '.join(units)}" if units else ""
        raise HTTPException(404, f"this project has no benchmark {name!r}{measured}")

    # If a metric's unit was changed, its page is about the newest.
    others = {each.metric or "": each for each in view.store.find_series(project, name, metrics=True)}
    metrics = sorted({*others, *(row.metrics if row else ())})
    own_unit = unit
    if metric:
        if metric not in metrics:
            raise HTTPException(404, f"{name!r} has no metric {metric!r}. It has {', '.join(metrics) or 'no others'}")
        series, visiting = others.get(metric), row.metrics.get(metric) if row else None
        unit = series.unit if series else visiting.unit if visiting else ""
        row = row if visiting and visiting.unit == unit else None
    visitor = Visitor.of(label, row, metric or None) if row else None

    chosen = [label for label in view.testbeds if label in (testbed or view.testbeds[:_FIRST_TESTBEDS])]
    policy = view.site.options.policy
    lines = (
        [ln for label in chosen for ln in read_lines(view.store, project, series, label, policy, last)]
        if series
        else []
    )
    styles = line_styles(lines, view.testbeds)
    drawn = [point.run for line in lines for point in line.points]
    shifts = [group for line in lines for group in line.shifts]
    positions = view.store.positions([one.id for one in (*drawn, *(group.run for group in shifts))])
    points = sorted((p for line in lines for p in line.points), key=lambda p: (positions[p.run.id], p.run.time))
    shifts.sort(key=lambda group: -positions[group.run.id])
    line_of = {point.run.id: line for line in lines for point in line.points}
    columns = {
        **_POINT_COLUMNS,
        "value": lambda point: line_of[point.run.id].shown(point),
        **_RESULT_COLUMNS,
        **fields("setting", of=lambda point: line_of[point.run.id]),
    }
    chart = history_chart(
        lines, styles, positions, unit, visitor, lambda one: view.root(f"/runs/{one.id}"), metric or None
    )
    return view.render(
        "benchmark.html",
        view.arranged(Table("points", points[::-1], columns, page_size=25)),
        Table("jumps", shifts, _SHIFT_COLUMNS),
        name=name,
        unit=unit,
        metric=metric or None,
        metrics=[("", "Time" if own_unit == OPS else own_unit), *((each, each) for each in metrics)],
        timed=unit == OPS and not metric,
        higher_is_better=(unit == OPS and not metric) or (series.higher_is_better if series else None),
        lines=lines,
        line_of=line_of,
        chart=chart if chart["data"] else None,
        visitor=visitor,
        back=back,
        chosen=chosen,
        last=last,
        windows=sorted({*_WINDOWS, last}),
        styles=styles,
    )


def _visit(
    view: View, name: str, unit: str, run_id: int | None, comparison_id: int | None
) -> tuple[str, Row, str] | None:
    """The run or comparison that the reader came from: its label, its row, and the way back there."""
    if comparison_id:
        comparison = view.findings.comparison(comparison_id)
        project, pr, rows = comparison.project, comparison.pr, as_reported(comparison).rows
        commit, kind, number = comparison.head.commit, "comparison", comparison_id
    elif run_id:
        run = view.store.run_summary(run_id)
        if run.mainline:
            return None
        project, pr, commit, kind, number = run.project, run.pr, run.commit, "run", run_id
        try:
            rows = view.findings.against_base(run).rows
        except NoBaselineError:
            results = view.store.run(run_id).results
            rows = tuple(plain_row(None, result, Verdict.ADDED) for result in results if result.name == name)
    else:
        return None
    row = next((row for row in rows if (row.name, row.unit) == (name, unit)), None)
    if project != view.project or row is None:
        return None
    if pr:
        return f"#{pr}", row, view.url(f"/pulls/{pr}", push=f"{kind}:{number}")
    return wording.short_commit(commit) if commit else "head", row, view.root(f"/{kind}s/{number}")
