"""Lasting changes on the default branch, grouped by the commit at which they first show."""

from collections.abc import Sequence

import numpy as np
from pydantic import Field

from bench_core.analysis.conditions import caveats, obstacles
from bench_core.analysis.rows import shown_unit, shown_value
from bench_core.analysis.timeline import Timeline, read_timeline
from bench_core.judge.shifts import MIN_LENGTH, find_steps
from bench_core.project.policy import Policy, matches
from bench_core.records import Record, Verdict
from bench_core.store import RunSummary, Store

__all__ = ["Shift", "ShiftGroup", "find_shifts", "group_shifts"]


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
    return _newest_first(groups)


def group_shifts(timeline: Timeline, policy: Policy) -> list[ShiftGroup]:
    """Newest first."""
    groups = [group for lane in (timeline, *timeline.beside) for group in _lane_groups(lane, policy)]
    return _newest_first(groups) if timeline.beside else groups


def _newest_first(groups: Sequence[ShiftGroup]) -> list[ShiftGroup]:
    return sorted(groups, key=lambda group: group.run.commit_time or group.run.time, reverse=True)


def _lane_groups(timeline: Timeline, policy: Policy) -> list[ShiftGroup]:
    runs = timeline.runs
    found: dict[int, list[tuple[int, Shift]]] = {}
    for series, values in timeline.values.items():
        for step in find_steps(values, policy.threshold_for(series.name)):
            previous = int(np.flatnonzero(values[: step.index] > 0)[-1])
            change = step.change(series.higher_is_better)
            shift = Shift(
                name=series.name,
                unit=shown_unit(series.unit),
                before=shown_value(step.before, series.unit),
                after=shown_value(step.after, series.unit),
                change=change,
                verdict=Verdict.FASTER if change > 0 else Verdict.SLOWER,
                since=runs[previous].commit,
                muted=matches(series.name, policy.mute),
            )
            found.setdefault(step.index, []).append((previous, shift))
    groups = []
    for index, entries in sorted(found.items(), reverse=True):
        previous = min(at for at, _ in entries)
        groups.append(
            ShiftGroup(
                testbed=runs[index].testbed,
                setting=timeline.setting,
                previous=runs[previous],
                run=runs[index],
                differences=_differences(runs, previous, index),
                shifts=tuple(sorted((shift for _, shift in entries), key=lambda s: (s.change, s.name))),
            )
        )
    return groups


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
