"""Two copies, measured in lock step and judged."""

from collections.abc import Collection
from contextlib import suppress

from bench_core.analysis.shards import shard_names
from bench_core.measure import results
from bench_core.measure.explain.explainer import Explainer
from bench_core.measure.metrics.compared import Metrics
from bench_core.measure.progress import Progress
from bench_core.measure.schedule.evidence import Evidence
from bench_core.measure.schedule.looks import Schedule
from bench_core.measure.schedule.pairs import Pairs
from bench_core.measure.schedule.plan import Earlier, Plan
from bench_core.measure.trees.copies import BASE, HEAD, DoesNotRun
from bench_core.project.policy import Policy, matches
from bench_core.project.settings import Settings
from bench_core.records import Row, Shard, Verdict

_CUT_SHORT = "Measuring was cut short before it could be judged."


class LockStep:
    """Measures what `pairs` has collected: all of it, one `shard` of it, or `only` some names.

    `others` counts the rows outside it with which it shares the chance of a false flag.
    """

    def __init__(
        self,
        pairs: Pairs,
        settings: Settings,
        policy: Policy,
        *,
        progress: Progress,
        shard: tuple[int, int] | None = None,
        only: Collection[str] | None = None,
        others: int = 0,
    ) -> None:
        names = [name for name in {**pairs.found[HEAD], **pairs.found[BASE]} if only is None or name in only]
        chosen = shard_names(names, *shard, {}) if shard else set(names)
        # The first pair must meet what the benchmarks that are not measured here leave behind.
        earlier = Earlier.FILE if shard is None and only is None else Earlier.SUITE
        self.evidence = {name: _before_measuring(name, pairs, settings, earlier) for name in names if name in chosen}
        self.shard = Shard(index=shard[0], count=shard[1], rows=len(names)) if shard else None
        self.pairs = pairs
        self.size = len(names)
        self._policy = policy
        self.metrics = Metrics(pairs, self.evidence, settings, policy, rows=len(names) + others, progress=progress)
        self._explainer = Explainer(pairs, self.evidence, progress)
        self._schedule = Schedule(
            pairs,
            self.evidence,
            policy,
            rows=len(names) + others,
            budget=settings.budget,
            progress=progress,
            suspects=self.metrics.suspects,
        )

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
        return tuple(self._policy.mark(self._explainer.add_to(self.metrics.add_to(row))) for row in rows)


def _before_measuring(name: str, pairs: Pairs, settings: Settings, earlier: Earlier) -> Evidence:
    sides = [found[name] for found in pairs.found.values() if name in found]
    exclusive = pairs.apart or any(side.exclusive for side in sides) or matches(name, settings.exclusive)
    return Evidence(Plan(exclusive=exclusive, earlier=earlier))
