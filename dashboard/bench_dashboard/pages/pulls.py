"""Pull requests."""

from functools import partial

from fastapi import APIRouter, HTTPException, Response

from bench_core.analysis.baselines import NoBaselineError
from bench_core.analysis.pulls import commit_of, kind_of, measured_since, read_pushes, standing
from bench_core.store import RunSummary
from bench_dashboard.facts import facts_table
from bench_dashboard.findings import key_of
from bench_dashboard.pages.parts import IdPath, IdQuery, judged, pushes_table, results_table
from bench_dashboard.view import ViewDep

router = APIRouter()

_LIST_LENGTH = 20
_MAX_PUSHES = 100


@router.get("/pulls")
def pull_list(view: ViewDep, before: IdQuery = None) -> Response:
    project = view.require_project()
    numbers, more = view.listed(partial(view.store.pulls, project), before, _LIST_LENGTH)
    pushes = view.findings.standings(project, numbers)
    view.settle(push.counts for push in pushes)
    return view.render("pulls.html", pushes_table("pulls", pushes), older=numbers[-1] if more else None)


@router.get("/pulls/{number}")
def pull(view: ViewDep, number: IdPath, testbed: str = "", push: str = "", against: str = "") -> Response:
    every = read_pushes(view.store, view.require_project(), pr=number)
    if not every:
        raise HTTPException(404, f"nothing is stored for pull request {number} yet")
    tabs = view.findings.counted([one.stored for one in standing(every)])
    named = {key_of(stored): (one, stored) for one in every for stored in (one.stored, *one.others)}
    testbed = named[push][1].testbed if push in named else testbed or tabs[0].stored.testbed
    pushes = view.findings.counted([one.stored for one in every if one.stored.testbed == testbed][:_MAX_PUSHES])
    if not pushes or (push and push not in named):
        what = f"measurement {push!r}" if pushes else f"measurement on {testbed!r}"
        raise HTTPException(404, f"pull request {number} has no {what}")
    its_push, stored = named[push or pushes[0].key]
    shown, counting, newest = view.findings.counted([stored, its_push.stored, every[0].stored])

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
        block = judged(view, comparison, as_stored=not at_head, **{kind_of(stored): stored.id})
        tables = block.tables
    except NoBaselineError as error:
        no_baseline = str(error)
        results = view.store.run(stored.id).results if kind_of(stored) == "run" else ()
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
        newest=newest,
        counting=counting,
        remeasured=commit_of(earlier) if (earlier := measured_since(every, its_push)) else None,
        tabs=tabs,
        shown=shown,
        judged=block,
        at_head=at_head,
        latest=latest,
        no_latest=no_latest,
        no_baseline=no_baseline,
    )
