"""The first slow commit between a good one and a bad one."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from bench_core.analysis.headlines import by_urgency
from bench_core.errors import BenchError
from bench_core.measure.session import DoesNotRun, Progress, Session, Suite
from bench_core.project.git import Repository
from bench_core.project.origin import Origin
from bench_core.project.policy import Policy
from bench_core.records import Comparison, Method, Row, Verdict
from bench_core.report import answers
from bench_core.workflows.compare import side

_MOST_TRACKED = 5


@dataclass(frozen=True)
class Finding:
    """`suspects` ends with the first commit known to be slow; those before it do not run.

    `comparison` holds that commit against the last good one. `unexplained` names what got slower elsewhere.
    """

    suspects: list[str]
    comparison: Comparison
    unexplained: tuple[str, ...] = ()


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
        self, repository: Repository, suite: Suite, origin: Origin, policy: Policy, progress: Progress
    ) -> None:
        self._repository, self._suite, self._origin = repository, suite, origin
        self._policy, self._progress = policy, progress
        self._tracked: dict[str, float] = {}

    def run(self, good: str, bad: str) -> Finding:
        if good == bad or self._repository.merge_base(good, bad) != good:
            raise BenchError(f"GOOD ({good[:8]}) must be an ancestor of BAD ({bad[:8]})")
        with Session(self._suite, self._progress) as session:
            overall = self._compare(session, good, bad, None)
            slower = [row for row in by_urgency(overall.rows) if row.verdict is Verdict.SLOWER and not row.muted]
            if not slower:
                raise BenchError(f"nothing is slower at {bad[:8]} than at {good[:8]}. {answers.tally(overall.counts)}")
            self._tracked = {row.name: row.change or 0.0 for row in slower[:_MOST_TRACKED]}
            last_good, suspects = self._search(session, good, good, bad)
            if (last_good, suspects[-1]) == (good, bad):
                return Finding(suspects, overall)
            step = self._compare(session, last_good, suspects[-1], self._tracked)
        explained = {row.name for row in step.rows if row.verdict is not Verdict.SAME}
        return Finding(suspects, step, tuple(name for name in self._tracked if name not in explained))

    def _search(self, session: Session, reference: str, good: str, bad: str) -> tuple[str, list[str]]:
        """Search the first parents, and then the branch that a guilty merge brought in."""
        listed = self._repository.git("rev-list", "--first-parent", "--reverse", f"{good}..{bad}").split()
        commits = [good, *listed]
        last, first = narrow(commits, lambda commit: self._is_slow(session, reference, commit))
        merged = self._repository.lookup(f"{commits[first]}^2")
        if merged and first == last + 1:
            fork = self._repository.ask("merge-base", commits[last], merged)
            if fork and fork != merged and self._is_slow(session, fork, merged):
                return self._search(session, fork, fork, merged)
        return commits[last], commits[last + 1 : first + 1]

    def _is_slow(self, session: Session, reference: str, commit: str) -> bool | None:
        try:
            rows = self._compare(session, reference, commit, self._tracked).rows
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

    def _compare(self, session: Session, old: str, new: str, only: Collection[str] | None) -> Comparison:
        measured = session.compare(old, new, self._policy, only=only)
        return Comparison(
            method=Method.PAIRED,
            threshold=self._policy.threshold,
            project=self._origin.project,
            testbed=self._origin.testbed,
            base=side(self._repository, old, measured.base),
            head=side(self._repository, new, measured.head),
            rows=tuple(measured.rows),
        )
