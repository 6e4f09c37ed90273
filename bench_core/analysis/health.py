"""Whether anything needs somebody: what fails or got slower on the default branch, and in recent pull requests."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from itertools import accumulate
from operator import mul

import numpy as np

from bench_core.analysis.baselines import between_runs
from bench_core.analysis.chained import find_path
from bench_core.analysis.conditions import obstacles
from bench_core.analysis.headlines import BAD_NEWS, by_urgency, cannot_tell, most_urgent
from bench_core.analysis.moves import Kind, moves
from bench_core.analysis.pulls import Stored
from bench_core.analysis.shifts import MIN_RUNS, Shift, ShiftGroup
from bench_core.analysis.timeline import counted_runs, lanes
from bench_core.analysis.trends import WINDOW, Trend
from bench_core.judge.shifts import MIN_LENGTH
from bench_core.metrics import Metric
from bench_core.project.policy import Policy, has_answer, matches
from bench_core.records import OPS, Result, Row, Status, Verdict
from bench_core.store import RunSummary, Store

RECENT_PULLS = timedelta(days=14)
"""No store knows which pull requests are open. Those measured this long before the project's last measurement count."""

Key = tuple[str, str]
"""A benchmark's name, and its unit as it is shown."""


@dataclass(frozen=True)
class Failure:
    """`worked` is the last run that measured it, if one of the recent ones did."""

    name: str
    unit: str
    note: str | None
    worked: RunSummary | None


@dataclass(frozen=True)
class LaneHealth:
    """One lane of a testbed at its newest commit, which `run` measured. Muted benchmarks need nobody.

    `slowdowns` are confirmed. `sudden` rows are worse in `run` than in `earlier`, too recently to be a shift.
    It is not `judged` if no earlier run can be compared with this one, or if that comparison cannot tell.
    """

    testbed: str
    setting: str | None
    run: RunSummary
    statuses: Mapping[Key, Status]
    failures: Sequence[Failure]
    slowdowns: Sequence[ShiftGroup]
    sudden: Sequence[Row]
    earlier: RunSummary | None
    judged: bool

    def status_of(self, name: str, unit: str) -> Status | None:
        """None if the newest commit's runs lack it. A benchmark that failed may not have told its unit."""
        failed = self.statuses.get((name, OPS)) is Status.FAILED
        return self.statuses.get((name, unit), Status.FAILED if failed else None)

    @property
    def slowed(self) -> set[str]:
        return {shift.name for group in self.slowdowns for shift in group.shifts}

    @property
    def has_metrics(self) -> bool:
        shifted = any(shift.metric for group in self.slowdowns for shift in group.shifts)
        return shifted or any(row.verdict is not Verdict.SLOWER for row in self.sudden)


Health = list[LaneHealth]


@dataclass(frozen=True)
class Needs:
    """How many benchmarks need somebody for each reason, on any testbed, and which pull requests do.

    With `metrics`, some of them got worse in another metric than time.
    """

    failing: int
    slowed: int
    sudden: int
    metrics: bool
    pulls: Sequence[int]
    judged: bool

    @property
    def lead(self) -> Verdict:
        """`unsure` if nothing is known to be wrong, but a testbed's newest commit could not be judged."""
        if self.failing:
            return Verdict.FAILED
        if self.slowed or self.sudden or self.pulls:
            return Verdict.SLOWER
        return Verdict.SAME if self.judged else Verdict.UNSURE


def needs(health: Sequence[LaneHealth], pulls: Sequence[tuple[Stored, Mapping[str, int]]]) -> Needs:
    """`pulls` has each pull request's standing on each testbed with its counts, which are empty without a baseline."""
    times = [*(lane.run.time for lane in health), *(stored.time for stored, _ in pulls)]
    recent = [(stored.pr, counts) for stored, counts in pulls if max(times) - stored.time <= RECENT_PULLS]
    return Needs(
        failing=len({failure.name for lane in health for failure in lane.failures}),
        slowed=len({name for lane in health for name in lane.slowed}),
        sudden=len({row.name for lane in health for row in lane.sudden}),
        metrics=any(lane.has_metrics for lane in health),
        pulls=sorted({number for number, counts in recent if number and most_urgent(counts) in BAD_NEWS}),
        judged=bool(times) and all(lane.judged for lane in health) and all(counts for _, counts in recent),
    )


def read_health(store: Store, project: str, testbed: str, trend: Trend, policy: Policy) -> Health:
    runs = store.runs(project, testbed=testbed, mainline=True, last=WINDOW)
    return [_lane_health(store, setting, lane, trend, policy) for setting, lane in lanes(runs) if lane]


def open_slowdowns(groups: Sequence[ShiftGroup], policy: Policy) -> list[ShiftGroup]:
    """Of groups that come newest first, the shifts for the worse that are not muted, accepted or made good since."""
    later: dict[tuple[str, str | None, str, str, str | None], list[Shift]] = {}
    found = []
    for group in groups:
        kept = []
        for shift in group.shifts:
            since = later.setdefault((group.testbed, group.setting, shift.name, shift.unit, shift.metric), [])
            if shift.rank < 0 and not (shift.muted or shift.accepted) and not _recovered(shift, since, policy):
                kept.append(shift)
            since.insert(0, shift)
        if kept:
            found.append(group.model_copy(update={"shifts": tuple(kept)}))
    return found


