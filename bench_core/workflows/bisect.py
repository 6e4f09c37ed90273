"""`bench bisect`: the first commit between a good one and a bad one that is slow, or worse in another metric."""

import math
import shlex
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from bench_core.analysis.headlines import by_urgency
from bench_core.errors import BenchError
from bench_core.judge.metrics import METRIC_VERDICTS
from bench_core.measure.session import DoesNotRun, Progress, Scope, Session
from bench_core.metrics import BUILT_IN, GPU_MEMORY, PEAK_MEMORY, TIME
from bench_core.project.context import Context
from bench_core.project.git import Repository
from bench_core.project.origin import Origin, find_origin
from bench_core.project.policy import Policy, failing_rows, offences
from bench_core.project.revisions import identified
from bench_core.project.rules import Overrules, binding_rules
from bench_core.records import Comparison, MetricVerdict, Row, Verdict
from bench_core.report import answers
from bench_core.workflows.compare import paired_comparison
from bench_core.workflows.frontend import Frontend
from bench_core.workflows.suite import SuiteOptions, find_suite

_MOST_TRACKED = 5
_MEMORY = (PEAK_MEMORY.name, GPU_MEMORY.name)


@dataclass(frozen=True)
class Followed:
    """What a search goes by: the time, or else the `metric` of that name."""

    metric: str | None = None

    @property
    def bad(self) -> str:
        return "bad" if self.metric else "slow"

    @property
    def worse(self) -> str:
        return f"worse in {self.metric}" if self.metric else "slower"

    def verdict(self, row: Row) -> MetricVerdict | None:
        """In a metric's words, also for the time. None where the row has no answer."""
        if self.metric is None:
            return None if row.change is None else METRIC_VERDICTS.get(row.verdict)
        found = row.metrics.get(self.metric)
        return found.verdict if found and (found.verdict is MetricVerdict.WORSE or self.move(row) is not None) else None

    def move(self, row: Row) -> float | None:
        """How far head is from base: a log ratio of times, or a difference in the metric's unit."""
        if self.metric is None:
            return None if row.change is None else math.log1p(row.change)
        found = row.metrics.get(self.metric)
        return None if not found or found.base is None or found.head is None else found.head - found.base

    def flagged(self, comparison: Comparison) -> list[Row]:
        """The rows that got worse and are not muted, the worst first."""
        rows = [row for row in by_urgency(comparison.rows) if self.verdict(row) is MetricVerdict.WORSE]
        if metric := self.metric:
            rows.sort(key=lambda row: row.metrics[metric].change or -1.0)
        return [row for row in rows if not row.muted]


@dataclass(frozen=True)
class Culprit:
    """`suspects` ends with the first commit known to be bad; those before it do not run.

    `comparison` holds that commit against the last good one. `unexplained` names what got worse elsewhere.
    """

    suspects: list[str]
    comparison: Comparison
    unexplained: tuple[str, ...] = ()
    followed: Followed = Followed()


def bisect(
    context: Context,
    frontend: Frontend,
    good: str,
    bad: str,
    options: SuiteOptions,
    typed: Overrules,
    metric: str | None = None,
) -> None:
    """Without a `metric` it follows the time, or if nothing is slower, a metric that is worse."""
    repository = context.require_repository()
    suite, policy = find_suite(context, options), binding_rules(context, typed).policy
    known = [TIME.name, *(name for name in BUILT_IN if suite.settings.memory or name not in _MEMORY)]
    if metric is not None and metric not in (known := [*known, *suite.settings.metrics]):
        raise BenchError(f"--metric: {metric!r} is not measured here. The metrics are {', '.join(known)}")
    origin = find_origin(repository, suite.folder, suite.settings)
    with frontend.progress() as progress, Session(suite, progress) as session:
        search = Bisection(repository, session, origin, policy, progress)
        culprit = search.run(repository.resolve(good), repository.resolve(bad), metric)

    followed = culprit.followed
    *broken, first = (f"{commit} {repository.subject(commit)}" for commit in culprit.suspects)
    if not followed.flagged(culprit.comparison):
        frontend.show(culprit.comparison)
        raise BenchError(
            f"the search ended at {first}, but that commit alone is not {followed.worse}. "
            f"The {'change' if followed.metric else 'slowdown'} may have built up in small steps; "
            "try a lower --threshold"
        )
    notes = [f"The first {f'commit that is {followed.worse}' if followed.metric else 'slow commit'} is {first}"]
    if broken:
        notes[0] += f", or one of those just before it that do not run: {'; '.join(broken)}"
    if culprit.unexplained:
        command = ["bench", "bisect", culprit.suspects[-1][:8], bad]
        command += ["--metric", followed.metric] if followed.metric else []
        notes.append(f"It does not explain {', '.join(culprit.unexplained)}. Search on with: {shlex.join(command)}")
    frontend.show(culprit.comparison.replace(notes=notes))


