"""Verdicts and shifts, worked out from the store when they are needed and kept until it changes."""

import logging
import threading
from collections.abc import Hashable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any

from bench_core.analysis.baselines import NoBaselineError, against_baseline, against_latest, between_runs
from bench_core.analysis.conditions import Conditions, obstacles
from bench_core.errors import BenchError
from bench_core.project.policy import Policy
from bench_core.records import Comparison, Verdict
from bench_core.store import ComparisonSummary, RunSummary
from bench_dashboard.memo import Later, Memo
from bench_dashboard.trend import Trend, read_trend
from bench_db import SqlStore

Counts = dict[Verdict, int]
Stored = RunSummary | ComparisonSummary

OVERVIEW_PULLS = 8
_MAX_PUSHES = 100
_LATEST_RUNS = 120
_QUIET_SECONDS = 1.0


@dataclass(frozen=True)
class Push:
    """One measurement of a pull request on one testbed. `counts` is empty for a run without a baseline."""

    stored: Stored
    counts: Later[Counts]

    @property
    def kind(self) -> str:
        return "run" if isinstance(self.stored, RunSummary) else "comparison"

    @property
    def key(self) -> str:
        return f"{self.kind}:{self.stored.id}"

    @property
    def commit(self) -> str | None:
        return self.stored.commit if isinstance(self.stored, RunSummary) else self.stored.head


def latest_per_testbed(pushes: list[Push]) -> list[Push]:
    latest = {push.stored.testbed: push for push in reversed(pushes)}
    return [latest[testbed] for testbed in sorted(latest)]


class Findings:
    def __init__(self, store: SqlStore, policy: Policy) -> None:
        self._store = store
        self._policy = policy
        # The garbage collector walks every row kept here, while a reader waits.
        self._comparisons = Memo[Comparison](10_000, lambda comparison: len(comparison.rows) + 50)
        self._trends = Memo[Trend](40_000, lambda trend: len(trend.tracks) + 200)
        self._counts = Memo[Counts](5000)
        self._worker = ThreadPoolExecutor(1, "findings")
        self._started: dict[Hashable, Future[Any]] = {}
        self._timers: dict[str, threading.Timer] = {}
        self._lock = threading.Lock()

    def close(self) -> None:
        for timer in list(self._timers.values()):
            timer.cancel()
        self._worker.shutdown(cancel_futures=True)

    def trend(self, project: str, testbed: str) -> Later[Trend]:
        read = partial(read_trend, self._store, project, testbed, self._policy)
        revision = self._store.revision(project, testbed, mainline=True)
        return Later(self._trends, ("trend", project, testbed), revision, read)

    def pushes(self, project: str, number: int) -> list[Push]:
        """A pull request's comparisons and runs, newest first."""
        found: list[Stored] = [
            *self._store.runs(project, pr=number, last=_MAX_PUSHES),
            *self._store.comparisons(project, pr=number, last=_MAX_PUSHES),
        ]
        return self._with_counts(sorted(found, key=_age, reverse=True))

    def latest_pushes(self, project: str, numbers: Sequence[int]) -> list[Push]:
        """Each pull request's newest measurement on each testbed."""
        found = sorted(self._store.latest_of_pulls(project, numbers), key=_age)
        places = {number: place for place, number in enumerate(numbers)}
        latest = {(places[stored.pr or 0], stored.testbed): stored for stored in found}
        return self._with_counts([latest[key] for key in sorted(latest)])

    def comparison(self, comparison_id: int) -> Comparison:
        return self._comparisons.get(comparison_id, 0, partial(self._store.comparison, comparison_id))

    def against_base(self, stored: Stored) -> Comparison:
        if isinstance(stored, ComparisonSummary):
            return self.comparison(stored.id)
        judge = partial(against_baseline, self._store, stored.id, self._policy)
        return self._comparisons.get(("base", stored.id), self._revision(stored), judge)

    def latest_run(self, stored: Stored, setting: Conditions) -> RunSummary:
        """The default branch's newest run that can be compared, or else `NoBaselineError` with the reason."""
        for last in (1, _LATEST_RUNS):
            runs = self._store.runs(stored.project, testbed=stored.testbed, mainline=True, dirty=False, last=last)
            if not runs:
                raise NoBaselineError("the default branch has no run on this testbed")
            if like := next((run for run in reversed(runs) if not obstacles(run, setting)), None):
                return like
        raise NoBaselineError(f"its runs differ: {', '.join(obstacles(runs[-1], setting))}")

    def against_head(self, stored: Stored, latest: RunSummary) -> Comparison:
        if isinstance(stored, RunSummary):
            return self.between(latest, stored)
        return self._comparisons.get(
            ("head", stored.id),
            self._revision(stored),
            lambda: against_latest(self._store, self.comparison(stored.id), self._policy),
        )

    def between(self, base: RunSummary, head: RunSummary) -> Comparison:
        judge = partial(between_runs, self._store, base.id, head.id, self._policy)
        return self._comparisons.get(("between", base.id, head.id), self._revision(base), judge)

    def start(self, later: Later[Any]) -> Future[Any]:
        """Work a value out in the background, unless that has begun already."""
        with self._lock:
            self._started = {key: job for key, job in self._started.items() if not job.done()}
            if later.key not in self._started:
                self._started[later.key] = self._worker.submit(later.now)
                self._started[later.key].add_done_callback(_log_failure)
            return self._started[later.key]

    def prepare_soon(self, *projects: str) -> None:
        """Once uploads have paused, work out what the projects' overviews show, ahead of the first reader."""
        for project in projects:
            if project in self._timers:
                self._timers[project].cancel()
            timer = self._timers[project] = threading.Timer(_QUIET_SECONDS, self._prepare, [project])
            timer.daemon = True
            timer.start()

    def _prepare(self, project: str) -> None:
        # The database may be away, or the server stopping. A page that needs these will ask again.
        with suppress(BenchError, RuntimeError):
            wanted: list[Later[Any]] = [self.trend(project, name) for name in self._store.testbeds(project)]
            numbers = self._store.pulls(project, last=OVERVIEW_PULLS)[::-1]
            wanted += [push.counts for push in self.latest_pushes(project, numbers)]
            for later in wanted:
                self.start(later)

    def _revision(self, stored: Stored) -> int:
        return self._store.revision(stored.project, stored.testbed)

    def _with_counts(self, found: Sequence[Stored]) -> list[Push]:
        runs = {stored.testbed: stored for stored in found if isinstance(stored, RunSummary)}
        revisions = {testbed: self._revision(run) for testbed, run in runs.items()}
        pushes = []
        for stored in found:
            count = partial(self._count, stored)
            if isinstance(stored, RunSummary):
                counts = Later(self._counts, ("run", stored.id), revisions[stored.testbed], count)
            else:
                counts = Later(self._counts, ("comparison", stored.id), 0, count)
                counts.now()
            pushes.append(Push(stored, counts))
        return pushes

    def _count(self, stored: Stored) -> Counts:
        try:
            return (stored if isinstance(stored, ComparisonSummary) else self.against_base(stored)).counts
        except NoBaselineError:
            return {}


def _age(stored: Stored) -> tuple[datetime, bool, int]:
    return stored.time, isinstance(stored, ComparisonSummary), stored.id


def _log_failure(job: Future[Any]) -> None:
    if not job.cancelled() and job.exception():
        logging.getLogger("uvicorn.error").error("Background work failed", exc_info=job.exception())
