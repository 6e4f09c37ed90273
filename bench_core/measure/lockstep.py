"""Two copies, measured in lock step and judged."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace

from bench_core.analysis.shards import shard_names
from bench_core.judge.paired import Judgement
from bench_core.measure import results
from bench_core.measure.explain.explainer import Explainer
from bench_core.measure.metrics.compared import Metrics
from bench_core.measure.metrics.gauges import Gauges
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
        self._names = [name for name in names if name in chosen]
        self._gauges = Gauges(pairs, self._names, policy, rows=len(names) + others)
        self.evidence = {
            n: Evidence(replace(self._plans[n], earlier=earlier)) for n in self._names if n not in self._gauges
        }
        self.shard = Shard(index=shard[0], count=shard[1], rows=len(names)) if shard else None
        self.pairs = pairs
        self.reach = Reach({})
        self.size = len(names)
        self._policy, self._progress, self._explain = policy, progress, scope.explain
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
        self._gauges.measure(self._progress, [name for name, causes in self.reach.causes.items() if not causes])
        self.metrics.measure()
        if self._explain:
            with suppress(DoesNotRun):  # The verdicts stand without their explanation.
                self._explainer.profile([row for row in self.rows() if row.name in self.evidence])

    def rows(self) -> tuple[Row, ...]:
        """A row for each benchmark, also if `run` was interrupted."""
        judgements = self._schedule.judgements()
        rows = (self._gauges.row(n) if n in self._gauges else self._timed(n, judgements.get(n)) for n in self._names)
        return tuple(self._policy.mark(self._with_reach(row)) for row in rows)

    def _timed(self, name: str, judgement: Judgement | None) -> Row:
        row = Row(name=name, verdict=Verdict.UNSURE, notes=(_CUT_SHORT,))
        if self.evidence[name].closed or judgement:
            row = results.row(name, self.evidence[name], judgement, self._policy.threshold_for(name))
        return self._explainer.add_to(self.metrics.add_to(row))

    def _with_reach(self, row: Row) -> Row:
        if (causes := self.reach.causes.get(row.name)) is None:
            return row
        row = row.replace(reached=bool(causes), causes=causes)
        untraced = not causes and (row.pairs or 0) > 1 and not row.untouched
        return row.replace(notes=(_UNTRACED, *row.notes)) if untraced else row


def _is_exclusive(name: str, pairs: Pairs, settings: Settings) -> bool:
    sides = [found[name] for found in pairs.found.values() if name in found]
    return pairs.apart or any(side.exclusive for side in sides) or matches(name, settings.exclusive)
