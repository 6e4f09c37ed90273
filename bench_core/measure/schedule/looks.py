"""Which benchmarks get another process pair, and when measuring ends."""

import time
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Protocol

from bench_core.judge import paired
from bench_core.measure.progress import Progress
from bench_core.measure.schedule.evidence import Evidence
from bench_core.measure.schedule.plan import Plan, Sample
from bench_core.project.policy import Policy

# By default, settling rows may take this many times as long as the first look, and is always given a minute.
_EXTRA_SHARE, _LEAST_EXTRA_SECONDS = 1.25, 60.0


class PairSource(Protocol):
    def sample(self, plans: Mapping[str, Plan], index: int) -> Iterator[tuple[str, dict[str, Sample]]]: ...


class Schedule:
    """Three pairs for everything; then more for open rows, a look at a time, while `budget` seconds last.

    A row that looks flagged goes on whatever the budget, so that a short one cannot get a slowdown past the gate.
    """

    def __init__(
        self,
        pairs: PairSource,
        evidence: dict[str, Evidence],
        policy: Policy,
        *,
        rows: int,
        budget: float | None,
        progress: Progress,
        suspects: Callable[[], Collection[str]] = set,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._pairs, self._evidence, self._policy, self._rows = pairs, evidence, policy, rows
        self._budget, self._progress, self._clock = budget, progress, clock
        self._suspects = suspects
        self._passes = 0
        self._start_up = 0.0

    def run(self, started: float) -> dict[str, paired.Judgement]:
        """Measure and judge. `started` is the clock's reading at which the budget began."""
        self._reach(dict.fromkeys(self._evidence, paired.LOOKS[0]), "Measuring")
        spent = self._clock() - started
        deadline = started + (self._budget or spent + max(_LEAST_EXTRA_SECONDS, _EXTRA_SHARE * spent))
        while goals := self._affordable(self.judgements(), deadline - self._clock()):
            self._reach(goals, "Settling open rows")
        return self.judgements()

    def judgements(self) -> dict[str, paired.Judgement]:
        """What the pairs so far show. It may be asked at any time, also after `run` was interrupted."""
        pairs = {name: known.pairs for name, known in self._evidence.items() if not known.closed}
        return paired.judge(pairs, self._policy, self._rows)

    def _affordable(self, judgements: Mapping[str, paired.Judgement], seconds: float) -> dict[str, int]:
        """The open rows whose next look fits in `seconds`: those with fewest pairs, then the largest changes.

        Those that look flagged come first, and always fit.
        """
        moved = {name for name in self._suspects() if name in judgements and judgements[name].pairs < 15}
        candidates = [name for name, judgement in judgements.items() if judgement.open or name in moved]
        candidates.sort(key=lambda name: _urgency(judgements[name]))
        goals: dict[str, int] = {}
        passes = 0
        for name in candidates:
            known = self._evidence[name]
            goal = paired.next_look(len(known.pairs))
            more = goal - len(known.pairs)
            cost = more * known.seconds + max(0, more - passes) * self._start_up
            if cost <= seconds or judgements[name].suspect or name in moved:
                goals[name], seconds, passes = goal, seconds - cost, max(passes, more)
        return goals

    def _reach(self, goals: Mapping[str, int], title: str) -> None:
        def missing() -> dict[str, int]:
            evidence = {name: self._evidence[name] for name in goals}
            return {n: goals[n] - len(c.pairs) for n, c in evidence.items() if not c.closed and len(c.pairs) < goals[n]}

        self._progress.phase(title, sum(missing().values()))
        while names := list(missing()):
            for name, samples in self._pass({name: self._evidence[name].plan for name in names}):
                self._evidence[name].record(samples)

    def _pass(self, plans: Mapping[str, Plan]) -> Iterator[tuple[str, dict[str, Sample]]]:
        """One pair of processes, noting what each sample and the processes themselves cost."""
        start, sampling = self._clock(), 0.0
        for name, samples in self._pairs.sample(plans, self._passes):
            seconds = sum(sample.seconds for sample in samples.values())
            self._evidence[name].seconds, sampling = seconds, sampling + seconds
            self._progress.advance(name)
            yield name, samples
        self._start_up = max(0.0, self._clock() - start - sampling)
        self._passes += 1


def _urgency(judgement: paired.Judgement) -> tuple[bool, int, float]:
    return not judgement.suspect, judgement.pairs, -abs(judgement.estimate.log_ratio)
