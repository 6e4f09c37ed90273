"""Two copies, measured in lock step and judged."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace

from bench_core.analysis.shards import shard_names
from bench_core.measure import results
from bench_core.measure.explain.explainer import Explainer
from bench_core.measure.metrics.compared import Metrics
from bench_core.measure.progress import Progress
from bench_core.measure.reach.difference import Difference
from bench_core.measure.reach.tracing import Reach, find_reach
from bench_core.measure.schedule.evidence import Evidence
from bench_core.measure.schedule.looks import Family, Schedule
from bench_core.measure.schedule.pairs import Pairs
from bench_core.measure.schedule.plan import Earlier, Plan
from bench_core.measure.scope import Scope
from bench_core.measure.trees.copies import BASE, HEAD, DoesNotRun
from bench_core.project.policy import Policy, matches
from bench_core.project.settings import Settings
from bench_core.records import Row, Shard, Verdict

_CUT_SHORT = "Measuring was cut short before it could be judged."
_UNTRACED = "The cause was not traced: it seems to run no changed code. Its screen was off, so it was measured in full."


class LockStep:
    """Measures what `pairs` has collected, or the part of it that `scope` names.

    `others` counts the rows outside it with which it shares the chance of a false flag.
    """

    def __init__(
        self, pairs: Pairs, settings: Settings, policy: Policy, scope: Scope, *, progress: Progress, others: int = 0
    ) -> None:
        shard, only = scope.shard, scope.only
        names = [name for name in {**pairs.found[HEAD], **pairs.found[BASE]} if only is None or name in only]
        chosen = shard_names(names, *shard, scope.costs) if shard else set(names)
        self._plans = {name: Plan(exclusive=_is_exclusive(name, pairs, settings)) for name in names}
        # The first pair must meet what the benchmarks that are not measured here leave behind.
        earlier = Earlier.FILE if shard is None and only is None else Earlier.SUITE
        self.evidence = {n: Evidence(replace(plan, earlier=earlier)) for n, plan in self._plans.items() if n in chosen}
        self.shard = Shard(index=shard[0], count=shard[1], rows=len(names)) if shard else None
        self.pairs = pairs
        self.reach = Reach({})
        self.size = len(names)
        self._policy, self._progress = policy, progress
        self.metrics = Metrics(pairs, self.evidence, settings, policy, rows=len(names) + others, progress=progress)
        self._explainer = Explainer(pairs, self.evidence, progress)
        self._family = Family(len(names) + others, shards=shard[1] if shard else 1)
        self._schedule = Schedule(
            pairs,
            self.evidence,
            policy,
            family=self._family,
            budget=settings.budget,
            progress=progress,
            suspects=self.metrics.suspects,
        )

    def trace(self, difference: Difference, edited: Collection[str]) -> None:
        """Have `run` only screen what the change does not reach.

        A shard traces the whole suite, since a benchmark can get at the change through what another leaves behind.
        """
        self.reach = find_reach(self.pairs, self._plans, difference, edited, self._progress)
        for name, causes in self.reach.causes.items():
            if not causes:
                self._family.leave_out_one()
                if name in self.evidence:
                    self.evidence[name].only_screen(watched=self.reach.calls.get(name, 0))

    def run(self, started: float) -> None:
        """The budget began at `started`."""
        self._schedule.run(started)
        self.metrics.measure()
        with suppress(DoesNotRun):  # The verdicts stand without their explanation.
            self._explainer.profile(self.rows())

    def rows(self) -> tuple[Row, ...]:
        """A row for each benchmark, also if `run` was interrupted."""
        judgements = self._schedule.judgements()
        rows = (
            results.row(name, known, judgements.get(name), self._policy.threshold_for(name))
            if known.closed or name in judgements
            else Row(name=name, verdict=Verdict.UNSURE, notes=(_CUT_SHORT,))
            for name, known in self.evidence.items()
        )
        whole = (self._with_reach(self._explainer.add_to(self.metrics.add_to(row))) for row in rows)
        return tuple(map(self._policy.mark, whole))

    def _with_reach(self, row: Row) -> Row:
        if (causes := self.reach.causes.get(row.name)) is None:
            return row
        row = row.replace(reached=bool(causes), causes=causes)
        untraced = not causes and (row.pairs or 0) > 1 and not row.untouched
        return row.replace(notes=(_UNTRACED, *row.notes)) if untraced else row


def _is_exclusive(name: str, pairs: Pairs, settings: Settings) -> bool:
    sides = [found[name] for found in pairs.found.values() if name in found]
    return pairs.apart or any(side.exclusive for side in sides) or matches(name, settings.exclusive)
