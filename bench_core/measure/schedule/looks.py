"""Which benchmarks get another process pair, and when measuring ends."""

import math
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Protocol

from bench_core.judge import paired
from bench_core.judge.screens import Screens, followed_up
from bench_core.measure.progress import Progress
from bench_core.measure.schedule.evidence import Evidence
from bench_core.measure.schedule.plan import LONGEST_SHARE, SHORTEST_SHARE, Plan, Sample
from bench_core.project.policy import Policy
from bench_core.records import Verdict

# By default, rows that lean towards a flag may take this share of the first look's time again, and always this long.
_EXTRA_SHARE, _LEAST_EXTRA_SECONDS = 0.5, 90.0
# Other open rows go on until measuring has cost what plain runs of the measured rows would, and always so long.
_SETTLING_SHARE, _LEAST_SETTLING_SECONDS = 0.3, 15.0
# The part of the error rate that is kept for rows which the change does not seem to reach.
_UNREACHED_SHARE = 0.1


class PairSource(Protocol):
    def sample(self, plans: Mapping[str, Plan], index: int) -> Iterator[tuple[str, dict[str, Sample]]]: ...


@dataclass
class Family:
    """The rows that share one chance of a false flag, over all `shards`."""

    reached: int
    unreached: int = 0
    shards: int = 1

    def leave_out_one(self) -> None:
        self.reached, self.unreached = self.reached - 1, self.unreached + 1

    def sharers(self, *, reached: bool, followed_up: int) -> float:
        """A row gets one in so many parts. This shard has `followed_up` unreached rows that are measured in full."""
        if not reached:
            return followed_up * self.shards / _UNREACHED_SHARE
        return self.reached / (1 - _UNREACHED_SHARE) if self.unreached else self.reached


