"""Which issue belongs to which alert, and whether it is to be opened, closed or left alone."""

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from bench_core.analysis.alerts import Alert, Finding, Watch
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


@dataclass(frozen=True)
class Step:
    """`OPEN` has no issue yet. An issue that is closed with no alert is about something that no longer shows."""

    act: Act
    alert: Alert | None
    issue: Issue | None


def digest(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:12]


def stamp(alert: Alert, watch: Watch, text: str) -> Stamp:
    return Stamp(
        project=alert.run.project,
        testbed=alert.run.testbed,
        commit=alert.commit,
        since=tuple(sorted(_starts(alert))[:10]),
        rows=tuple(sorted(map(_row, alert.findings))[:_MAX_ROWS]),
        text=digest(text),
        settled=not alert.open,
        seen=watch.seen,
    )


def duplicates(issues: Sequence[Issue]) -> list[tuple[Issue, Issue]]:
    """Each open issue for whose commit there is an earlier one, with that. Two jobs can open one at the same moment."""
    first: dict[str, Issue] = {}
    pairs = [(each, first.setdefault(each.stamp.commit, each)) for each in sorted(issues, key=lambda i: i.number)]
    return [(issue, original) for issue, original in pairs if issue.is_open and issue is not original]


def decide(watch: Watch, issues: Sequence[Issue]) -> list[Step]:
    """`issues` are those of the watch's testbed, open or closed."""
    unclaimed = {issue.stamp.commit: issue for issue in sorted(issues, key=lambda issue: -issue.number)}
    own = {alert.commit: unclaimed.pop(alert.commit, None) for alert in watch.alerts}
    steps = []
    for alert in watch.alerts:
        issue = own[alert.commit]
        if issue is None and (issue := _moved(alert, unclaimed.values(), watch)):
            del unclaimed[issue.stamp.commit]
        if act := _act(alert, issue, watch):
            steps.append(Step(act, alert, issue))
    vanished = (each for each in unclaimed.values() if each.stamp.commit in watch.covered and not each.stamp.settled)
    steps += [Step(Act.CLOSE, None, issue) for issue in vanished if issue.is_open]
    # A job that read the history earlier than another must not undo what that one wrote.
    return [step for step in steps if step.issue is None or step.issue.stamp.seen <= watch.seen]


def _act(alert: Alert, issue: Issue | None, watch: Watch) -> Act | None:
    """What a person did to an issue's state stands: it is changed only when the alert's own state changes."""
    if issue is None:
        return Act.OPEN if alert.open and alert.commit in watch.recent else None
    if issue.is_open:
        return Act.CLOSE if not alert.open and not issue.stamp.settled else Act.UPDATE
    return Act.REOPEN if alert.open and issue.stamp.settled else None


def _moved(alert: Alert, issues: Collection[Issue], watch: Watch) -> Issue | None:
    """The issue that blames another commit for the same thing. More runs can move a shift, and a drift grows."""
    rows = set(map(_row, alert.findings))
    for issue in issues:
        known = watch.covered if issue.is_open else watch.recent
        is_near = issue.stamp.commit in known or not _starts(alert).isdisjoint(issue.stamp.since)
        if is_near and not rows.isdisjoint(issue.stamp.rows):
            return issue
    return None


def _starts(alert: Alert) -> set[str]:
    return {finding.since for finding in alert.findings if finding.since}


def _row(finding: Finding) -> str:
    return digest(finding.name, (finding.shift.metric or "slower") if finding.shift else "failed")
