"""`bench bisect`: the first slow commit between a good one and a bad one."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from bench_core.analysis.headlines import by_urgency
from bench_core.errors import BenchError
from bench_core.measure.session import DoesNotRun, Progress, Scope, Session
from bench_core.project.context import Context
from bench_core.project.git import Repository
from bench_core.project.origin import Origin, find_origin
from bench_core.project.policy import Policy, failing_rows
from bench_core.project.revisions import identified
from bench_core.project.rules import Overrules, binding_rules
from bench_core.records import Comparison, Row, Verdict
from bench_core.report import answers
from bench_core.workflows.compare import paired_comparison
from bench_core.workflows.frontend import Frontend
from bench_core.workflows.suite import SuiteOptions, find_suite

_MOST_TRACKED = 5


@dataclass(frozen=True)
class Culprit:
    """`suspects` ends with the first commit known to be slow; those before it do not run.

    `comparison` holds that commit against the last good one. `unexplained` names what got slower elsewhere.
    """

    suspects: list[str]
    comparison: Comparison
    unexplained: tuple[str, ...] = ()


def bisect(context: Context, frontend: Frontend, good: str, bad: str, options: SuiteOptions, typed: Overrules) -> None:
    repository = context.require_repository()
    suite, policy = find_suite(context, options), binding_rules(context, typed).policy
    origin = find_origin(repository, suite.folder, suite.settings)
    with frontend.progress() as progress, Session(suite, progress) as session:
        search = Bisection(repository, session, origin, policy, progress)
        culprit = search.run(repository.resolve(good), repository.resolve(bad))

    *broken, first = (f"{commit} {repository.subject(commit)}" for commit in culprit.suspects)
    if not culprit.comparison.counts[Verdict.SLOWER]:
        frontend.show(culprit.comparison)
        raise BenchError(
            f"the search ended at {first}, but that commit alone is not slower. "
            "The slowdown may have built up in small steps; try a lower --threshold"
        )
    notes = [f"The first slow commit is {first}"]
    if broken:
        notes[0] += f", or one of those just before it that do not run: {'; '.join(broken)}"
    if culprit.unexplained:
        notes.append(
            f"It does not explain {', '.join(culprit.unexplained)}. "
            f"Search on with: bench bisect {culprit.suspects[-1][:8]} {bad}"
        )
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
    """Every commit is measured in lock step with the good one, on the benchmarks that got slowest."""

    def __init__(
        self, repository: Repository, session: Session, origin: Origin, policy: Policy, progress: Progress
    ) -> None:
        self._repository, self._session, self._origin = repository, session, origin
        self._policy, self._progress = policy, progress
        self._tracked: dict[str, float] = {}

    def run(self, good: str, bad: str) -> Culprit:
        if good == bad or self._repository.merge_base(good, bad) != good:
            raise BenchError(f"GOOD ({good[:8]}) must be an ancestor of BAD ({bad[:8]})")
        overall = self._compare(good, bad, None)
        slower = [row for row in by_urgency(overall.rows) if row.verdict is Verdict.SLOWER and not row.muted]
        if not slower and (tried := failing_rows(overall, [Verdict.SLOWER])):
            raise BenchError(
                f"{tried[0].name} got slower, but the benchmark itself changes in this range, so the search cannot "
                "follow it. Try single commits with `bench compare --benchmarks base`"
            )
        if not slower:
            raise BenchError(f"nothing is slower at {bad[:8]} than at {good[:8]}. {answers.tally(overall.counts)}")
        self._tracked = {row.name: row.change or 0.0 for row in slower[:_MOST_TRACKED]}
        last_good, suspects = self._search(good, good, bad)
        if (last_good, suspects[-1]) == (good, bad):
            return Culprit(suspects, overall)
        step = self._compare(last_good, suspects[-1], self._tracked)
        explained = {row.name for row in step.rows if row.verdict is not Verdict.SAME}
        return Culprit(suspects, step, tuple(name for name in self._tracked if name not in explained))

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
        measured = [row for row in rows if row.change is not None]
        slow = any(self._shows_slowdown(row) for row in measured)
        # A commit can be cleared only if every tracked benchmark ran.
        answer = slow if slow or len(measured) == len(self._tracked) else None
        word = {True: "slow", False: "good", None: "does not run; stepping over it"}[answer]
        self._progress.say(f"{commit[:8]} {self._repository.subject(commit)}: {word}")
        return answer

    def _shows_slowdown(self, row: Row) -> bool:
        """An unsure row goes to whichever end of the range it is nearer to."""
        nearer_to_bad = math.log1p(row.change or 0.0) < math.log1p(self._tracked[row.name]) / 2
        return row.verdict is Verdict.SLOWER or (row.verdict is Verdict.UNSURE and nearer_to_bad)

    def _compare(self, old: str, new: str, only: Collection[str] | None) -> Comparison:
        measured = self._session.compare(old, new, self._policy, Scope(only=only, trials=only is None))
        if measured.interruption:
            raise measured.interruption
        base, head = identified(measured.base, old, self._repository), identified(measured.head, new, self._repository)
        return paired_comparison(measured, self._origin, self._policy, base=base, head=head)
