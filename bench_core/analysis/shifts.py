"""Lasting changes on the default branch, grouped by the commit at which they first show."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
from pydantic import Field

from bench_core.analysis.conditions import caveats, obstacles
from bench_core.analysis.courses import Course, courses
from bench_core.analysis.timeline import Timeline, read_timeline
from bench_core.edits import Edit
from bench_core.judge.shifts import MIN_LENGTH, Step
from bench_core.project.policy import Policy, matches
from bench_core.records import MetricVerdict, Record, Verdict
from bench_core.store import RunSummary, Series, Store, metric_of

__all__ = ["Shift", "ShiftGroup", "find_shifts", "group_shifts"]

MIN_RUNS = 2 * MIN_LENGTH
"""The fewest commits in which a shift can show, unless they are paired."""


class Shift(Record):
    """One benchmark's levels before and after, with times as Ops/s. `change` is positive when better."""

    name: str
    unit: str
    before: float | None
    after: float | None
    change: float | None = Field(description="Null only for a metric with a level of zero or below.")
    verdict: Verdict | MetricVerdict = Field(description="`slower` or `faster`; for a metric, `worse` or `better`.")
    since: str | None = Field(description="The last commit at which this benchmark was on its old level.")
    muted: bool = False
    metric: str | None = Field(default=None, description="Set where one of the benchmark's other metrics moved.")
    paired: bool = Field(default=False, description="It was found in lock step, so the machine plays no part in it.")
    drift: bool = Field(default=False, description="It built up over the range of commits, in small steps.")
    accepted: str | None = Field(default=None, description="Why it is intended, if somebody has said so.")

    @property
    def rank(self) -> float:
        """Sorts the worst first and the best last. A change that has no ratio goes beyond any that has."""
        if self.change is not None:
            return self.change
        return math.inf if self.verdict is MetricVerdict.BETTER else -math.inf


class ShiftGroup(Record):
    """Shifts whose cause lies after `previous`, up to and including `run`. The worst comes first."""

    testbed: str
    setting: str | None = Field(default=None, description="Set where the testbed holds unlike ones.")
    previous: RunSummary
    run: RunSummary
    differences: tuple[str, ...] = Field(description="What changed there besides the code.")
    shifts: tuple[Shift, ...]
    commits: int = Field(default=1, description="The measured commits in the range, without `previous`.")


def find_shifts(
    store: Store,
    project: str,
    policy: Policy,
    *,
    testbed: str | None = None,
    last: int | None = None,
    metrics: bool = False,
) -> list[ShiftGroup]:
    """The shifts in the newest `last` runs of one testbed, or of each, newest first.

    With `metrics`, those of the benchmarks' other metrics too.
    """
    groups = [
        group
        for label in ([testbed] if testbed else store.testbeds(project))
        for group in group_shifts(read_timeline(store, project, label, last, metrics=metrics), policy)
    ]
    return newest_first(groups)


def group_shifts(timeline: Timeline, policy: Policy) -> list[ShiftGroup]:
    """Newest first."""
    return across_lanes(lane_courses(timeline, policy), policy)


def lane_courses(timeline: Timeline, policy: Policy) -> list[tuple[Timeline, dict[Series, Course]]]:
    return [(lane, courses(lane, policy)) for lane in (timeline, *timeline.beside)]


def across_lanes(lanes: Sequence[tuple[Timeline, Mapping[Series, Course]]], policy: Policy) -> list[ShiftGroup]:
    """Newest first. A single lane is in commit order already, which the commits' times need not follow."""
    groups = [group for lane, own in lanes for group in grouped(lane, own, policy)]
    return newest_first(groups) if len(lanes) > 1 else groups


def newest_first(groups: Iterable[ShiftGroup]) -> list[ShiftGroup]:
    return sorted(groups, key=lambda group: group.run.commit_time or group.run.time, reverse=True)


