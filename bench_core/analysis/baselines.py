"""Which stored runs a run is compared with."""

from collections.abc import Sequence
from functools import partial

from bench_core import wording
from bench_core.analysis.chained import MOST_LINKS, Path, along, as_paired, find_path, rebased
from bench_core.analysis.conditions import Conditions, distinction, obstacles
from bench_core.analysis.matching import match_head, match_runs
from bench_core.analysis.readings import MetricHistory
from bench_core.analysis.runs import compare_runs, judge_matches
from bench_core.analysis.timeline import one_per_commit
from bench_core.analysis.trials import as_reported
from bench_core.judge.history import WINDOW, History
from bench_core.project.policy import Policy
from bench_core.records import Comparison, Method, Run, Verdict
from bench_core.store import NotFoundError, RunSummary, Store

__all__ = ["NoBaselineError", "against_baseline", "against_latest", "between_runs", "latest_run"]

# How many runs are looked through for ones from a like machine, where a testbed has several kinds.
_SEARCHED = 4 * WINDOW


class NoBaselineError(NotFoundError):
    """The store holds no run to compare with."""


def against_baseline(store: Store, run_id: int, policy: Policy) -> Comparison:
    """A stored run against the default branch's run at its base commit, or at the nearest measured ancestor.

    A run from a like machine is preferred to a nearer one that cannot be compared. A paired run is held against the
    commit that it was paired with.
    """
    head = store.run(run_id)
    if head.paired and head.base in (None, head.paired[0]):
        found = store.runs(head.project, testbed=head.testbed, commits=head.paired[:1], dirty=False)
        if found and (compared := _between(store, found[-1].id, head, policy)).method is Method.PAIRED:
            return compared
    lineage = _lineage(head)
    candidates = _candidates(store, head, run_id, lineage)
    if not candidates:
        where = f"at {wording.short_commit(lineage[0])} or a known ancestor" if lineage else "before this one"
        raise NoBaselineError(
            f"there is no baseline: testbed {head.testbed!r} has no run of the default branch {where}. "
            "Store one with `bench run` or `bench ingest`"
        )
    base = _first_comparable(candidates, head)
    notes = _no_like_run(base, head)
    if not lineage:
        notes.append("The run names no base commit, so the default branch's nearest run in time stands in.")
        if not head.mainline:
            notes[-1] += " That may hold changes which this run lacks; `bench ingest --base` rules that out."
    elif not _same_commit(base.commit, lineage[0]):
        notes.append(
            f"The base commit {wording.short_commit(lineage[0])} has no comparable run, so this is against "
            f"its nearest measured ancestor, {wording.short_commit(base.commit or '')}."
        )
    notes += _unjudged(store, base, head)
    run = store.run(base.id)
    return _noted(compare_runs(run, head, policy, *_history(store, base.id, run)), notes)


def latest_run(store: Store, project: str, testbed: str, head: Conditions) -> RunSummary:
    """The default branch's newest run: one that `head` can be compared with, and a clean one, if there is such."""
    newest = partial(store.runs, project, testbed=testbed, mainline=True)
    runs = newest(last=1)
    if not _any_fit(runs, head):
        runs = newest(last=_SEARCHED)
    if not runs:
        raise NoBaselineError(
            f"there is no baseline: testbed {testbed!r} has no run of the default branch. Store one with `bench run`"
        )
    return _first_comparable(_best_first(runs), head)


def paired_latest(store: Store, comparison: Comparison) -> tuple[RunSummary, Path] | None:
    """The default branch's newest paired run, if lock step leads to it from the base of a lock-step comparison."""
    if comparison.method is not Method.PAIRED or comparison.base.dirty:
        return None
    newest = partial(store.runs, comparison.project, testbed=comparison.testbed, mainline=True, dirty=False)
    latest = newest(last=1)
    if not latest or not latest[0].paired:
        return None
    path = find_path(newest(last=MOST_LINKS), comparison.base.commit, latest[0].commit)
    return None if path is None else (latest[0], path)


def against_latest(store: Store, comparison: Comparison, policy: Policy) -> Comparison:
    """The head side of a comparison against the default branch's latest comparable run on its testbed."""
    chain = paired_latest(store, comparison)
    latest = chain[0] if chain else latest_run(store, comparison.project, comparison.testbed, comparison.head)
    if all(row.verdict is Verdict.REMOVED for row in comparison.rows):
        raise NoBaselineError("the head side has no benchmarks to compare")
    base = store.run(latest.id)
    matches = match_head(base, comparison)
    rows = rebased(store, matches, as_reported(comparison), chain[1], policy) if chain else {}
    compared = judge_matches(base, comparison, matches | rows, policy, *_history(store, latest.id, base))
    if rows:
        how = "The default branch's side comes from its lock-step history, so the machine does not matter."
        compared = as_paired(compared, rows, matches, how)
        notes = ["Changes include what the default branch gained since."]
    else:
        notes = [
            *_no_like_run(latest, comparison.head),
            "The two sides were not measured together, and changes include what the default branch gained since.",
        ]
    on_neither = {row.name for row in comparison.rows if row.base is None and row.head is None}
    if any(row.name in on_neither and row.base is not None for row in compared.rows):
        notes.append("Where the head has no number, the reason is from the comparison with its own base.")
    return _noted(compared, notes)


def between_runs(store: Store, base_id: int, head_id: int, policy: Policy) -> Comparison:
    """Any two stored runs: through lock step if that joins them, and else by the history up to the first."""
    return _between(store, base_id, store.run(head_id), policy)