class Schedule:
    """A screen for each untouched row and three pairs for the others; then more for open rows, a look at a time,
    while `budget` seconds last.

    A row that looks flagged goes on whatever the budget, so that a short one cannot get a slowdown past the gate.
    So do the `suspects`, in which another metric seems to have moved.
    """

    def __init__(
        self,
        pairs: PairSource,
        evidence: dict[str, Evidence],
        policy: Policy,
        *,
        family: Family,
        budget: float | None,
        progress: Progress,
        suspects: Callable[[], Collection[str]] = set,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._pairs, self._evidence, self._policy, self._family = pairs, evidence, policy, family
        self._budget, self._progress, self._clock = budget, progress, clock
        self._suspects = suspects
        self._screens = Screens()
        self._passes = 0
        self._start_up = 0.0

    def run(self, started: float) -> dict[str, paired.Judgement]:
        """Measure and judge. `started` is the clock's reading at which the budget began."""
        began = self._clock()
        self._progress.phase("Measuring", sum(self._missing(self._first_look()).values()))
        self._reach(dict.fromkeys(self._evidence, 1))
        self._follow_up_screens()
        self._reach(self._first_look())
        usual, leaning = self._deadlines(started, began)
        while goals := self._affordable(self.judgements(), usual - self._clock(), leaning - self._clock()):
            self._progress.phase("Settling open rows", sum(self._missing(goals).values()))
            self._reach(goals)
        judgements, moved = self.judgements(), self._suspects()
        for name, judgement in judgements.items():
            known = self._evidence[name]
            known.untouched = not known.reached and judgement.verdict is Verdict.SAME and name not in moved
        return judgements

    def judgements(self) -> dict[str, paired.Judgement]:
        """What the pairs so far show. It may be asked at any time, also after `run` was interrupted."""
        live = {name: known for name, known in self._evidence.items() if not known.closed}
        full = {name: known for name, known in live.items() if not known.plan.screen}
        in_full = sum(not known.reached for known in full.values())
        sharers = {n: self._family.sharers(reached=k.reached, followed_up=in_full) for n, k in full.items()}
        found = paired.judge({name: known.pairs for name, known in full.items()}, self._policy, sharers)
        for name, known in live.items():
            threshold = self._policy.threshold_for(name)
            if known.plan.screen and known.pairs:
                found[name] = self._screens.judge(known.pairs[0], threshold)
            elif not known.reached and name in found:
                found[name] = followed_up(found[name], threshold)
        return found

    def _first_look(self) -> dict[str, int]:
        return {name: 1 if known.plan.screen else paired.LOOKS[0] for name, known in self._evidence.items()}

    def _follow_up_screens(self) -> None:
        screened = {name: known for name, known in self._evidence.items() if known.plan.screen and known.pairs}
        self._screens = Screens.of([known.pairs[0] for known in screened.values()])
        judgements, moved = self.judgements(), self._suspects()
        off = [name for name in screened if name in moved or judgements[name].verdict is not Verdict.SAME]
        for name in off:
            screened[name].measure_in_full()
        if off:
            self._progress.phase("Measuring", sum(self._missing(self._first_look()).values()))

    def _deadlines(self, started: float, began: float) -> tuple[float, float]:
        """For open rows, and for those that lean towards a flag. Measuring `began` after the trees were prepared."""
        if self._budget:
            return started + self._budget, started + self._budget
        now = self._clock()
        latest = now + max(_LEAST_EXTRA_SECONDS, _EXTRA_SHARE * (now - began))
        plain = sum(known.plain_seconds() for known in self._evidence.values() if not known.plan.screen)
        least = max(_LEAST_SETTLING_SECONDS, _SETTLING_SHARE * (now - began))
        return min(latest, max(now + least, began + plain)), latest

    def _affordable(self, judgements: Mapping[str, paired.Judgement], usual: float, leaning: float) -> dict[str, int]:
        """The open rows whose next look fits in their seconds: those with fewest pairs, then the largest changes.

        Those that look flagged come first, and always fit.
        """
        moved = set(self._suspects())
        owed = {
            name
            for name, judgement in judgements.items()
            if paired.LOOKS[0] <= judgement.pairs < paired.OWED_PAIRS
            and (name in moved or (judgement.open and judgement.suspect))
        }
        candidates = [name for name, judgement in judgements.items() if judgement.open or name in owed]
        candidates.sort(key=lambda name: (name not in owed, *_urgency(judgements[name])))
        goals: dict[str, int] = {}
        passes, spent = 0, 0.0
        for name in candidates:
            known = self._evidence[name]
            goal = paired.next_look(len(known.pairs))
            more = goal - len(known.pairs)
            cost = more * known.seconds + max(0, more - passes) * self._start_up
            if name in owed or spent + cost <= (leaning if judgements[name].leaning else usual):
                goals[name], spent, passes = goal, spent + cost, max(passes, more)
        return goals

    def _missing(self, goals: Mapping[str, int]) -> dict[str, int]:
        evidence = {name: self._evidence[name] for name in goals}
        return {n: goals[n] - len(c.pairs) for n, c in evidence.items() if not c.closed and len(c.pairs) < goals[n]}

    def _reach(self, goals: Mapping[str, int]) -> None:
        while missing := self._missing(goals):
            if self._passes:
                sampling = sum(more * self._evidence[name].seconds for name, more in missing.items())
                self._progress.expect(sampling + max(missing.values()) * self._start_up)
            for name, samples in self._pass(self._plans(missing)):
                self._evidence[name].record(samples)

    def _plans(self, names: Collection[str]) -> dict[str, Plan]:
        """Most noise lies between processes, so after the first pair samples are as short as starting those allows."""
        share = min(LONGEST_SHARE, max(SHORTEST_SHARE, LONGEST_SHARE * math.sqrt(self._start_up / len(names))))
        plans = {name: self._evidence[name].plan for name in names}
        return {name: plan if plan.first else replace(plan, share=share) for name, plan in plans.items()}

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
    return not judgement.leaning, judgement.pairs, -abs(judgement.estimate.log_ratio)
