"""The commits of the default branch that made a benchmark slower or broke one, and what has become of each."""

import hashlib
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum
from functools import cache

import numpy as np

from bench_core.analysis.conditions import obstacles
from bench_core.analysis.health import open_slowdowns
from bench_core.analysis.shifts import Shift, ShiftGroup, group_shifts
from bench_core.analysis.timeline import Timeline, read_timeline
from bench_core.analysis.trials import as_reported
from bench_core.judge.shifts import MIN_LENGTH
from bench_core.project.policy import Policy, matches
from bench_core.records import Comparison, Hotspot, Method, Result, Row, Status, Verdict
from bench_core.store import RunSummary, Store

RECENT = 20
"""Only so many of the newest measured commits raise an alert, or an imported history would raise years of them."""

_WINDOW = 1000


class State(StrEnum):
    OPEN = "open"
    RECOVERED = "recovered"
    ACCEPTED = "accepted"
    MUTED = "muted"
    GONE = "no longer run"


@dataclass(frozen=True)
class Finding:
    """A benchmark that got worse by `shift` or, with none, began to fail. It was still well at the commit `since`.

    `note` is the error, or the reason for accepting the shift. `differences` changed there besides the code.
    """

    name: str
    state: State
    since: str | None
    shift: Shift | None = None
    note: str | None = None
    hotspots: Sequence[Hotspot] = ()
    setting: str | None = None
    differences: Sequence[str] = ()

    @property
    def key(self) -> str:
        """What an issue remembers it by."""
        return digest(self.name, self.shift.metric or "slower") if self.shift else _failure_key(self.name)

    @property
    def drift(self) -> bool:
        return bool(self.shift and self.shift.drift)


@dataclass(frozen=True)
class Alert:
    """All that went wrong at one commit, with the lock-step comparison that was stored there.

    The drifts that end at a commit are an alert of their own, since they move on while its steps and failures stay.
    """

    commit: str
    run: RunSummary
    findings: Sequence[Finding]
    comparison: Comparison | None = None

    @property
    def drift(self) -> bool:
        return all(finding.drift for finding in self.findings)

    @property
    def open(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.state is State.OPEN]


@dataclass(frozen=True)
class Watch:
    """One testbed's alerts, oldest first. It was `seen` up to the time of its last measurement.

    It can speak for the `covered` commits: those that were measured, and those in between.
    """

    alerts: Sequence[Alert]
    recent: Collection[str]
    covered: Collection[str]
    seen: datetime


@dataclass(frozen=True)
class _Lane:
    """`errors` has the failing benchmarks of the runs that were read, by column. `running` ones are still run.

    The oldest run has none before it, so its comparison, `first`, says what changed there. `reported` has the keys of
    the findings that open issues list.
    """

    timeline: Timeline
    errors: Mapping[int, Mapping[str, str | None]]
    running: Collection[str]
    first: Comparison | None
    reported: Collection[str]


def digest(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:12]


def read_watch(
    store: Store,
    project: str,
    testbed: str,
    policy: Policy,
    metrics: Collection[str],
    followed: Collection[tuple[str, Collection[str]]] = (),
) -> Watch | None:
    """None if the default branch has no run. Of the other metrics, only `metrics` raise alerts.

    Failures are looked for at the recent commits. `followed` has each open issue's commit and its findings' keys.
    Failures are looked for there too, and wherever those findings begin now.
    """
    timeline = read_timeline(store, project, testbed, _WINDOW, metrics=bool(metrics))
    if not timeline.runs:
        return None
    lanes = [timeline, *timeline.beside]
    runs = {run.commit: run for lane in lanes for run in lane.runs if run.commit and not run.dirty}
    recent = {run.commit for lane in lanes for run in lane.runs[-RECENT:] if run.commit}
    stored = {
        summary.head: summary.id
        for summary in store.comparisons(project, testbed=testbed)
        if summary.pr is None and summary.method is Method.PAIRED and not summary.dirty and summary.head in runs
        if summary.base in runs[summary.head].paired
    }
    comparison = cache(lambda commit: as_reported(store.comparison(stored[commit])) if commit in stored else None)

    groups = group_shifts(timeline, policy)
    covered = {*runs, *_between(store, timeline.runs)}
    commits = {*recent, *(commit for commit, _ in followed)}
    reported = {key for commit, keys in followed if commit in covered for key in keys}
    found: dict[tuple[str | None, bool], list[Finding]] = {}
    for each in lanes:
        lane = _read_lane(store, each, commits, comparison(each.runs[0].commit), reported)
        for run, finding in (*_slowdowns(lane, groups, policy, metrics), *_failures(lane, policy)):
            found.setdefault((run.commit, finding.drift), []).append(finding)
    alerts = [
        _alert(commit, run, found[commit, drift], comparison(commit))
        for commit, run in runs.items()
        for drift in (False, True)
        if (commit, drift) in found
    ]
    return Watch(alerts, recent, covered, max(run.time for run in timeline.runs))


def _read_lane(
    store: Store, lane: Timeline, commits: Collection[str], first: Comparison | None, reported: Collection[str]
) -> _Lane:
    results = cache(lambda column: store.run(lane.runs[column].id).results)
    wanted = [column for column, run in enumerate(lane.runs) if run.commit in commits]
    last = range(len(lane.runs))[-MIN_LENGTH:]
    failing = {name: column for column in last for name in _errors(results(column))}
    wanted += [
        _start(lane, name, column, results) for name, column in failing.items() if _failure_key(name) in reported
    ]
    errors = {column: _errors(results(column)) for column in {*wanted, *(column - 1 for column in wanted if column)}}
    running = {result.name for column in last for result in results(column) if result.status is not Status.SKIPPED}
    return _Lane(lane, errors, running, first, reported)


