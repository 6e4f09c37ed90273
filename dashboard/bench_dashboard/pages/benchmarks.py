"""One benchmark's history."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Annotated, Literal

from fastapi import APIRouter, HTTPException, Query, Response
from fastapi.responses import RedirectResponse

from bench_core import wording
from bench_core.analysis.baselines import NoBaselineError
from bench_core.analysis.rows import plain_row
from bench_core.analysis.series import Line, read_lines
from bench_core.analysis.shifts import ShiftGroup
from bench_core.analysis.trends import WINDOW
from bench_core.analysis.trials import as_reported
from bench_core.edits import Renames
from bench_core.records import OPS, Row, Verdict
from bench_core.report.csv import Cell
from bench_core.store import Point, metric_of
from bench_dashboard.history_chart import Links, Visitor, chained, history_chart, line_styles
from bench_dashboard.names import split
from bench_dashboard.pages.parts import IdQuery, way_back
from bench_dashboard.pages.shifts import MAX_WINDOW
from bench_dashboard.table import Table, fields
from bench_dashboard.view import View, ViewDep

router = APIRouter()

_POINT_COLUMNS = {
    **fields("testbed", "commit", "dirty", "commit_time", "time", "message", of=lambda point: point.run),
    "run": lambda point: point.run.id,
}
_SHIFT_COLUMNS = {
    "since": lambda group: group.previous.commit,
    **fields("commit", "testbed", "commit_time", "message", of=lambda group: group.run),
    **fields("before", "after", "change", "verdict", of=lambda group: group.shifts[0]),
    **fields("setting"),
    "differences": lambda group: ", ".join(group.differences),
    **fields("name", "metric", "unit", "paired", "drift", "accepted", of=lambda group: group.shifts[0]),
}
_FIRST_TESTBEDS = 6
_WINDOWS = (50, WINDOW, 1000, MAX_WINDOW)


@router.get("/benchmark")
def benchmark(
    view: ViewDep,
    name: str,
    testbed: Annotated[list[str] | None, Query()] = None,
    unit: str = "",
    metric: str = "",
    last: Annotated[int, Query(ge=1, le=MAX_WINDOW)] = WINDOW,
    run: IdQuery = None,
    comparison: IdQuery = None,
) -> Response:
    project = view.require_project()
    known = view.store.find_series(project, name)
    if not known and (newest := Renames(view.store.edits(project)).latest(name)) != name:
        return RedirectResponse(view.here(name=newest, csv=view.asked("csv")), 303)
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

    # A form sends nothing for a box that is not ticked, so it says with `ticked` that none may be.
    wanted = testbed or ([] if view.asked("ticked") else view.testbeds[:_FIRST_TESTBEDS])
    chosen = [label for label in view.testbeds if label in wanted]
    policy = view.findings.policy(project)
    lines = (
        [ln for label in chosen for ln in read_lines(view.store, project, series, label, policy, last)]
        if series
        else []
    )
    styles = line_styles(lines, view.testbeds)
    drawn = [point.run for line in lines for point in line.points]
    shifts = [group for line in lines for group in line.shifts]
    ends = [one for group in shifts for one in (group.previous, group.run)]
    positions = view.store.positions([one.id for one in (*drawn, *ends)])
    points = sorted((p for line in lines for p in line.points), key=lambda p: (positions[p.run.id], p.run.time))
    shifts.sort(key=lambda group: -positions[group.run.id])
    line_of = {point.run.id: line for line in lines for point in line.points}
    chain = {run_id: level for line in lines for run_id, level in chained(line).items()}
    links = Links(lambda one: view.root(f"/runs/{one.id}"), _shift_links(view, lines, last))
    chart = history_chart(lines, styles, positions, unit, visitor, links, metric or None)
    about = " ".join([*split(name)[1:], metric])
    return view.render(
        "benchmark.html",
        view.arranged(Table("points", points[::-1], _point_columns(line_of, chain, unit), page_size=25, about=about)),
        Table("jumps", shifts, _SHIFT_COLUMNS, about=about),
        name=name,
        unit=unit,
        metric=metric or None,
        metrics=[("", "Time" if own_unit == OPS else own_unit), *((each, each) for each in metrics)],
        timed=unit == OPS and not metric,
        higher_is_better=(unit == OPS and not metric) or (series.higher_is_better if series else None),
        lines=lines,
        line_of=line_of,
        chain=chain,
        outrun={label for label in chosen if _is_outrun(view, label, lines)},
        shift_link=links.shift,
        chart=chart if chart["data"] else None,
        visitor=visitor,
        back=back,
        chosen=chosen,
        last=last,
        windows=sorted({*_WINDOWS, last}),
        styles=styles,
    )


def _point_columns(line_of: dict[int, Line], chain: dict[int, float], unit: str) -> dict[str, Callable[[Point], Cell]]:
    """`value` and `level` are in `unit`, so times are Ops/s. The statistics are in `statistics_unit`."""
    return {
        **_POINT_COLUMNS,
        "value": lambda point: line_of[point.run.id].shown(point),
        "status": lambda point: point.result.status,
        "unit": lambda _: unit,
        **fields("median", "mean", "min", "max", "stddev", "rounds", of=lambda point: point.result),
        **fields("setting", of=lambda point: line_of[point.run.id]),
        **fields("name", "metric", of=lambda point: line_of[point.run.id].series),
        "statistics_unit": lambda point: point.result.unit,
        "level": lambda point: chain.get(point.run.id),
    }


def _is_outrun(view: View, testbed: str, lines: Sequence[Line]) -> bool:
    """Whether the testbed's newest commit lacks the benchmark."""
    newest = view.store.runs(view.project, testbed=testbed, mainline=True, dirty=False, last=1)
    held = {point.run.commit or point.run.id for line in lines if line.testbed == testbed for point in line.points}
    return any((run.commit or run.id) not in held for run in newest)


def _shift_links(view: View, lines: Sequence[Line], last: int) -> Callable[[ShiftGroup], str]:
    """To the page of all that shifted there. One that the list of shifts does not hold gets a page for itself."""
    testbeds = {line.testbed for line in lines if line.shifts}
    laters = [view.findings.trend(view.project, testbed) for testbed in testbeds]
    trends = [later.now() if view.static else later.value for later in laters]
    listed = {
        (group.previous.id, group.run.id, shift.metric)
        for trend in filter(None, trends)
        for group in trend.groups
        for shift in group.shifts
        if shift.name == lines[0].series.name
    }

    def link(group: ShiftGroup) -> str:
        shift, page = group.shifts[0], partial(view.url, "/shift", since=group.previous.id, run=group.run.id)
        return page() if (group.previous.id, group.run.id, shift.metric) in listed else page(name=shift.name, last=last)

    return link


def _visit(
    view: View, name: str, unit: str, run_id: int | None, comparison_id: int | None
) -> tuple[str, Row, str] | None:
    """The run or comparison that the reader came from: its label, its row, and the way back there."""
    kind: Literal["run", "comparison"]
    if comparison_id:
        comparison = view.findings.comparison(comparison_id)
        project, pr, rows = comparison.project, comparison.pr, as_reported(comparison).rows
        commit, kind, number = comparison.head.commit, "comparison", comparison_id
    elif run_id:
        run = view.store.run_summary(run_id)
        if run.mainline and not view.store.is_deleted("run", run_id):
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
    label = f"#{pr}" if pr else wording.short_commit(commit) if commit else "head"
    return label, row, way_back(view, pr, kind, number)
