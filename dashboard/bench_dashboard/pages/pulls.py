"""Pull requests."""

from functools import partial
from typing import NamedTuple

from fastapi import APIRouter, HTTPException, Response

from bench_core.analysis.baselines import NoBaselineError
from bench_core.analysis.pulls import (
    Stored,
    as_of_now,
    beside,
    commit_of,
    kind_of,
    latest_for,
    measured_since,
    read_pushes,
    standing,
)
from bench_core.records import Comparison
from bench_core.store import RunSummary
from bench_dashboard.facts import facts_table, unrecorded
from bench_dashboard.findings import key_of
from bench_dashboard.pages.parts import IdPath, IdQuery, judged, pushes_table, results_table
from bench_dashboard.view import View, ViewDep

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
    latest_pushes = standing(every)
    named = {key_of(stored): (one, stored) for one in every for stored in (one.stored, *one.others)}
    testbed = named[push][1].testbed if push in named else testbed or latest_pushes[0].stored.testbed
    pushes = view.findings.counted([one.stored for one in every if one.stored.testbed == testbed][:_MAX_PUSHES])
    if not pushes or (push and push not in named):
        what = f"measurement {push!r}" if pushes else f"measurement on {testbed!r}"
        raise HTTPException(404, f"pull request {number} has no {what}")
    its_push, stored = named[push or pushes[0].key]
    shown, counting, newest = view.findings.counted([stored, its_push.stored, every[0].stored])
    tabs = view.findings.counted([one.stored for one in beside(every, its_push)])

    record = stored if isinstance(stored, RunSummary) else view.findings.comparison(stored.id)
    head = record.head if isinstance(record, Comparison) else record
    now = _now(view, stored, record, wanted=against == "head")
    at_head = now.comparison is not None
    no_baseline = block = None
    try:
        comparison = now.comparison or view.findings.against_base(stored)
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
        latest=now.latest,
        no_latest=now.obstacle,
        no_baseline=no_baseline,
        standing={key_of(one.stored) for one in latest_pushes},
        unrecorded=block.unrecorded if block else unrecorded(None, head),
    )


class _Now(NamedTuple):
    """The default branch's newest run and, if it was asked for, the comparison with it. Or else what is in the way."""

    latest: RunSummary | None = None
    comparison: Comparison | None = None
    obstacle: str | None = None


def _now(view: View, stored: Stored, record: RunSummary | Comparison, *, wanted: bool) -> _Now:
    try:
        latest = latest_for(view.store, record)
        return _Now(latest, as_of_now(stored, view.findings.against_head(stored, latest)) if wanted else None)
    except NoBaselineError as error:
        return _Now(obstacle=str(error))
