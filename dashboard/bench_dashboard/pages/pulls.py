"""Pull requests."""

from functools import partial

from fastapi import APIRouter, HTTPException, Response

from bench_core.analysis.baselines import NoBaselineError
from bench_core.store import RunSummary
from bench_dashboard.facts import facts_table
from bench_dashboard.findings import latest_per_testbed
from bench_dashboard.pages.parts import IdPath, IdQuery, judged, pushes_table, results_table
from bench_dashboard.view import ViewDep

router = APIRouter()

_LIST_LENGTH = 20


@router.get("/pulls")
def pull_list(view: ViewDep, before: IdQuery = None) -> Response:
    project = view.require_project()
    numbers, more = view.listed(partial(view.store.pulls, project), before, _LIST_LENGTH)
    pushes = view.findings.latest_pushes(project, numbers)
    view.settle(push.counts for push in pushes)
    return view.render("pulls.html", pushes_table("pulls", pushes), older=numbers[-1] if more else None)


@router.get("/pulls/{number}")
def pull(view: ViewDep, number: IdPath, testbed: str = "", push: str = "", against: str = "") -> Response:
    every = view.findings.pushes(view.require_project(), number)
    tabs = latest_per_testbed(every)
    if not tabs:
        raise HTTPException(404, f"nothing is stored for pull request {number} yet")
    named = next((one for one in every if one.key == push), None)
    testbed = named.stored.testbed if named else testbed or tabs[0].stored.testbed
    pushes = [one for one in every if one.stored.testbed == testbed]
    if not pushes or (push and not named):
        what = f"measurement {push!r}" if pushes else f"measurement on {testbed!r}"
        raise HTTPException(404, f"pull request {number} has no {what}")
    shown = named or pushes[0]
    stored = shown.stored

    head = stored if isinstance(stored, RunSummary) else view.findings.comparison(stored.id).head
    latest = no_latest = no_baseline = block = None
    try:
        latest = view.findings.latest_run(stored, head)
    except NoBaselineError as error:
        no_latest = str(error)
    at_head = against == "head" and latest is not None
    try:
        comparison = (
            view.findings.against_head(stored, latest) if at_head and latest else view.findings.against_base(stored)
        )
        block = judged(view, comparison, **{shown.kind: stored.id})
        tables = block.tables
    except NoBaselineError as error:
        no_baseline = str(error)
        results = view.store.run(stored.id).results if shown.kind == "run" else ()
        tables = (results_table(view, results), facts_table(None, head))
    if not at_head:
        shown.counts.now()
    if view.asked("csv") in ("", "pushes"):
        view.settle(one.counts for one in (*tabs, *pushes))
    return view.render(
        "pull.html",
        *tables,
        pushes_table("pushes", pushes),
        number=number,
        newest=every[0],
        tabs=tabs,
        shown=shown,
        judged=block,
        at_head=at_head,
        latest=latest,
        no_latest=no_latest,
        no_baseline=no_baseline,
    )
