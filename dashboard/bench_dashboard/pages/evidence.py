"""The evidence behind one row of a stored comparison."""

from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import JSONResponse, RedirectResponse

from bench_core.analysis.flames import boxes
from bench_core.analysis.headlines import gist
from bench_core.analysis.pulls import read_pushes
from bench_core.analysis.repeats import repeat_commands
from bench_core.analysis.trials import as_reported
from bench_core.records import OPS, Comparison, Row
from bench_core.report.speedscope import speedscope
from bench_core.store import ComparisonSummary
from bench_dashboard.pages.parts import IdPath, histories, source_of, way_back
from bench_dashboard.pairs_chart import Pair, pairs_chart, pairs_of
from bench_dashboard.table import Table, fields
from bench_dashboard.view import View, ViewDep

router = APIRouter()

_METRIC_COLUMNS = fields("unit", "base", "head", "change", "low", "high", "verdict", of=lambda each: each[1])


@router.get("/comparisons/{comparison_id}/row")
def row_page(view: ViewDep, comparison_id: IdPath, name: str = "", unit: str = OPS) -> Response:
    comparison, row = _row(view, comparison_id, name, unit)
    pairs = pairs_of(row)
    return view.render(
        "row.html",
        Table("pairs", pairs, fields(*Pair._fields)),
        Table("metrics", list(row.metrics.items()), {"metric": lambda each: each[0], **_METRIC_COLUMNS}),
        id=comparison_id,
        comparison=comparison,
        row=row,
        lead=gist(row),
        history=histories(view, comparison.testbed, comparison=comparison_id, back=view.asked("back"))(name, unit),
        back=way_back(view, comparison.pr, "comparison", comparison_id),
        source=source_of(view, comparison),
        command=repeat_commands(comparison, [row]).get(row.name),
        boxes=boxes(row.profile) if row.profile else [],
        chart=pairs_chart(pairs, row.verdict) if pairs else None,
    )


@router.get("/comparisons/{comparison_id}/profile")
def profile_file(view: ViewDep, comparison_id: IdPath, name: str = "", unit: str = OPS) -> Response:
    _, row = _row(view, comparison_id, name, unit)
    if row.profile is None:
        raise HTTPException(404, f"comparison {comparison_id} has no profile of {name!r}")
    disposition = {"Content-Disposition": 'attachment; filename="profile.speedscope.json"'}
    return JSONResponse(speedscope(row.name, row.profile), headers=disposition)


@router.get("/pulls/{number}/row")
def pull_row(
    view: ViewDep, number: IdPath, name: str = "", unit: str = "", testbed: str = "", commit: str = ""
) -> Response:
    """Where a comment links to, since it is written before its comparison has an id."""
    for push in read_pushes(view.store, view.require_project(), pr=number, commit=commit or None):
        if isinstance(push.stored, ComparisonSummary) and testbed in ("", push.stored.testbed):
            return RedirectResponse(view.root(f"/comparisons/{push.stored.id}/row", name=name, unit=unit), 303)
    of_commit = f" at {commit[:12]}" if commit else ""
    raise HTTPException(404, f"no comparison of pull request {number}{of_commit} is stored yet")


def _row(view: View, comparison_id: int, name: str, unit: str) -> tuple[Comparison, Row]:
    comparison = view.findings.comparison(comparison_id)
    view.enter(comparison.project)
    for row in as_reported(comparison).rows:
        if (row.name, row.unit) == (name, unit):
            return comparison, row
    raise HTTPException(404, f"comparison {comparison_id} has no benchmark {name!r}")
