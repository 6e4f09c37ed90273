"""What `bench_core.analysis` makes of the store, worked out when it is needed and kept until the store changes."""

import logging
import threading
from collections.abc import Hashable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from bench_core.analysis import pulls
from bench_core.analysis.baselines import NoBaselineError, against_latest, between_runs
from bench_core.analysis.headlines import outcome
from bench_core.analysis.health import Health, read_health
from bench_core.analysis.policies import project_policy
from bench_core.analysis.pulls import Stored
from bench_core.analysis.trends import Trend, read_trend
from bench_core.errors import BenchError
from bench_core.project.policy import Policy
from bench_core.records import Comparison
from bench_core.store import ComparisonSummary, RunSummary
from bench_dashboard.memo import Later, Memo
from bench_db import SqlStore

Counts = dict[str, int]

OVERVIEW_PULLS = 8
_QUIET_SECONDS = 1.0


@dataclass(frozen=True)
class Counted:
    """A measurement with its verdicts. `counts` is empty for a run without a baseline.

    `newest` marks the measurements of a pull request's newest push.
    """

    stored: Stored
    counts: Later[Counts]
    newest: bool

    @property
    def key(self) -> str:
        return key_of(self.stored)

    @property
    def commit(self) -> str | None:
        return pulls.commit_of(self.stored)


def key_of(stored: Stored) -> str:
    """How an address names a measurement."""
    return f"{pulls.kind_of(stored)}:{stored.id}"


class Findings:
    def __init__(self, store: SqlStore, policy: Policy) -> None:
        """`policy` judges the projects whose runs carry none."""
        self._store = store
        self._fallback = policy
        # The garbage collector walks every row kept here, while a reader waits.
        self._comparisons = Memo[Comparison](10_000, _weight)
        self._trends = Memo[Trend](40_000, lambda trend: len(trend.tracks) + 200)
        self._healths = Memo[Health](200)
        self._counts = Memo[Counts](5000)
        self._worker = ThreadPoolExecutor(1, "findings")
        self._started: dict[Hashable, Future[Any]] = {}
        self._timers: dict[str, threading.Timer] = {}
        self._lock = threading.Lock()

    def close(self) -> None:
        for timer in list(self._timers.values()):
            timer.cancel()
        self._worker.shutdown(cancel_futures=True)

    def policy(self, project: str) -> Policy:
        return project_policy(self._store, project, self._fallback)

    def trend(self, project: str, testbed: str) -> Later[Trend]:
        def read() -> Trend:
            return read_trend(self._store, project, testbed, self.policy(project))

        revision = self._store.revision(project, testbed, mainline=True)
        return Later(self._trends, ("trend", project, testbed), revision, read)

    def health(self, project: str, testbed: str) -> Later[Health]:
        trend = self.trend(project, testbed)

        def read() -> Health:
            return read_health(self._store, project, testbed, trend.now(), self.policy(project))

        return Later(self._healths, ("health", project, testbed), trend.revision, read)

    def standings(self, project: str, numbers: Sequence[int]) -> list[Counted]:
        """Each pull request's standing on each testbed."""
        found = self._store.of_pulls(project, numbers)
        every = [pulls.as_pushes([stored for stored in found if stored.pr == number]) for number in numbers]
        latest = [push.stored for pushes in every for push in pulls.standing(pushes)]
        return self.counted(latest, newest=[pushes[0].stored for pushes in every if pushes])

    def counted(self, found: Sequence[Stored], newest: Sequence[Stored] = ()) -> list[Counted]:
        runs = {stored.testbed: stored for stored in found if isinstance(stored, RunSummary)}
        revisions = {testbed: self._revision(run) for testbed, run in runs.items()}
        listed = []
        for stored in found:
            revision = revisions[stored.testbed] if isinstance(stored, RunSummary) else 0
            counts = Later(self._counts, key_of(stored), revision, partial(self._count, stored))
            if isinstance(stored, ComparisonSummary):
                counts.now()
            listed.append(Counted(stored, counts, any(stored is other for other in newest)))
        return listed

    def comparison(self, comparison_id: int) -> Comparison:
        read = partial(self._store.comparison, comparison_id)
        return self._comparisons.get(comparison_id, self._store.last_edit(), read)

    def against_base(self, stored: Stored) -> Comparison:
        if isinstance(stored, ComparisonSummary):
            return self.comparison(stored.id)
        return self._comparisons.get(
            ("base", stored.id),
            self._revision(stored),
            lambda: pulls.against_base(self._store, stored, self.policy(stored.project)),
        )

    def against_head(self, stored: Stored, latest: RunSummary) -> Comparison:
        if isinstance(stored, RunSummary):
            return self.between(latest, stored)
        return self._comparisons.get(
            ("head", stored.id),
            self._revision(stored),
            lambda: against_latest(self._store, self.comparison(stored.id), self.policy(stored.project)),
        )

    def between(self, base: RunSummary, head: RunSummary) -> Comparison:
        return self._comparisons.get(
            ("between", base.id, head.id),
            self._revision(base),
            lambda: between_runs(self._store, base.id, head.id, self.policy(head.project)),
        )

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
            testbeds = self._store.testbeds(project)
            wanted: list[Later[Any]] = [self.trend(project, name) for name in testbeds]
            wanted += [self.health(project, name) for name in testbeds]
            numbers = self._store.pulls(project, last=OVERVIEW_PULLS)[::-1]
            wanted += [push.counts for push in self.standings(project, numbers)]
            for later in wanted:
                self.start(later)

    def _revision(self, stored: Stored) -> int:
        return self._store.revision(stored.project, stored.testbed)

    def _count(self, stored: Stored) -> Counts:
        try:
            return outcome(stored if isinstance(stored, ComparisonSummary) else self.against_base(stored))
        except NoBaselineError:
            return {}


def _weight(comparison: Comparison) -> int:
    """About how many records it holds."""
    parts = [part for row in comparison.rows for part in (row, row.trial) if part]
    profiles = [part.profile for part in parts if part.profile]
    return 50 + len(parts) + sum(len(profile.stacks) + len(profile.frames) for profile in profiles)


def _log_failure(job: Future[Any]) -> None:
    if not job.cancelled() and job.exception():
        logging.getLogger("uvicorn.error").error("Background work failed", exc_info=job.exception())
