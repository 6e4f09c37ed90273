"""Stored comparisons, and comparing any two runs or commits."""

import re
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from fastapi import APIRouter, Response

from bench_core.analysis.choices import pairs, runs_named
from bench_core.analysis.conditions import distinction
from bench_core.analysis.headlines import NEWS, most_urgent, outcome
from bench_core.store import NotFoundError, RunSummary
from bench_dashboard import names
from bench_dashboard.findings import Counts
from bench_dashboard.pages.parts import LIST_LENGTH, IdPath, IdQuery, comparisons_table, judged, way_back
from bench_dashboard.pages.runs import picked_id, run_of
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
    pull = way_back(view, comparison.pr, "comparison", comparison_id)
    return view.render("comparison.html", *block.tables, judged=block, id=comparison_id, pull=pull)


class Tab(NamedTuple):
    """The two runs that are compared on one testbed, or in one of its lanes."""

    label: str
    base: RunSummary
    head: RunSummary
    counts: Counts


@router.get("/compare")
def compare(view: ViewDep, base: str = "", head: str = "", testbed: str = "", pair: IdQuery = None) -> Response:
    project = view.require_project()
    recent = view.store.runs(project, testbed=testbed or None, last=LIST_LENGTH)
    commits = {run.commit: run.message for run in reversed(recent) if run.commit}
    base, head = _sides(base.strip(), head.strip())
    tabs: list[Tab] = []
    block = problem = shown = None
    if base and head:
        try:
            tabs = _tabs(view, pairs(_runs(view, base, testbed), _runs(view, head, testbed)))
        except NotFoundError as error:
            problem = str(error)
    if tabs:
        shown = min(tabs, key=lambda tab: (tab.head.id != pair, (*NEWS, None).index(most_urgent(tab.counts))))
        block = judged(view, view.findings.between(shown.base, shown.head), run=shown.head.id)
    return view.render(
        "compare.html",
        *(block.tables if block else ()),
        status=404 if problem else 200,
        sides={"base": base, "head": head},
        picks={side: text for side, text in (("base", base), ("head", head)) if picked_id(text)},
        tabs=tabs,
        shown=shown,
        judged=block,
        problem=problem,
        commits=commits,
    )


def _sides(base: str, head: str) -> tuple[str, str]:
    """A range such as `A..B`, in either box, names both sides."""
    found = (re.fullmatch(r"(.+?)\.{2,3}(.+)", text) for text in (base, head))
    return next(((ends[1].strip(), ends[2].strip()) for ends in found if ends), (base, head))


def _runs(view: View, text: str, testbed: str) -> list[RunSummary]:
    number = picked_id(text)
    return [run_of(view, number)] if number else runs_named(view.store, view.project, text, testbed or None)


def _tabs(view: View, found: Sequence[tuple[RunSummary, RunSummary]]) -> list[Tab]:
    tabs = []
    for base, head in found:
        setting = distinction(head, [other for _, other in found if other.testbed == head.testbed])
        tabs.append(Tab(names.lane(head.testbed, setting), base, head, outcome(view.findings.between(base, head))))
    return tabs
