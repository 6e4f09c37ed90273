"""Lasting changes on the default branch, grouped by the commit at which they first show."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from pydantic import Field

from bench_core.analysis.conditions import caveats, obstacles
from bench_core.analysis.timeline import Timeline, read_timeline
from bench_core.judge.shifts import MIN_LENGTH, Step, find_steps
from bench_core.metrics import Metric
from bench_core.project.policy import Policy, matches
from bench_core.records import Record, Verdict
from bench_core.store import RunSummary, Series, Store

__all__ = ["Shift", "ShiftGroup", "find_shifts", "group_shifts"]

MIN_RUNS = 2 * MIN_LENGTH
"""The fewest commits in which a shift can show."""


class Shift(Record):
    """One benchmark's levels before and after, with times as Ops/s. `change` is positive when better."""

    name: str
    unit: str
    before: float | None
    after: float | None
    change: float
    verdict: Verdict
    since: str | None = Field(description="The last commit at which this benchmark was on its old level.")
    muted: bool = False


class ShiftGroup(Record):
    """Shifts whose cause lies after `previous`, up to and including `run`. The worst comes first."""

    testbed: str
    setting: str | None = Field(default=None, description="Set where the testbed holds unlike ones.")
    previous: RunSummary
    run: RunSummary
    differences: tuple[str, ...] = Field(description="What changed there besides the code.")
    shifts: tuple[Shift, ...]


def find_shifts(
    store: Store, project: str, policy: Policy, *, testbed: str | None = None, last: int | None = None
) -> list[ShiftGroup]:
    """The shifts in the newest `last` runs of one testbed, or of each, newest first."""
    groups = [
        group
        for label in ([testbed] if testbed else store.testbeds(project))
        for group in group_shifts(read_timeline(store, project, label, last), policy)
    ]
    return newest_first(groups)


def group_shifts(timeline: Timeline, policy: Policy) -> list[ShiftGroup]:
    """Newest first."""
    groups = [group for lane in (timeline, *timeline.beside) for group in grouped(lane, steps_of(lane, policy), policy)]
    return newest_first(groups) if timeline.beside else groups


def newest_first(groups: Iterable[ShiftGroup]) -> list[ShiftGroup]:
    return sorted(groups, key=lambda group: group.run.commit_time or group.run.time, reverse=True)


def steps_of(lane: Timeline, policy: Policy) -> dict[Series, list[Step]]:
    return {series: find_steps(values, policy.threshold_for(series.name)) for series, values in lane.values.items()}


def grouped(lane: Timeline, steps: Mapping[Series, Sequence[Step]], policy: Policy) -> list[ShiftGroup]:
    """One lane's steps as shifts, newest first.

    A series that was not measured just before its step has a wider range of commits, and so a group of its own.
    """
    runs = lane.runs
    found: dict[tuple[int, int], list[Shift]] = {}
    for series, own in steps.items():
        metric = Metric.of(series)
        for step in own:
            previous = int(np.flatnonzero(lane.values[series][: step.index] > 0)[-1])
            change = step.change(metric.higher_is_better)
            shift = Shift(
                name=series.name,
                unit=metric.shown_unit,
                before=metric.shown(step.before),
                after=metric.shown(step.after),
                change=change,
                verdict=Verdict.FASTER if change > 0 else Verdict.SLOWER,
                since=runs[previous].commit,
                muted=matches(series.name, policy.mute),
            )
            found.setdefault((step.index, previous), []).append(shift)
    return [
        ShiftGroup(
            testbed=runs[index].testbed,
            setting=lane.setting,
            previous=runs[previous],
            run=runs[index],
            differences=_differences(runs, previous, index),
            shifts=tuple(sorted(found[index, previous], key=lambda shift: (shift.change, shift.name))),
        )
        for index, previous in sorted(found, reverse=True)
    ]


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