def grouped(lane: Timeline, every: Mapping[Series, Course], policy: Policy) -> list[ShiftGroup]:
    """One lane's steps as shifts, newest first.

    A step whose place is uncertain, or that follows a gap, has a wider range of commits, and so a group of its own.
    """
    runs = lane.runs
    found: dict[tuple[int, int], list[Shift]] = {}
    for series, course in every.items():
        metric = metric_of(series)
        for step, acceptance in _with_acceptances(lane, series, course, policy):
            earlier, index = course.values[: step.index - step.early], step.index + step.late
            previous = int(np.flatnonzero(~np.isnan(earlier) if series.metric else earlier > 0)[-1])
            words = (MetricVerdict.WORSE, MetricVerdict.BETTER) if series.metric else (Verdict.SLOWER, Verdict.FASTER)
            shift = Shift(
                name=series.name,
                unit=metric.shown_unit,
                before=metric.shown(step.before),
                after=metric.shown(step.after),
                change=step.change(metric.higher_is_better) if min(step.before, step.after) > 0 else None,
                verdict=words[metric.is_better(step.before, step.after)],
                since=runs[previous].commit,
                muted=matches(series.name, policy.mute),
                metric=series.metric,
                paired=step.paired,
                drift=step.drift,
                accepted=acceptance.reason if acceptance else None,
            )
            found.setdefault((index, previous), []).append(shift)
    return [
        ShiftGroup(
            testbed=runs[index].testbed,
            setting=lane.setting,
            previous=runs[previous],
            run=runs[index],
            commits=index - previous,
            differences=() if all(each.paired for each in shifts) else _differences(runs, previous, index),
            shifts=tuple(sorted(shifts, key=lambda shift: (shift.rank, shift.name))),
        )
        for (index, previous), shifts in sorted(found.items(), key=lambda item: item[0], reverse=True)
    ]


def _with_acceptances(
    lane: Timeline, series: Series, course: Course, policy: Policy
) -> Iterator[tuple[Step, Edit | None]]:
    """A drift is accepted only as far as the accepted commit. What it adds after that is a shift of its own."""

    def find(columns: Iterable[int]) -> Edit | None:
        return lane.acceptances.find(lane.runs[0].testbed, series.name, (lane.runs[at].commit for at in columns))

    sudden = [step for step in course.steps if not step.drift]
    for step in course.steps:
        first = step.index - step.early
        if not step.drift:
            yield step, find(range(first, step.index + step.late + 1))
            continue
        # Whoever accepts a commit that has a step of its own means that step.
        creeping = np.flatnonzero(~np.isnan(course.chained[first : step.index + 1])) + first
        meant = sorted({*creeping.tolist()} - {each.index for each in sudden}, reverse=True)
        cut = next((at for at in meant if find([at])), None) if find(meant) else None
        if cut is None:
            yield step, None
            continue
        jumps = math.prod(each.after / each.before for each in sudden if each.paired and first <= each.index <= cut)
        level, limit = float(course.chained[cut]) / jumps, math.log1p(policy.threshold_for(series.name, series.metric))
        if abs(math.log(step.after / level)) <= limit:
            yield step, find([cut])
        elif abs(math.log(level / step.before)) <= limit:
            yield step, None
        else:
            yield replace(step, index=cut, early=cut - first, after=level), find([cut])
            yield replace(step, early=step.index - cut - 1, before=level * jumps, after=step.after * jumps), None


def _differences(runs: Sequence[RunSummary], previous: int, index: int) -> tuple[str, ...]:
    """Noise can misplace a step by a run or two, so the runs just outside the range count as well."""
    found: list[str] = []
    for reach in range(MIN_LENGTH):
        old, new = runs[max(previous - reach, 0)], runs[min(index + reach, len(runs) - 1)]
        found = [*obstacles(old, new), *caveats(old, new)]
        if old.protocol.statistic != new.protocol.statistic:
            found.append(f"statistic {old.protocol.statistic} → {new.protocol.statistic}")
        if found:
            break
    return tuple(found)
