"""Runs."""

import re
from contextlib import suppress
from functools import partial

from fastapi import APIRouter, Response

from bench_core.analysis.baselines import NoBaselineError
from bench_core.store import NotFoundError, RunSummary
from bench_dashboard.facts import facts_table, unrecorded
from bench_dashboard.pages.parts import LIST_LENGTH, IdPath, IdQuery, histories, judged, results_table, way_back
from bench_dashboard.table import Table, fields
from bench_dashboard.view import View, ViewDep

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
    picks = _picks(view) or _usual_picks(runs, first_page=before is None)
    return view.render(
        "runs.html",
        Table("runs", runs, _COLUMNS),
        older=runs[-1].id if more else None,
        picks={side: f"run:{run.id}" for side, run in picks.items()},
        elsewhere=list({run.id: run for run in picks.values() if run not in runs}.values()),
    )


def picked_id(text: str) -> int | None:
    """The number in `run:12`."""
    found = re.fullmatch(r"run[: ]*([0-9]{1,10})", text, re.IGNORECASE)
    return int(found[1]) if found else None


def run_of(view: View, run_id: int) -> RunSummary:
    """To this project's readers, another project's run is not there."""
    run = view.store.run_summary(run_id)
    if run.project != view.project:
        raise NotFoundError(f"the store has no run {run.id}")
    return run


def _picks(view: View) -> dict[str, RunSummary]:
    """The runs that were picked on another page."""
    picks = {}
    for side in ("base", "head"):
        if number := picked_id(view.asked(side)):
            with suppress(NotFoundError):
                picks[side] = run_of(view, number)
    return picks


def _usual_picks(runs: list[RunSummary], *, first_page: bool) -> dict[str, RunSummary]:
    """The newest run, and the one before it on its testbed."""
    own = [run for run in runs if run.testbed == runs[0].testbed] if first_page else []
    return dict(zip(("head", "base"), own, strict=False))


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
    base = comparison.base if comparison else None
    tables = block.tables if block else (results_table(view, view.store.run(run_id).results), facts_table(base, run))
    return view.render(
        "run.html",
        *tables,
        run=run,
        deleted=view.store.is_deleted("run", run_id),
        link=histories(view, run.testbed, run=run_id),
        pull=way_back(view, run.pr, "run", run_id),
        judged=block,
        no_baseline=no_baseline,
        other=_neighbour(view, run) if no_baseline else None,
        unrecorded=unrecorded(base, run),
    )


def _neighbour(view: View, run: RunSummary) -> RunSummary | None:
    """For a run without a baseline: the one before it on its testbed, or else the newest other one."""
    read = partial(view.store.runs, run.project, testbed=run.testbed)
    others = read(before=run.id, last=1) or [each for each in read(last=2) if each.id != run.id]
    return others[-1] if others else None
