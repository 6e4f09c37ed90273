"""Stored comparisons, and comparing any two runs or commits."""

import re
from functools import partial

from fastapi import APIRouter, Response

from bench_core.analysis.conditions import obstacles
from bench_core.store import NotFoundError, RunSummary
from bench_dashboard.pages.parts import LIST_LENGTH, IdPath, IdQuery, comparisons_table, judged
from bench_dashboard.view import View, ViewDep

router = APIRouter()


@router.get("/comparisons")
def comparison_list(view: ViewDep, testbed: str = "", before: IdQuery = None) -> Response:
    read = partial(view.store.comparisons, view.require_project(), testbed=testbed or None)
    found, more = view.listed(read, before, LIST_LENGTH)
    return view.render("comparisons.html", comparisons_table(found), older=found[-1].id if more else None)


@router.get("/comparisons/{comparison_id}")
def comparison_page(view: ViewDep, comparison_id: IdPath) -> Response:
    comparison = view.findings.comparison(comparison_id)
    view.enter(comparison.project)
    block = judged(view, comparison, comparison=comparison_id)
    return view.render("comparison.html", *block.tables, judged=block, id=comparison_id)


@router.get("/compare")
def compare(view: ViewDep, base: str = "", head: str = "", testbed: str = "") -> Response:
    project = view.require_project()
    recent = view.store.runs(project, testbed=testbed or None, last=LIST_LENGTH)
    commits = {run.commit: run.message for run in reversed(recent) if run.commit}
    block = problem = pair = None
    if base.strip() and head.strip():
        try:
            pair = _pair(_runs(view, base.strip(), testbed), _runs(view, head.strip(), testbed))
            block = judged(view, view.findings.between(*pair), run=pair[1].id)
        except NotFoundError as error:
            problem = str(error)
    tables = block.tables if block else ()
    status = 404 if problem else 200
    return view.render(
        "compare.html", *tables, status=status, judged=block, pair=pair, problem=problem, commits=commits
    )


def _runs(view: View, text: str, testbed: str) -> list[RunSummary]:
    """The runs that `run:ID` or a commit can mean, the best choice first."""
    if by_id := re.fullmatch(r"run[: ]*([0-9]{1,10})", text, re.IGNORECASE):
        run = view.store.run_summary(int(by_id[1]))
        if run.project != view.project:
            raise NotFoundError(f"the store has no run {run.id}")
        return [run]
    found = view.store.runs(view.project, testbed=testbed or None, commits=[text], last=LIST_LENGTH)
    if not found:
        where = f" on {testbed}" if testbed else ""
        raise NotFoundError(f"no run of the commit {text!r} is stored{where}. Give at least 4 digits of its id")
    if len({run.commit for run in found}) > 1:
        raise NotFoundError(f"several commits begin with {text!r}. Give more digits")
    return sorted(found, key=lambda run: (run.dirty, run.testbed, -run.time.timestamp()))


def _pair(bases: list[RunSummary], heads: list[RunSummary]) -> tuple[RunSummary, RunSummary]:
    """Two runs on the same testbed and in like settings, if there are such."""
    pairs = [(base, head) for head in heads for base in bases]
    return min(pairs, key=lambda pair: (pair[0].testbed != pair[1].testbed, bool(obstacles(*pair))))