def narrow(commits: Sequence[str], is_slow: Callable[[str], bool | None]) -> tuple[int, int]:
    """Positions of the last good and the first slow commit. The first is good, the last slow, and None skips."""
    good, slow = 0, len(commits) - 1
    skipped: set[int] = set()
    while untried := [position for position in range(good + 1, slow) if position not in skipped]:
        position = untried[len(untried) // 2]
        answer = is_slow(commits[position])
        if answer is None:
            skipped.add(position)
        elif answer:
            slow = position
        else:
            good = position
    return good, slow


class Bisection:
    """Every commit is measured in lock step with the good one, on the benchmarks that got worst."""

    def __init__(
        self, repository: Repository, session: Session, origin: Origin, policy: Policy, progress: Progress
    ) -> None:
        self._repository, self._session, self._origin = repository, session, origin
        self._policy, self._progress = policy, progress
        self._followed = Followed()
        self._tracked: dict[str, float | None] = {}

    def run(self, good: str, bad: str, metric: str | None = None) -> Culprit:
        if good == bad or self._repository.merge_base(good, bad) != good:
            raise BenchError(f"GOOD ({good[:8]}) must be an ancestor of BAD ({bad[:8]})")
        overall = self._compare(good, bad, None)
        self._followed = followed = _choose(overall, metric)
        worse = followed.flagged(overall)
        if not worse and (tried := failing_rows(overall, [followed.metric or Verdict.SLOWER])):
            raise BenchError(
                f"{tried[0].name} got {followed.worse}, but the benchmark itself changes in this range, so the search "
                "cannot follow it. Try single commits with `bench compare --benchmarks base`"
            )
        if not worse:
            tally = "" if followed.metric else answers.tally(overall.counts)
            raise BenchError(f"nothing is {followed.worse} at {bad[:8]} than at {good[:8]}. {tally}".rstrip())
        if followed.metric:
            self._progress.say(f"Following {followed.metric}.")
        if followed.metric not in _MEMORY:
            self._session.leave_out_memory()
        self._tracked = {row.name: followed.move(row) for row in worse[:_MOST_TRACKED]}
        last_good, suspects = self._search(good, good, bad)
        if (last_good, suspects[-1]) == (good, bad):
            return Culprit(suspects, overall, followed=followed)
        step = self._compare(last_good, suspects[-1], self._tracked)
        explained = {row.name for row in step.rows if followed.verdict(row) is not MetricVerdict.SAME}
        return Culprit(suspects, step, tuple(name for name in self._tracked if name not in explained), followed)

    def _search(self, reference: str, good: str, bad: str) -> tuple[str, list[str]]:
        """Search the first parents, and then the branch that a guilty merge brought in."""
        listed = self._repository.git("rev-list", "--first-parent", "--reverse", f"{good}..{bad}").split()
        commits = [good, *listed]
        last, first = narrow(commits, lambda commit: self._is_slow(reference, commit))
        merged = self._repository.lookup(f"{commits[first]}^2")
        if merged and first == last + 1:
            fork = self._repository.ask("merge-base", commits[last], merged)
            if fork and fork != merged and self._is_slow(fork, merged):
                return self._search(fork, fork, merged)
        return commits[last], commits[last + 1 : first + 1]

    def _is_slow(self, reference: str, commit: str) -> bool | None:
        try:
            rows = self._compare(reference, commit, self._tracked).rows
        except DoesNotRun as error:
            self._progress.say(str(error).partition("\n")[0].removesuffix(" Its output:"))
            rows = ()
        measured = [row for row in rows if self._followed.verdict(row)]
        slow = any(self._is_worse(row) for row in measured)
        # A commit can be cleared only if every tracked benchmark ran.
        answer = slow if slow or len(measured) == len(self._tracked) else None
        word = {True: self._followed.bad, False: "good", None: "does not run; stepping over it"}[answer]
        self._progress.say(f"{commit[:8]} {self._repository.subject(commit)}: {word}")
        return answer

    def _is_worse(self, row: Row) -> bool:
        """An unsure row goes to whichever end of the range it is nearer to."""
        verdict, whole = self._followed.verdict(row), self._tracked[row.name]
        nearer_to_bad = bool(whole and (self._followed.move(row) or 0.0) / whole > 0.5)
        return verdict is MetricVerdict.WORSE or (verdict is MetricVerdict.UNSURE and nearer_to_bad)

    def _compare(self, old: str, new: str, only: Collection[str] | None) -> Comparison:
        measured = self._session.compare(old, new, self._policy, Scope(only=only, trials=only is None))
        if measured.interruption:
            raise measured.interruption
        base, head = identified(measured.base, old, self._repository), identified(measured.head, new, self._repository)
        return paired_comparison(measured, self._origin, self._policy, base=base, head=head)


def _choose(overall: Comparison, metric: str | None) -> Followed:
    if metric is not None:
        return Followed(None if metric == TIME.name else metric)
    if failing_rows(overall, [Verdict.SLOWER]):
        return Followed()
    worse = (name for row in overall.rows if not row.muted for name in row.metrics if name in offences(row))
    return Followed(next(worse, None))
