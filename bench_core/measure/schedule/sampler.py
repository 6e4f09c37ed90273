"""One sample of one benchmark from each side: their workers take turns, block by block, with equal call counts."""

import contextlib
import functools
import random
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from bench_core.judge.blocks import Blocks
from bench_core.judge.hotspots import Profile
from bench_core.measure.harness.protocol import Outcome, Target, Timing, Worker
from bench_core.measure.schedule import pace
from bench_core.records import Status

PATIENCE = 600.0
_GRACE, _GRACE_FACTOR = 60.0, 20
_COROUTINE = "The target is a coroutine, so only its creation would be timed. Time a function that awaits it."
_CAUGHT = "The target raised and the test caught it, so no call was timed. Catch it inside the target."

T = TypeVar("T")


@dataclass(frozen=True)
class Plan:
    """How to measure one benchmark. Its first pair decides most of this for the later ones."""

    exclusive: bool = False
    recurring: bool | None = None
    every_round: bool = False
    watch_background: bool = True
    profile: bool = False


@dataclass(frozen=True)
class Sample:
    """One benchmark in one process.

    `sizes` has the calls of every block that ran, of which `blocks` are the last. `cut` says that it ran fewer
    `pedantic` rounds than it asked for. `seconds` is its share of the wall time.
    """

    outcome: Outcome
    blocks: Blocks | None = None
    sizes: tuple[int, ...] = ()
    busy_in_background: bool = False
    cut: bool = False
    seconds: float = 0.0

    @property
    def profiled_calls(self) -> int:
        """The profiler skips the first block, with its one-off costs, unless that is the only one."""
        return sum(self.sizes[1:] or self.sizes)


class _Stop(Exception):
    """There is nothing more to learn from this sample."""


class Sampler:
    """`workers` go first in the order given. `timeout` is for one turn; without it the other side sets the limit."""

    def __init__(
        self,
        workers: Mapping[str, Worker],
        plan: Plan,
        *,
        rng: random.Random,
        core: int | None = None,
        timeout: float | None = None,
        clock: Callable[[], float] = time.perf_counter,
    ) -> None:
        self._workers, self._plan, self._rng, self._clock = workers, plan, rng, clock
        self._core, self._timeout = core, timeout
        self._targets: dict[str, Target] = {}
        self._live: list[str] = list(workers)
        self._timings: dict[str, list[Timing]] = {side: [] for side in workers}
        self._sizes: list[int] = []
        self._children = False
        self._busy = False
        self._longest_turn = 0.0

    def run(self, like: Sample | None = None) -> dict[str, Sample]:
        """Measure, or repeat the blocks of the other side's sample, `like`."""
        start = self._clock()
        self._targets = {side: target for side, (target, _) in self._turns(self._begin).items()}
        counted = 0
        with contextlib.suppress(_Stop):
            counted = self._pace(like)
        samples = {side: self._finish(side, counted) for side in self._workers}
        seconds = self._clock() - start
        return {side: replace(sample, seconds=seconds / len(samples)) for side, sample in samples.items()}

    def _begin(self, side: str, limit: float) -> Target | None:
        return self._workers[side].begin(limit)

    def _pace(self, like: Sample | None) -> int:
        if not self._targets:
            raise _Stop
        pedantic = [target for target in self._targets.values() if target.rounds is not None]
        if pedantic:
            # If the sides ask for different counts, the smaller keeps a consumable input from running out.
            target = replace(
                min(pedantic, key=lambda target: target.rounds or 1),
                warmup_rounds=min(target.warmup_rounds for target in pedantic),
                iterations=min(target.iterations for target in pedantic),
            )
            most_calls = (target.most_rounds or 1) * target.iterations
            # A test that counts its rounds gets all of its own, even if the other side ran fewer.
            if like is None or sum(like.sizes) > most_calls or self._plan.every_round:
                return pace.pedantic(self._take, target, every_round=self._plan.every_round)
        if like is None:
            return pace.automatic(self._take, next(iter(self._targets.values())), recurring=self._plan.recurring)
        for calls in like.sizes:
            self._take(calls)
        return len(like.blocks.seconds) if like.blocks else 0

    def _take(self, calls: int) -> pace.Cost:
        if self._sizes:
            # Random order within each two blocks, and balanced across them.
            self._live.reverse() if len(self._sizes) % 2 else self._rng.shuffle(self._live)
        # One core for both sides removes the difference between cores. Work that can use more keeps them all.
        latest = [self._timings[side][-1] for side in self._live if self._timings[side]]
        single = bool(latest) and all(self._alone(timing) is not None for timing in latest)
        block = functools.partial(self._time, calls, self._core if single else None)
        results = self._turns(block)
        self._sizes.append(calls)
        for side, (timing, _) in results.items():
            self._timings[side].append(timing)
        if not results or any(timing.awaitable for timing, _ in results.values()):
            raise _Stop
        if len(self._sizes) == 1:
            self._look_for_helpers()
        return pace.Cost(
            calls=max(self._alone(timing) or timing.wall for timing, _ in results.values()),
            whole=max(elapsed for _, elapsed in results.values()),
        )

    def _time(self, calls: int, core: int | None, side: str, limit: float) -> Timing | None:
        profile = self._plan.profile and (bool(self._sizes) or self._targets[side].most_rounds == 1)
        return self._workers[side].time(calls, limit, core=core, profile=profile)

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
        return self._timeout or own or (_GRACE + _GRACE_FACTOR * self._longest_turn if informed else PATIENCE)

    def _look_for_helpers(self) -> None:
        with_children = [side for side in self._live if self._workers[side].has_children()]
        self._children = bool(with_children)
        if self._plan.watch_background and not self._plan.exclusive and len(self._live) > 1:
            suspects = [side for side in self._live if side in with_children or self._timings[side][0].threads > 1]
            self._busy = any(self._workers[side].works_unasked() for side in suspects)
            if self._busy:
                raise _Stop

    def _alone(self, timing: Timing) -> float | None:
        return None if self._children else timing.alone

    def _finish(self, side: str, counted: int) -> Sample:
        outcome = self._workers[side].finish(self._limit(side, informed=False))
        timings, target = self._timings[side], self._targets.get(side, Target())
        if any(timing.awaitable for timing in timings):
            return Sample(Outcome(Status.INCOMPARABLE, _COROUTINE))
        if outcome.status is Status.MEASURED and side not in self._live:
            return Sample(Outcome(Status.INCOMPARABLE, _CAUGHT))
        cut = target.rounds is not None and side in self._live and counted < target.rounds
        if outcome.status is not Status.MEASURED or not counted:
            return Sample(outcome, busy_in_background=self._busy, cut=cut)
        seconds = tuple(self._seconds(timing) for timing in timings[-counted:])
        blocks = Blocks(self._sizes[-1], seconds, recurring=bool(self._plan.recurring) and target.rounds is None)
        if outcome.profile:
            outcome = replace(outcome, profile=self._own_share(outcome.profile, timings[1:] or timings))
        return Sample(outcome, blocks, tuple(self._sizes), cut=cut)

    def _own_share(self, profile: Profile, timings: Sequence[Timing]) -> Profile:
        """The profiler reads the wall clock, so on a busy machine it also counts other programs' turns."""
        share = sum(self._alone(timing) or timing.wall for timing in timings) / sum(t.wall for t in timings)
        return {key: (line, seconds * share) for key, (line, seconds) in profile.items()}

    def _seconds(self, timing: Timing) -> float:
        """A block's time without what the kernel gave to other programs, where that is known."""
        alone = self._alone(timing)
        return min(timing.seconds, alone) if timing.wall_clock and alone else timing.seconds
