"""The list of shifts, and the page about one."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Annotated

from fastapi import APIRouter, Query, Response

from bench_core.analysis.health import still_slower
from bench_core.analysis.series import read_lines
from bench_core.analysis.shifts import Shift, ShiftGroup, newest_first
from bench_core.analysis.timeline import counted_runs
from bench_core.analysis.trends import WINDOW, Trend
from bench_core.records import Method
from bench_core.store import ComparisonSummary, RunSummary
from bench_dashboard.pages.parts import LIST_LENGTH
from bench_dashboard.pages.runs import run_of
from bench_dashboard.table import Table, fields
from bench_dashboard.view import View, ViewDep

router = APIRouter()

MAX_WINDOW = 5000
OPEN = "open"

_RunId = Annotated[int, Query(ge=1, lt=2**31)]
_COLUMNS = {
    **fields("testbed", "setting", of=lambda pair: pair[0]),
    **fields("commit", "commit_time", "message", of=lambda pair: pair[0].run),
    **fields("since", "name", "unit", "before", "after", "change", "verdict", of=lambda pair: pair[1]),
    "differences": lambda pair: ", ".join(pair[0].differences),
    **fields("metric", "paired", "drift", "accepted", of=lambda pair: pair[1]),
}


def groups_of(trends: Sequence[Trend]) -> list[ShiftGroup]:
    return newest_first(group for trend in trends for group in trend.groups)


def shifts_table(groups: Sequence[ShiftGroup]) -> Table[tuple[ShiftGroup, Shift]]:
    return Table("shifts", [(group, shift) for group in groups for shift in group.shifts], _COLUMNS)


@router.get("/shifts")
def shifts(view: ViewDep, testbed: str = "", verdict: str = "", q: str = "") -> Response:
    project = view.require_project()
    laters = [view.findings.trend(project, name) for name in view.testbeds if testbed in ("", name)]
    view.settle(laters)
    trends = [trend for later in laters if (trend := later.value)]
    if verdict == OPEN:
        policy = view.findings.policy(project)
        groups = newest_first(group for trend in trends for group in still_slower(trend, policy))
    else:
        groups = _narrowed(groups_of(trends), lambda shift: verdict in ("", shift.verdict))
    table = shifts_table(groups).searched(q, lambda pair: f"{pair[1].name} {pair[1].metric or ''}")
    found = {id(shift) for _, shift in table.items}
    return view.render(
        "shifts.html",
        table,
        groups=view.arranged(Table("groups", _narrowed(groups, lambda shift: id(shift) in found), {}, page_size=15)),
        ready=len(trends) == len(laters),
        history=max((trend.runs for trend in trends), default=0),
        window=WINDOW,
        has_metrics=any(shift.metric for trend in trends for group in trend.groups for shift in group.shifts),
    )


@router.get("/shift")
def shift_page(
    view: ViewDep,
    since: _RunId,
    run: _RunId,
    name: str = "",
    last: Annotated[int, Query(ge=1, le=MAX_WINDOW)] = WINDOW,
) -> Response:
    """With `name`, that benchmark's shifts alone, as its own page finds them in the `last` runs."""
    project = view.require_project()
    previous, first = run_of(view, since), run_of(view, run)
    if name:
        groups, ready = _of_benchmark(view, name, first.testbed, last), True
    else:
        later = view.findings.trend(project, first.testbed)
        view.settle([later])
        groups, ready = later.value.groups if later.value else [], later.fresh
    own = [group for group in groups if (group.previous.id, group.run.id) == (since, run)]
    every = [shift for group in own for shift in group.shifts]
    return view.render(
        "shift.html",
        view.arranged(replace(shifts_table(own), about=f"shift {(first.commit or '')[:8]}")),
        previous=previous,
        run=first,
        group=own[0].model_copy(update={"shifts": tuple(every)}) if own else None,
        ready=ready,
        suspects=_suspects(view, previous, first, last) if own and own[0].commits > 1 else [],
        compared=_in_lock_step(view, previous, first),
    )


def _narrowed(groups: Sequence[ShiftGroup], wanted: Callable[[Shift], bool]) -> list[ShiftGroup]:
    return [
        group.model_copy(update={"shifts": kept}) for group in groups if (kept := tuple(filter(wanted, group.shifts)))
    ]


def _of_benchmark(view: View, name: str, testbed: str, last: int) -> list[ShiftGroup]:
    project, policy = view.project, view.findings.policy(view.project)
    every = [*view.store.find_series(project, name), *view.store.find_series(project, name, metrics=True)]
    lines = [line for series in every for line in read_lines(view.store, project, series, testbed, policy, last)]
    return [group for line in lines for group in line.shifts]


def _suspects(view: View, previous: RunSummary, run: RunSummary, last: int) -> list[RunSummary]:
    """A run of each measured commit in the range, oldest first."""
    earlier = view.store.runs(view.project, testbed=run.testbed, mainline=True, before=run.id, last=last)
    between = takewhile(lambda each: each.id != previous.id, reversed(earlier))
    own = [each for each in between if each.commit is None or each.commit != previous.commit]
    return counted_runs([*reversed(own), run])


def _in_lock_step(view: View, previous: RunSummary, run: RunSummary) -> ComparisonSummary | None:
    """The newest stored comparison of the shift's commit, against the commit before the shift if there is such."""
    if run.commit is None:
        return None
    found = view.store.comparisons(view.project, testbed=run.testbed, commit=run.commit, last=LIST_LENGTH)
    paired = [each for each in found if each.method is Method.PAIRED and not each.dirty]
    return max(paired, key=lambda each: (each.base == previous.commit, each.time), default=None)