def _between(store: Store, base_id: int, head: Run, policy: Policy) -> Comparison:
    base = store.run(base_id)
    matches, path = match_runs(base, head), _path(store, base, head) or ()
    rows = along(store, matches, path, policy)
    compared = judge_matches(base, head, matches | rows, policy, *_history(store, base_id, base))
    way = "in lock step" if len(path) == 1 else f"through a chain of {len(path)} lock-step comparisons"
    how = f"The two commits were compared {way}, so their machines do not matter."
    return as_paired(compared, rows, matches, how) if rows else compared


def _path(store: Store, base: Run, head: Run) -> Path | None:
    ends = [run.commit for run in (base, head) if run.commit and not run.dirty]
    if len(ends) < 2 or not (base.paired or head.paired) or base.testbed != head.testbed:
        return None
    of_testbed = partial(store.runs, head.project, testbed=head.testbed)
    own = of_testbed(commits=ends)
    if not own:  # Both are deleted.
        return None
    direct = find_path(own, *ends)
    return direct or find_path([*of_testbed(mainline=True, before=own[-1].id, last=MOST_LINKS), *own], *ends)


def _noted(comparison: Comparison, notes: Sequence[str]) -> Comparison:
    return comparison.replace(notes=(*notes, *comparison.notes))


def _lineage(run: Run) -> list[str]:
    """The base commit and then its known ancestors, nearest first."""
    line = [run.commit, *run.ancestors] if run.dirty and run.commit else list(run.ancestors)
    if run.base is None:
        return line
    return line[line.index(run.base) :] if run.base in line else [run.base, *run.ancestors]


def _candidates(store: Store, head: Run, run_id: int, lineage: list[str]) -> list[RunSummary]:
    """The runs that could be the baseline, best first. Ancestors are read only if the base itself has no fit one."""
    if not lineage:
        return [run for run in _earlier(store, head, run_id) if run.id != run_id]
    nearest = [run for run in _at_commits(store, head, lineage[:1]) if run.id != run_id]
    if _any_fit(nearest, head):
        return nearest
    return [run for run in _at_commits(store, head, lineage) if run.id != run_id]


def _at_commits(store: Store, head: Run, lineage: list[str]) -> list[RunSummary]:
    """Runs of the lineage: clean before dirty, then near before far, then new before old."""

    def distance(run: RunSummary) -> int | None:
        return next((at for at, commit in enumerate(lineage) if _same_commit(run.commit, commit)), None)

    ranked = []
    for run in reversed(store.runs(head.project, testbed=head.testbed, commits=lineage)):
        # A base named outright may lie on any branch of this repository, but never in a pull request.
        named = _same_commit(run.commit, head.base) and run.pr is None and ":" not in (run.branch or "")
        if (run.mainline or named) and (at := distance(run)) is not None:
            ranked.append(((run.dirty, at, not run.mainline), run))
    return [run for _, run in sorted(ranked, key=lambda entry: entry[0])]


def _earlier(store: Store, head: Run, run_id: int) -> list[RunSummary]:
    """Without ancestry: the default branch's runs of other commits before this one, newest first."""
    runs = store.runs(head.project, testbed=head.testbed, mainline=True, before=run_id, last=_SEARCHED)
    if not runs and not head.mainline:
        runs = store.runs(head.project, testbed=head.testbed, mainline=True)[:1]
    others = [run for run in runs if run.commit is None or run.commit != head.commit]
    return _best_first(others or runs)


def _best_first(runs: Sequence[RunSummary]) -> list[RunSummary]:
    """Clean before dirty, then new before old."""
    return [run for dirty in (False, True) for run in reversed(runs) if run.dirty is dirty]


def _any_fit(runs: Sequence[RunSummary], head: Conditions) -> bool:
    """Whether one is clean and comparable, so that no run further back could be a better baseline."""
    return any(not run.dirty and not obstacles(run, head) for run in runs)


def _first_comparable(candidates: Sequence[RunSummary], head: Conditions) -> RunSummary:
    return next((run for run in candidates if not obstacles(run, head)), candidates[0])


def _no_like_run(base: RunSummary, head: Conditions) -> list[str]:
    return ["There is no baseline from a like machine, Python and protocol."] if obstacles(base, head) else []


def _unjudged(store: Store, base: RunSummary, head: Run) -> list[str]:
    """A note if the same commit has runs in other settings, whose regressions this comparison cannot show."""
    runs = store.runs(head.project, testbed=head.testbed, commits=[head.commit]) if head.commit else []
    others = dict.fromkeys(filter(None, (distinction(run, [head]) for run in runs if run.id != base.id)))
    if not others:
        return []
    return [f"This commit's runs with {'; '.join(others)} are left out. Give each setting its own --testbed."]


def _same_commit(stored: str | None, wanted: str | None) -> bool:
    return stored is not None and wanted is not None and stored.startswith(wanted)


def _history(store: Store, base_id: int, base: Run) -> tuple[History, MetricHistory]:
    """The values of like runs on the default branch, one per commit, ending with the base's own."""
    for last in (WINDOW, _SEARCHED):
        earlier = store.runs(base.project, testbed=base.testbed, mainline=True, before=base_id, last=last)
        alike = one_per_commit([run for run in earlier if _shares_history(run, base)])
        if len(alike) == WINDOW or len(earlier) < last:
            break
    ids = [*(run.id for run in alike), base_id][-WINDOW:]
    others = store.values(ids, metrics=True) if any(result.metrics for result in base.results) else {}
    return (
        {(series.name, series.unit): values for series, values in store.values(ids).items()},
        {(series.name, series.metric or "", series.unit): values for series, values in others.items()},
    )


def _shares_history(run: RunSummary, base: Run) -> bool:
    return (
        run.protocol == base.protocol
        and not obstacles(run, base)
        and (base.dirty or not run.dirty)
        and (run.commit is None or run.commit != base.commit)
    )