def _errors(results: Sequence[Result]) -> dict[str, str | None]:
    return {result.name: result.note for result in results if result.status is Status.FAILED}


def _failure_key(name: str) -> str:
    return digest(name, "failed")


def _start(lane: Timeline, name: str, failing: int, results: Callable[[int], Sequence[Result]]) -> int:
    """The column at which a benchmark that fails at `failing` began to, found by reading few runs."""

    def fails(column: int) -> bool:
        return name in _errors(results(column))

    measured = (values[:failing] for series, values in lane.values.items() if series.name == name)
    after = max((int(column) + 1 for values in measured for column in np.flatnonzero(~np.isnan(values))), default=0)
    return after if fails(after) else bisect_left(range(failing), True, lo=after, key=fails)


def _between(store: Store, runs: Sequence[RunSummary]) -> Sequence[str]:
    """The commits since the oldest run. One whose run was deleted is among them."""
    ancestors = store.run(runs[-1].id).ancestors if len(runs) > 1 else ()
    return ancestors[: ancestors.index(runs[0].commit)] if runs[0].commit in ancestors else ancestors


def _slowdowns(
    lane: _Lane, groups: Sequence[ShiftGroup], policy: Policy, metrics: Collection[str]
) -> Iterator[tuple[RunSummary, Finding]]:
    timeline = lane.timeline
    own = [group for group in groups if group.setting == timeline.setting]
    own += [_first_shifts(timeline, lane.first, policy)] if lane.first else []
    unsettled = {(group.run.id, shift) for group in open_slowdowns(own, policy) for shift in group.shifts}
    for group in own:
        for shift in group.shifts:
            if shift.rank < 0 and shift.metric in (None, *metrics) and _is_confirmed(shift, group, timeline.runs):
                state = _state(lane, shift.name, policy, (group.run.id, shift) not in unsettled, shift.accepted)
                finding = Finding(shift.name, state, shift.since, shift, shift.accepted, setting=timeline.setting)
                yield group.run, finding if shift.paired else replace(finding, differences=group.differences)


def _failures(lane: _Lane, policy: Policy) -> Iterator[tuple[RunSummary, Finding]]:
    runs, first = lane.timeline.runs, lane.first
    values = {series.name: values for series, values in lane.timeline.values.items() if not series.metric}
    began: dict[str, int] = {}

    def worked(name: str, start: int, end: int | None = None) -> bool:
        return name in values and not np.isnan(values[name][start:end]).all()

    for column, errors in sorted(lane.errors.items()):
        if column - 1 in lane.errors:
            # A commit that was run twice has worked, if either run measured it.
            failed = {name for name in lane.errors[column - 1] if not worked(name, column - 1, column)}
            since, new = runs[column - 1].commit, errors.keys() - failed
        elif column == 0:
            # What may have failed before the history begins is no news, but its issue is kept.
            broke = errors.keys() & {row.name for row in first.rows if row.base is not None} if first else set()
            since = first.base.commit if first and broke else None
            new = broke | {name for name in errors if _failure_key(name) in lane.reported}
        else:
            continue
        # A run that merely left a failing benchmark out does not make its next failure new.
        for name in sorted(name for name in new if name not in began or worked(name, began[name], column)):
            if worked(name, column, column + 1):
                continue
            began[name], state = column, _state(lane, name, policy, worked(name, column))
            yield runs[column], Finding(name, state, since, note=errors[name], setting=lane.timeline.setting)


def _first_shifts(lane: Timeline, comparison: Comparison, policy: Policy) -> ShiftGroup:
    run = lane.runs[0]

    def shift(row: Row) -> Shift:
        acceptance = lane.acceptances.find(run.testbed, row.name, [run.commit])
        return Shift(
            **row.model_dump(include={"name", "unit", "change", "verdict"}),
            before=row.base,
            after=row.head,
            since=comparison.base.commit,
            muted=matches(row.name, policy.mute),
            paired=True,
            accepted=acceptance.reason if acceptance else None,
        )

    shifts = tuple(shift(row) for row in comparison.rows if row.verdict is Verdict.SLOWER)
    return ShiftGroup(testbed=run.testbed, setting=lane.setting, previous=run, run=run, differences=(), shifts=shifts)


def _is_confirmed(shift: Shift, group: ShiftGroup, runs: Sequence[RunSummary]) -> bool:
    """Recorded times also step where the machine was replaced, and noise can misplace that step by a run or two."""
    if shift.paired:
        return True
    ids = [run.id for run in runs]
    near = runs[max(ids.index(group.previous.id) - MIN_LENGTH + 1, 0) : ids.index(group.run.id) + MIN_LENGTH]
    return not any(obstacles(near[0], run) for run in near)


def _state(lane: _Lane, name: str, policy: Policy, recovered: bool, accepted: str | None = None) -> State:
    if matches(name, policy.mute):
        return State.MUTED
    if accepted:
        return State.ACCEPTED
    if recovered:
        return State.RECOVERED
    return State.OPEN if name in lane.running else State.GONE


def _alert(commit: str, run: RunSummary, found: Sequence[Finding], comparison: Comparison | None) -> Alert:
    rows = {row.name: row for row in comparison.rows} if comparison else {}
    findings = [replace(finding, hotspots=_hotspots(finding.shift, rows.get(finding.name))) for finding in found]
    return Alert(commit, run, findings, comparison)


def _hotspots(shift: Shift | None, row: Row | None) -> Sequence[Hotspot]:
    if shift is None or row is None or shift.drift:
        return ()
    if shift.metric:
        return row.metrics[shift.metric].hotspots if shift.metric in row.metrics else ()
    return row.hotspots if row.verdict is Verdict.SLOWER else ()
