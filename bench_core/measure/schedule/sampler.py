"""One sample of one benchmark from each side: their workers take turns, block by block, with equal call counts."""

import contextlib
import functools
import random
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TypeVar

from bench_core.judge import blocks as judge
from bench_core.measure.harness.protocol import Outcome, Target, Timing, Worker
from bench_core.measure.schedule import clocks, pace
from bench_core.measure.schedule.machine import Machine
from bench_core.measure.schedule.plan import Plan, Sample
from bench_core.records import Status

PATIENCE, GRACE = 600.0, 60.0
_GRACE_FACTOR = 20
_LEAST_HELP = 0.03
_LONGEST_WAIT = 4.0
_NOT_RUN = {
    "coroutine": "The target returns something that is still to be awaited. Time a coroutine that awaits it.",
    "generator": "The target is a generator, so only its creation would be timed. Time a function that exhausts it.",
}
_LAZY = "The target returns a generator or another lazy iterator. The work of iterating over it was not timed."
_CAUGHT = "The target raised and the test caught it, so no call was timed. Catch it inside the target."

T = TypeVar("T")


class _Stop(Exception):
    """There is nothing more to learn from this sample."""


@dataclass(frozen=True)
class _Reading:
    """The counters at one moment. `accounted` is spare time and the workers' own; `children` is by side."""

    time: float
    blocks: int
    accounted: float
    children: dict[str, float]


