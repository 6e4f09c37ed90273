"""Which benchmarks get another process pair, and when measuring ends."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

from bench_core.judge import paired
from bench_core.judge.blocks import spikes, time_per_call
from bench_core.judge.hotspots import hotspots
from bench_core.measure.progress import Progress
from bench_core.measure.stage import BASE, HEAD
from bench_core.measure.visit import Manner, Sample
from bench_core.project.policy import Policy
from bench_core.records import Hotspot, Status, Verdict

# By default, settling rows may take this many times as long as the first look, and is always given a minute.
_EXTRA_SHARE, _LEAST_EXTRA_SECONDS = 1.25, 60.0
_APART = "Measured with one side alive at a time, which is noisier"


class Pairs(Protocol):
    def pair(self, manners: Mapping[str, Manner], index: int) -> Iterator[tuple[str, dict[str, Sample]]]: ...


@dataclass
class Case:
    """All that is known of one benchmark. `visits` are those that count; a failure ends the measuring."""

    manner: Manner = field(default_factory=Manner)
    visits: list[dict[str, Sample]] = field(default_factory=list)
    pairs: list[paired.Pair] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    hotspots: tuple[Hotspot, ...] = ()
    closed: bool = False
    seconds: float = 0.0

    def record(self, samples: dict[str, Sample]) -> None:
        if self._should_retry(samples):
            return
        self.visits.append(samples)
        timed = {side: s.blocks for side, s in samples.items() if s.blocks and time_per_call(s.blocks) > 0}
        if len(timed) < 2:
            self.closed = True
            return
        self.pairs.append(paired.pair(timed[BASE], timed[HEAD], alternated=not self.manner.exclusive))
        # A cost recurs if the first visit meets it twice, and for as long as each later one meets it.
        met = max(spikes(blocks.seconds) for blocks in timed.values())
        recurring = met > 1 if self.manner.recurring is None else self.manner.recurring and met > 0
        self.manner = replace(self.manner, recurring=recurring, watch_background=False)

    def _should_retry(self, samples: dict[str, Sample]) -> bool:
        """Rule out that our way of running a benchmark is what broke it, before it is called failed."""
        failed = [s for s in samples.values() if s.outcome.status is Status.FAILED]
        if any(sample.outcome.hung for sample in failed):
            return False
        if any(sample.cut for sample in failed) and not self.manner.every_round:
            self.manner = replace(self.manner, every_round=True)
            return True
        if self.manner.exclusive:
            return False
        if failed:
            self.notes.append(f"{_APART}, because it failed beside the other side: {failed[0].outcome.reason}")
        elif any(sample.busy_in_background for sample in samples.values()):
            self.notes.append(f"{_APART}, because its threads or child processes work between calls.")
        else:
            return False
        self.manner, self.visits, self.pairs = replace(self.manner, exclusive=True), [], []
        return True


class Schedule:
    """Three pairs for everything; then more for open rows, a look at a time, while `budget` seconds last."""

    def __init__(
        self,
        rig: Pairs,
        cases: dict[str, Case],
        policy: Policy,
        *,
        rows: int,
        budget: float | None,
        progress: Progress,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._rig, self._cases, self._policy, self._rows = rig, cases, policy, rows
        self._budget, self._progress, self._clock = budget, progress, clock
        self._passes = 0
        self._start_up = 0.0

    def run(self, started: float) -> dict[str, paired.Judgement]:
        """Measure and judge. `started` is the clock's reading at which the budget began."""
        self._reach(dict.fromkeys(self._cases, paired.LOOKS[0]), "Measuring")
        spent = self._clock() - started
        deadline = started + (self._budget or spent + max(_LEAST_EXTRA_SECONDS, _EXTRA_SHARE * spent))
        while goals := self._affordable(self._judge(), deadline - self._clock()):
            self._reach(goals, "Settling open rows")
        judgements = self._judge()
        self._profile([name for name, judgement in judgements.items() if judgement.verdict is Verdict.SLOWER])
        return judgements

    def _judge(self) -> dict[str, paired.Judgement]:
        evidence = {name: case.pairs for name, case in self._cases.items() if not case.closed}
        return paired.judge(evidence, self._policy, self._rows)

    def _affordable(self, judgements: Mapping[str, paired.Judgement], seconds: float) -> dict[str, int]:
        """The open rows whose next look fits in `seconds`: those with fewest pairs, then the largest changes."""
        candidates = [name for name, judgement in judgements.items() if judgement.open]
        candidates.sort(key=lambda name: (judgements[name].pairs, -abs(judgements[name].estimate.log_ratio)))
        goals: dict[str, int] = {}
        passes = 0
        for name in candidates:
            case = self._cases[name]
            goal = paired.next_look(len(case.pairs))
            more = goal - len(case.pairs)
            cost = more * case.seconds + max(0, more - passes) * self._start_up
            if cost <= seconds:
                goals[name], seconds, passes = goal, seconds - cost, max(passes, more)
        return goals

    def _reach(self, goals: Mapping[str, int], title: str) -> None:
        def missing() -> dict[str, int]:
            cases = {name: self._cases[name] for name in goals}
            return {n: goals[n] - len(c.pairs) for n, c in cases.items() if not c.closed and len(c.pairs) < goals[n]}

        self._progress.phase(title, sum(missing().values()))
        while names := list(missing()):
            for name, samples in self._pass({name: self._cases[name].manner for name in names}):
                self._cases[name].record(samples)

    def _profile(self, names: Sequence[str]) -> None:
        if names:
            self._progress.phase("Profiling slower rows", len(names))
        for name, samples in self._pass({name: replace(self._cases[name].manner, profile=True) for name in names}):
            if all(sample.blocks for sample in samples.values()):
                calls = samples[HEAD].script.profiled_calls
                profiles = samples[BASE].outcome.profile, samples[HEAD].outcome.profile
                self._cases[name].hotspots = hotspots(*profiles, calls)

    def _pass(self, manners: Mapping[str, Manner]) -> Iterator[tuple[str, dict[str, Sample]]]:
        """One pair of processes, noting what each visit and the processes themselves cost."""
        start, visiting = self._clock(), 0.0
        for name, samples in self._rig.pair(manners, self._passes):
            seconds = sum(sample.seconds for sample in samples.values())
            self._cases[name].seconds, visiting = seconds, visiting + seconds
            self._progress.advance(name)
            yield name, samples
        self._start_up = max(0.0, self._clock() - start - visiting)
        self._passes += 1