def still_slower(trend: Trend, policy: Policy) -> list[ShiftGroup]:
    """The open slowdowns of the benchmarks that are still measured."""
    measured = {(track.setting, track.series.name) for track in trend.tracks if track.current}
    return [
        group.model_copy(update={"shifts": kept})
        for group in open_slowdowns(trend.groups, policy)
        if (kept := tuple(shift for shift in group.shifts if (group.setting, shift.name) in measured))
    ]


def _recovered(slowdown: Shift, later: Sequence[Shift], policy: Policy) -> bool:
    """Whether later shifts, oldest first, ever brought it back to within the threshold of its old level."""
    least = 1 / (1 + policy.threshold_for(slowdown.name, slowdown.metric))
    later = _without_accepted(later, least)
    shifts = [slowdown, *later]
    if all(shift.change is not None for shift in shifts):
        return any(ratio >= least for ratio in list(accumulate((1 + shift.rank for shift in shifts), mul))[1:])
    # A metric that reaches zero has no ratios, so its levels are held against each other.
    old, worse = slowdown.before or 0.0, slowdown.after or 0.0
    return any(
        ((shift.after or 0.0) - old) * math.copysign(1, worse - old) <= (1 - least) * abs(old) for shift in later
    )


def _without_accepted(shifts: Sequence[Shift], least: float) -> list[Shift]:
    """Accepted slowdowns hold no other open, and a gain of just their size is taken for their undoing."""
    kept, accepted = [], []
    for shift in shifts:
        if shift.rank < 0 and shift.accepted:
            accepted.append(shift)
        elif undone := [each for each in accepted if least <= (1 + each.rank) * (1 + shift.rank) <= 1 / least]:
            accepted.remove(undone[-1])
        else:
            kept.append(shift)
    return kept


def _lane_health(
    store: Store, setting: str | None, lane: Sequence[RunSummary], trend: Trend, policy: Policy
) -> LaneHealth:
    counted = counted_runs(lane)
    newest = counted[-1]
    results = _newest_results(store, lane, newest)
    groups = [group for group in trend.groups if group.setting == setting]
    earlier, sudden, judged = _before_unconfirmed(counted), [], False
    if earlier:
        since = {run.id for run in counted[counted.index(earlier) + 1 :]}
        compared = between_runs(store, earlier.id, newest.id, policy)
        judged = has_answer(compared) and not cannot_tell(compared)
        sudden = _sudden(compared.rows, [group for group in groups if group.run.id in since])
    return LaneHealth(
        testbed=newest.testbed,
        setting=setting,
        run=newest,
        statuses={key: result.status for key, result in results.items()},
        failures=_failures(store, counted, results.values(), policy),
        slowdowns=[group for group in still_slower(trend, policy) if group.setting == setting],
        sudden=sudden,
        earlier=earlier,
        judged=judged,
    )


def _newest_results(store: Store, lane: Sequence[RunSummary], newest: RunSummary) -> dict[Key, Result]:
    """As in a timeline, a commit's earlier runs fill in what its last one left out."""
    same = [run for run in lane if (run.commit or run.id, run.dirty) == (newest.commit or newest.id, newest.dirty)]
    return {(each.name, Metric.of(each).shown_unit): each for run in same for each in store.run(run.id).results}


def _failures(store: Store, counted: Sequence[RunSummary], results: Iterable[Result], policy: Policy) -> list[Failure]:
    failed = [each for each in results if each.status is Status.FAILED and not matches(each.name, policy.mute)]
    earlier = counted[:-1]
    table = store.values([run.id for run in earlier]) if failed and earlier else {}
    worked = {series.name: earlier[np.flatnonzero(~np.isnan(values))[-1]] for series, values in table.items()}
    return [Failure(each.name, Metric.of(each).shown_unit, each.note, worked.get(each.name)) for each in failed]


def _before_unconfirmed(counted: Sequence[RunSummary]) -> RunSummary | None:
    """A like run from before the commits whose changes are too young to be shifts, or else from among them.

    Lock step sees past the machine, so it makes runs alike too.
    """
    cut = len(counted) - MIN_LENGTH + 1 if len(counted) >= MIN_RUNS else 0
    candidates = [*reversed(counted[:cut]), *counted[cut:-1]]
    newest = counted[-1]
    alike = (run for run in candidates if not obstacles(run, newest) or find_path(counted, run.commit, newest.commit))
    return next(alike, None)


def _sudden(rows: Sequence[Row], groups: Sequence[ShiftGroup]) -> list[Row]:
    """The rows that got worse in time or in a metric, where no shift of `groups` explains that."""
    known = {(shift.name, shift.metric) for group in groups for shift in group.shifts if shift.rank < 0}

    def is_news(row: Row) -> bool:
        metrics = [move.name for move in moves(row) if move.kind is Kind.WORSE]
        worse = [*metrics, *[None] * (row.reported is Verdict.SLOWER)]
        return any((row.name, each) not in known for each in worse)

    return by_urgency(row for row in rows if not row.muted and is_news(row))
