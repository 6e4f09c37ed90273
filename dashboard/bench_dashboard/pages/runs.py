"""Runs."""

from functools import partial

from fastapi import APIRouter, Response

from bench_core.analysis.baselines import NoBaselineError
from bench_dashboard.facts import facts_table
from bench_dashboard.pages.parts import LIST_LENGTH, IdPath, IdQuery, judged, results_table
from bench_dashboard.table import Table, fields
from bench_dashboard.view import ViewDep

router = APIRouter()

_COLUMNS = {
    **fields("id", "time", "testbed", "commit", "dirty", "commit_time", "branch", "pr", "message"),
    **fields("source", "benchmarks"),
    **fields("cpu", "gpu", "python", of=lambda run: run.environment),
}


@router.get("/runs")
def run_list(view: ViewDep, testbed: str = "", branch: str = "", before: IdQuery = None) -> Response:
    mainline = {"default": True, "other": False}.get(branch)
    read = partial(view.store.runs, view.require_project(), testbed=testbed or None, mainline=mainline)
    runs, more = view.listed(read, before, LIST_LENGTH)
    return view.render("runs.html", Table("runs", runs, _COLUMNS), older=runs[-1].id if more else None)


@router.get("/runs/{run_id}")
def run_page(view: ViewDep, run_id: IdPath, show: str = "") -> Response:
    run = view.store.run_summary(run_id)
    view.enter(run.project)
    comparison = no_baseline = None
    try:
        comparison = view.findings.against_base(run)
    except NoBaselineError as error:
        no_baseline = str(error)
    block = judged(view, comparison, run=run_id) if comparison and show != "results" else None
    tables = (
        block.tables
        if block
        else (
            results_table(view, view.store.run(run_id).results),
            facts_table(comparison.base if comparison else None, run),
        )
    )
    return view.render("run.html", *tables, run=run, judged=block, no_baseline=no_baseline)
