"""Where a pull request or a commit stands: its pushes, and the one measurement that speaks for each."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from bench_core.analysis.baselines import NoBaselineError, against_baseline, latest_run, paired_latest
from bench_core.analysis.conditions import Conditions, obstacles
from bench_core.errors import BenchError
from bench_core.project.policy import Policy
from bench_core.records import Comparison, Method
from bench_core.store import MIN_COMMIT_PREFIX, ComparisonSummary, RunSummary, Store

Stored = RunSummary | ComparisonSummary

# What was measured: a commit and whether it had uncommitted changes, or a record that names no commit.
_Code = tuple[str, bool]
_SINCE = "The two sides were not measured together, and changes include what the default branch gained since."


@dataclass(frozen=True)
class Push:
    """One commit on one testbed. `stored` is the measurement that counts, and `others` are the rest.

    `age` counts the newer commits, on any testbed.
    """

    stored: Stored
    others: tuple[Stored, ...] = ()
    age: int = 0


def kind_of(stored: Stored) -> Literal["run", "comparison"]:
    return "run" if isinstance(stored, RunSummary) else "comparison"


def commit_of(stored: Stored) -> str | None:
    return stored.commit if isinstance(stored, RunSummary) else stored.head


def read_pushes(store: Store, project: str, *, pr: int | None = None, commit: str | None = None) -> list[Push]:
    """The pushes of a pull request, of a commit or of both at once, on every testbed, newest first."""
    found: list[Stored] = [
        *store.runs(project, pr=pr, commits=[commit] if commit else None),
        *store.comparisons(project, pr=pr, commit=commit),
    ]
    return as_pushes(_of_commit(found, commit) if commit else found)


def as_pushes(found: Sequence[Stored]) -> list[Push]:
    """One pull request's measurements as pushes, newest first. Measuring an old push again leaves it in its place."""
    whole = whole_ids(map(commit_of, found))
    by_code: dict[_Code, list[Stored]] = {}
    for stored in found:
        commit = whole.get(commit_of(stored) or "", f"{kind_of(stored)}:{stored.id}")
        by_code.setdefault((commit, stored.dirty), []).append(stored)
    pushes = []
    for age, group in enumerate(_newest_first(list(by_code.values()))):
        for testbed in sorted({stored.testbed for stored in group}):
            best, *others = sorted((s for s in group if s.testbed == testbed), key=_merit, reverse=True)
            pushes.append(Push(best, tuple(others), age))
    return pushes


def standing(pushes: Sequence[Push]) -> list[Push]:
    """The newest push on each testbed, by the testbeds' names."""
    latest = {push.stored.testbed: push for push in reversed(pushes)}
    return [latest[testbed] for testbed in sorted(latest)]


def beside(pushes: Sequence[Push], push: Push) -> list[Push]:
    """What to show with a push on each testbed: the standing or, for an earlier push, its commit wherever it ran."""
    latest = standing(pushes)
    if push in latest:
        return latest
    same = {each.stored.testbed: each for each in pushes if each.age == push.age}
    return [same.get(each.stored.testbed, each) for each in latest]


def measured_since(pushes: Sequence[Push], push: Push) -> Stored | None:
    """Another push's measurement on the same testbed that is later than all of this one's, if there is one.

    It is an old job that ran again, or a branch that was reset to an old commit. The store cannot tell which.
    """
    found = (stored for each in pushes for stored in (each.stored, *each.others))
    last = max((stored for stored in found if stored.testbed == push.stored.testbed), key=lambda stored: stored.time)
    return last if all(last.time > own.time for own in (push.stored, *push.others)) else None


def against_base(store: Store, stored: Stored, policy: Policy) -> Comparison:
    """A comparison as it was stored, or a run against its baseline, which raises `NoBaselineError` if it has none."""
    if isinstance(stored, ComparisonSummary):
        return store.comparison(stored.id)
    return against_baseline(store, stored.id, policy)


def latest_for(store: Store, record: RunSummary | Comparison) -> RunSummary:
    """The default branch's newest run if it may be compared, or else `NoBaselineError` with the reason.

    Ratios from lock step, on both the pull request and the default branch, hold between unlike machines.
    """
    if isinstance(record, Comparison) and (chain := paired_latest(store, record)):
        return chain[0]
    head = record.head if isinstance(record, Comparison) else record
    try:
        latest = latest_run(store, record.project, record.testbed, head)
    except NoBaselineError as error:
        raise NoBaselineError("the default branch has no run on this testbed") from error
    _require_alike(latest, head)
    return latest


def as_of_now(stored: Stored, compared: Comparison) -> Comparison:
    """A comparison with `latest_for`, as it may be shown, or else `NoBaselineError` with the reason."""
    if compared.method is not Method.PAIRED:
        _require_alike(compared.base, compared.head)
    if isinstance(stored, ComparisonSummary):
        return compared
    return compared.replace(notes=(_SINCE, *compared.notes))


def whole_ids(commits: Iterable[str | None]) -> dict[str, str]:
    """Each id as the longest one that it begins, since one commit may be stored both short and in full."""
    whole: dict[str, str] = {}
    longer = ""
    for commit in sorted(set(filter(None, commits)), reverse=True):
        if len(commit) < MIN_COMMIT_PREFIX or not longer.startswith(commit):
            longer = commit
        whole[commit] = longer
    return whole


def _require_alike(base: Conditions, head: Conditions) -> None:
    if differences := obstacles(base, head):
        raise NoBaselineError(f"its runs differ: {', '.join(differences)}")


def _merit(stored: Stored) -> tuple[bool, bool, datetime, int]:
    """Lock step sees most, and any comparison more than a lone run. Among equals the later one counts."""
    compared = isinstance(stored, ComparisonSummary)
    paired = isinstance(stored, ComparisonSummary) and stored.method is Method.PAIRED
    return paired, compared, stored.time, stored.id


def _newest_first(groups: Sequence[list[Stored]]) -> list[list[Stored]]:
    """By commit time if all have one, which only runs tell, and then by when each was first measured."""

    def committed(group: list[Stored]) -> list[datetime]:
        return [s.commit_time for s in group if isinstance(s, RunSummary) and s.commit_time][:1]

    def measured(group: list[Stored]) -> tuple[datetime, int]:
        # Uncommitted changes differ from one measurement to the next, so there the last one is the push.
        return (max if group[0].dirty else min)((stored.time, stored.id) for stored in group)

    dated = all(map(committed, groups))
    return sorted(groups, key=lambda group: (committed(group) if dated else [], measured(group)), reverse=True)


def _of_commit(found: Sequence[Stored], commit: str) -> list[Stored]:
    """A commit is asked about as it was committed. Uncommitted changes on top of it count only if that is all."""
    distinct = set(whole_ids(map(commit_of, found)).values())
    if len(distinct) > 1:
        found = [stored for stored in found if commit_of(stored) == commit]
        if not found:
            raise BenchError(f"{commit} is the start of {len(distinct)} commits. Give more of the id")
    clean = {stored.testbed for stored in found if not stored.dirty}
    return [stored for stored in found if not (stored.dirty and stored.testbed in clean)]