class Sampler:
    """`workers` go first in the order given.

    `timeout` is for one turn; without it, a turn may take `grace` seconds longer than the other side leads one to
    expect. With `probe`, a first pair also counts the page faults that the fixed allocator hides.
    """

    def __init__(
        self,
        workers: Mapping[str, Worker],
        plan: Plan,
        machine: Machine,
        *,
        rng: random.Random,
        probe: bool = False,
        timeout: float | None = None,
        grace: float = GRACE,
        clock: Callable[[], float] = time.perf_counter,
    ) -> None:
        self._workers, self._plan, self._machine, self._rng, self._clock = workers, plan, machine, rng, clock
        self._probe, self._timeout, self._grace = probe and plan.first, timeout, grace
        self._core = machine.free_core()
        self._targets: dict[str, Target] = {}
        self._live: list[str] = list(workers)
        self._timings: dict[str, list[Timing]] = {side: [] for side in workers}
        self._sizes: list[int] = []
        self._found = {side: Sample(Outcome(Status.MEASURED)) for side in workers}
        self._children = self._probe_all = False
        self._longest_turn = 0.0

    def run(self, like: Sample | None = None) -> dict[str, Sample]:
        """Measure, or repeat the blocks of the other side's sample, `like`."""
        start = self._clock()
        self._targets = {side: target for side, (target, _) in self._turns(self._begin).items()}
        counted = 0
        with contextlib.suppress(_Stop):
            counted = self._measure(like)
        samples = clocks.on_one_clock({side: self._finish(side, counted) for side in self._workers})
        seconds = self._clock() - start
        return {side: replace(sample, seconds=seconds / len(samples)) for side, sample in samples.items()}

    def _begin(self, side: str, limit: float) -> Target | None:
        return self._workers[side].begin(limit)

    def _measure(self, like: Sample | None) -> int:
        """Returns how many of the last blocks count."""
        if not self._targets:
            raise _Stop
        target = pace.common(list(self._targets.values()))
        # `pedantic` allows no further call, so the probe takes one of its rounds, or shares the only one.
        self._probe_all = self._probe and target.rounds == 1
        spare_probe = self._probe and not self._probe_all
        if spare_probe and target.rounds:
            target = replace(target, rounds=target.rounds - 1)
        counted = self._pace(target, self._plan, like)
        self._inspect(counted)
        if target.rounds is None and not (self._plan.exclusive or self._plan.screen) and len(self._live) > 1:
            counted = self._wait_for_quiet(target, counted)
        if spare_probe:
            self._count_faults(target.iterations if target.rounds else min(self._sizes[-1], judge.CYCLE))
        return counted

    def _pace(self, target: Target, plan: Plan, like: Sample | None) -> int:
        if target.rounds is not None:
            # A test that counts its rounds gets all of its own, even if the other side ran fewer.
            if like is None or sum(like.sizes) > (target.most_rounds or 1) * target.iterations or plan.every_round:
                return pace.pedantic(self._take, target, plan)
        elif like is None:
            return pace.automatic(self._take, target, plan)
        for calls in like.sizes:
            self._take(calls)
        return len(like.timings)

    def _inspect(self, counted: int) -> None:
        """Note the rare costs in the last blocks, and whether other programs were in the way."""
        calls = self._sizes[-1]
        turns = list(zip(*(self._timings[side][-counted:] for side in self._live), strict=True))
        for index, side in enumerate(self._live):
            seconds = [clocks.read(turn[index], clocks.shared(turn)) for turn in turns]
            self._note(side, watched=calls * judge.watched(seconds), period=judge.period(calls, seconds))
        self._check_crowding()

    def _wait_for_quiet(self, target: Target, counted: int) -> int:
        """Threads cannot show what they gain while others have the cores, so try again for a while."""
        period = max(self._found[side].period or 0 for side in self._live) if self._plan.first else self._plan.period
        plan, waited = replace(self._plan, first=False, period=period or None), 0.0
        while self._found[self._live[0]].crowded and waited < _LONGEST_WAIT and self._machine.patience > 0:
            self._start = self._read()
            counted = pace.automatic(self._take, replace(target, warmup=0), plan)
            spent = self._clock() - self._start.time
            waited, self._machine.patience = waited + spent, self._machine.patience - spent
            self._check_crowding()
        return counted

    def _read(self) -> _Reading:
        used = {side: worker.cpu_seconds() for side, worker in self._workers.items()}
        accounted = self._machine.spare_seconds() + sum(own + children for own, children in used.values())
        return _Reading(self._clock(), len(self._sizes), accounted, {side: each[1] for side, each in used.items()})

    def _check_crowding(self) -> None:
        start, now = self._start, self._read()
        for side in self._live:
            timings = self._timings[side][start.blocks :]
            helpers = sum(timing.helpers for timing in timings) + max(0.0, now.children[side] - start.children[side])
            total = helpers + sum(timing.cpu for timing in timings)
            self._note(side, helped=helpers / total if total and timings[-1].wall_clock else 0.0)
        helped = any(self._found[side].helped > _LEAST_HELP for side in self._live)
        crowded = helped and self._machine.was_crowded(now.time - start.time, now.accounted - start.accounted)
        for side in self._live:
            self._note(side, crowded=crowded)

    def _count_faults(self, calls: int) -> None:
        def probe(side: str, limit: float) -> Timing | None:
            return self._workers[side].time(calls, limit, core=None, probe=True)

        for side, (timing, _) in self._turns(probe).items():
            self._note(side, probed_faults=timing.faults / calls)

    def _note(self, side: str, **facts: object) -> None:
        self._found[side] = replace(self._found[side], **facts)  # type: ignore[arg-type]

    def _take(self, calls: int) -> pace.Cost:
        if len(self._sizes) < 2:
            self._start = self._read()  # Again after the first block, which starts the children.
        if self._sizes:
            # Random order within each two blocks, and balanced across them.
            self._live.reverse() if len(self._sizes) % 2 else self._rng.shuffle(self._live)
        # One core for both sides removes the difference between cores. Work that can use more keeps them all.
        latest = [self._timings[side][-1] for side in self._live if self._timings[side]]
        single = bool(latest) and all(timing.alone is not None for timing in latest)
        results = self._turns(functools.partial(self._time, calls, self._core if single else None))
        self._sizes.append(calls)
        for side, (timing, _) in results.items():
            self._timings[side].append(timing)
        if not results or any(timing.lazy in _NOT_RUN for timing, _ in results.values()):
            raise _Stop
        if len(self._sizes) == 1:
            self._look_for_helpers()
        turn = {side: self._timings[side] for side in results}
        for timings in turn.values() if self._children else ():
            timings[-1] = replace(timings[-1], alone=None, unqueued=None)
        clock = clocks.shared([timings[-1] for timings in turn.values()])
        return pace.Cost(
            calls=max(clocks.busy(timings[-1]) for timings in turn.values()),
            whole=max(elapsed for _, elapsed in results.values()),
            timed={side: clocks.read(timings[-1], clock) for side, timings in turn.items()},
        )

    def _time(self, calls: int, core: int | None, side: str, limit: float) -> Timing | None:
        timing = self._workers[side].time(calls, limit, core=core, probe=self._probe_all)
        if timing and self._probe_all:
            self._note(side, probed_faults=timing.faults / calls)
        return timing

    def _turns(self, act: Callable[[str, float], T | None]) -> dict[str, tuple[T, float]]:
        """Give each live side a turn. One whose test ended drops out, and the other goes on alone."""
        results: dict[str, tuple[T, float]] = {}
        for side in self._live:
            start = self._clock()
            reply = act(side, self._limit(side, informed=bool(results or self._sizes)))
            if reply is not None:
                results[side] = reply, self._clock() - start
                self._longest_turn = max(self._longest_turn, results[side][1])
        self._live = list(results)
        return results

    def _limit(self, side: str, *, informed: bool) -> float:
        own = self._targets[side].time_limit if side in self._targets else None
        return self._timeout or own or (self._grace + _GRACE_FACTOR * self._longest_turn if informed else PATIENCE)

    def _look_for_helpers(self) -> None:
        with_children = [side for side in self._live if self._workers[side].has_children()]
        self._children = bool(with_children)
        if self._plan.first and not self._plan.exclusive and len(self._live) > 1:
            suspects = [side for side in self._live if side in with_children or self._timings[side][0].threads > 1]
            if any(self._workers[side].works_unasked() for side in suspects):
                self._note(suspects[0], busy_in_background=True)
                raise _Stop

    def _finish(self, side: str, counted: int) -> Sample:
        outcome = self._workers[side].finish(self._limit(side, informed=False))
        timings, target, found = self._timings[side], self._targets.get(side, Target()), self._found[side]
        lazy = timings[-1].lazy if timings else None
        if lazy in _NOT_RUN:
            return Sample(Outcome(Status.INCOMPARABLE, _NOT_RUN[lazy]))
        if outcome.status is Status.MEASURED and side not in self._live:
            return Sample(Outcome(Status.INCOMPARABLE, _CAUGHT))
        rounds = len(timings) + (found.probed_faults is not None and not self._probe_all)
        cut = side in self._live and rounds < (target.most_rounds or 0)
        if outcome.status is not Status.MEASURED or not counted:
            return Sample(outcome, busy_in_background=found.busy_in_background, cut=cut)
        if lazy:
            outcome = replace(outcome, notes=(*outcome.notes, _LAZY))
        blocks = judge.Blocks(self._sizes[-1], (), recurring=self._plan.recurring and target.rounds is None)
        kept = tuple(timings[-counted:])
        found = replace(found, target=target, first=timings[0], sizes=tuple(self._sizes))
        return replace(found, outcome=outcome, blocks=blocks, timings=kept, cut=cut)
