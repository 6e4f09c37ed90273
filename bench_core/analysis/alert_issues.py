"""Which issue belongs to which alert, and whether it is to be opened, closed or left alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, IntEnum, auto

from bench_core.analysis.alerts import Alert, Watch, digest
from bench_core.records import Record, Time

_MAX_ROWS = 200


class Stamp(Record):
    """What an issue remembers of its alert. `rows` and `text` are digests. It is `settled` if nothing was open."""

    project: str
    testbed: str
    commit: str
    since: tuple[str, ...]
    rows: tuple[str, ...]
    text: str
    settled: bool
    seen: Time
    drift: bool = False


@dataclass(frozen=True)
class Issue:
    number: int
    is_open: bool
    stamp: Stamp
    body: str = ""


class Act(Enum):
    OPEN = auto()
    UPDATE = auto()
    CLOSE = auto()
    REOPEN = auto()


class _Fit(IntEnum):
    """What an issue has in common with an alert, the best first. The kind is whether it is a drift."""

    ALL = auto()
    ROWS_AND_KIND = auto()
    ROWS = auto()
    COMMIT = auto()


@dataclass(frozen=True)
class Step:
    """`OPEN` has no issue yet. An issue that is closed with no alert is about something that no longer shows."""

    act: Act
    alert: Alert | None
    issue: Issue | None


def stamp(alert: Alert, watch: Watch, text: str) -> Stamp:
    return Stamp(
        project=alert.run.project,
        testbed=alert.run.testbed,
        commit=alert.commit,
        since=tuple(sorted(_starts(alert))[:10]),
        rows=tuple(sorted(_rows(alert))[:_MAX_ROWS]),
        text=digest(text),
        settled=not alert.open,
        seen=watch.seen,
        drift=alert.drift,
    )


def duplicates(issues: Sequence[Issue]) -> list[tuple[Issue, Issue]]:
    """Each open issue that repeats an earlier one, with that. Two jobs can open one at once, and alerts can merge."""
    ordered = sorted(issues, key=lambda issue: issue.number)
    pairs = [(each, next(other for other in ordered if _repeats(each, other))) for each in ordered if each.is_open]
    return [(issue, original) for issue, original in pairs if issue is not original]


def decide(watch: Watch, issues: Sequence[Issue]) -> list[Step]:
    """`issues` are those of the watch's testbed, open or closed."""
    owners = _owners(watch, issues)
    pairs = [(alert, owners.get(at)) for at, alert in enumerate(watch.alerts)]
    # A row that leaves an open issue for an older commit must not go unreported.
    left = {row for alert, own in pairs if own and own.is_open for row in set(own.stamp.rows) - _rows(alert)}
    steps = [Step(act, alert, own) for alert, own in pairs if (act := _act(alert, own, watch, left))]
    for issue in (each for each in issues if each.is_open and each not in owners.values()):
        if joined := next((alert for alert, own in pairs if own and _joins(issue, alert, own, watch)), None):
            steps.append(Step(Act.UPDATE if joined.open else Act.CLOSE, joined, issue))
        elif issue.stamp.commit in watch.covered and not issue.stamp.settled:
            steps.append(Step(Act.CLOSE, None, issue))
    # A job that read the history earlier than another must not undo what that one wrote.
    return [step for step in steps if step.issue is None or step.issue.stamp.seen <= watch.seen]


def _owners(watch: Watch, issues: Sequence[Issue]) -> dict[int, Issue]:
    """By the alert's position. The best fits are settled first, and among equal ones the oldest issue."""
    fits = [
        (fit, issue.number, at, issue)
        for at, alert in enumerate(watch.alerts)
        for issue in issues
        if (fit := _fit(alert, issue, watch))
    ]
    owners: dict[int, Issue] = {}
    for _, _, at, issue in sorted(fits, key=lambda each: each[:3]):
        if at not in owners and issue not in owners.values():
            owners[at] = issue
    return owners


def _fit(alert: Alert, issue: Issue, watch: Watch) -> _Fit | None:
    """Rows count before the commit, because more runs can move a shift, and a drift grows."""
    known = watch.covered if issue.is_open else watch.recent
    same_kind, same_commit = alert.drift == issue.stamp.drift, alert.commit == issue.stamp.commit
    is_near = same_commit or issue.stamp.commit in known or not _starts(alert).isdisjoint(issue.stamp.since)
    if is_near and not _rows(alert).isdisjoint(issue.stamp.rows):
        if not same_kind:
            return _Fit.ROWS
        return _Fit.ALL if same_commit else _Fit.ROWS_AND_KIND
    return _Fit.COMMIT if same_kind and same_commit else None


def _joins(issue: Issue, alert: Alert, owner: Issue, watch: Watch) -> bool:
    """Whether its rows went into an alert that has an issue. Both then say the same, and the later is a duplicate."""
    fit, gained = _fit(alert, issue, watch), _rows(alert) - set(owner.stamp.rows)
    return fit is _Fit.ALL or (fit is not None and not gained.isdisjoint(issue.stamp.rows))


def _repeats(issue: Issue, other: Issue) -> bool:
    one, two = issue.stamp, other.stamp
    same_place = (one.commit, one.drift) == (two.commit, two.drift)
    return issue is other or (same_place and not set(one.rows).isdisjoint(two.rows))


def _act(alert: Alert, issue: Issue | None, watch: Watch, left: set[str]) -> Act | None:
    """What a person did to an issue's state stands: it is changed only when the alert's own state changes."""
    if issue is None:
        is_news = any(alert.commit in watch.recent or finding.key in left for finding in alert.open)
        return Act.OPEN if is_news else None
    if issue.is_open:
        return Act.CLOSE if not alert.open and not issue.stamp.settled else Act.UPDATE
    return Act.REOPEN if alert.open and issue.stamp.settled else None


def _starts(alert: Alert) -> set[str]:
    return {finding.since for finding in alert.findings if finding.since}


def _rows(alert: Alert) -> set[str]:
    return {finding.key for finding in alert.findings}
