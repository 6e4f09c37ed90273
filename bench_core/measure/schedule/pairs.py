"""A pair: one fresh worker for each side, which sample some benchmarks and end."""

import contextlib
import random
from collections.abc import Iterator, Mapping, Sequence

import psutil

from bench_core.errors import BenchError
from bench_core.measure.harness.protocol import Benchmark, Gaps, Harness, Outcome
from bench_core.measure.harness.worker import WorkerProcess
from bench_core.measure.schedule.sampler import PATIENCE, Plan, Sample, Sampler
from bench_core.measure.trees.copies import Copy
from bench_core.measure.workspace import Workspace
from bench_core.records import Status

Samples = dict[str, Sample]

_UNSTABLE_ID = Sample(Outcome(Status.INCOMPARABLE, "Its id changes from one process to the next; give it a fixed one."))


class Pairs:
    """With `apart`, two sides are never alive together, not even to collect their tests."""

    def __init__(
        self, workspace: Workspace, harness: Harness, copies: Sequence[Copy], *, timeout: float | None, apart: bool
    ) -> None:
        self._workspace, self._harness, self._timeout, self._apart = workspace, harness, timeout, apart
        self._copies = {copy.side: copy for copy in copies}
        self._rng = random.Random()
        self._hash_seed = self._new_seed()
        self._waiting: dict[str, WorkerProcess] = {}
        self.found: dict[str, dict[str, Benchmark]] = {}
        self.gaps: dict[str, Gaps] = {}

    def collect(self) -> None:
        """Fill in `found`, each side's benchmarks. The processes stay for the first pair."""
        for sides in [[side] for side in self._copies] if self._apart else [list(self._copies)]:
            self._waiting = self._start(sides)
            self.found.update({side: worker.benchmarks for side, worker in self._waiting.items()})
            self.gaps.update({side: worker.gaps for side, worker in self._waiting.items()})

    def close(self) -> None:
        """End the collecting workers if nothing was asked of them."""
        self._start([])

    def sample(self, plans: Mapping[str, Plan], index: int) -> Iterator[tuple[str, Samples]]:
        """Sample each named benchmark once. `index` counts the pairs, whose sides take turns at going first."""
        sides = list(self._copies)[:: -1 if index % 2 else 1]
        apart = {name: plan for name, plan in plans.items() if plan.exclusive and len(sides) > 1}
        together = {name: plan for name, plan in plans.items() if name not in apart}
        yield from self._sample_all(sides, together, {})
        if apart:
            first = dict(self._sample_all(sides[:1], apart, {}))
            models = {name: s for name, samples in first.items() for s in samples.values() if s.blocks}
            for name, samples in self._sample_all(sides[1:], apart, models):
                yield name, {**first[name], **samples}
        self.close()
        self._hash_seed = self._new_seed()

    def _sample_all(
        self, sides: Sequence[str], plans: Mapping[str, Plan], models: Mapping[str, Sample]
    ) -> Iterator[tuple[str, Samples]]:
        remaining = list(plans)
        while remaining:
            workers = self._start(sides)
            for worker in workers.values():
                worker.queue([name for name in remaining if name in worker.benchmarks], PATIENCE)
            # After a crash both sides start afresh, so that their processes stay equally old.
            while remaining:
                name = remaining.pop(0)
                having = {side: workers[side] for side in sides if name in workers[side].benchmarks}
                sampler = Sampler(having, plans[name], rng=self._rng, core=_current_core(), timeout=self._timeout)
                lost = {side: _UNSTABLE_ID for side in sides if name in self.found[side]}
                yield name, {**lost, **sampler.run(models.get(name))}
                if not all(worker.alive for worker in workers.values()):
                    break
            _end(workers)

    def _start(self, sides: Sequence[str]) -> dict[str, WorkerProcess]:
        waiting, self._waiting = self._waiting, {}
        if set(waiting) == set(sides):
            return waiting
        _end(waiting)
        workers = {
            side: WorkerProcess(self._workspace, self._harness, self._copies[side], self._hash_seed) for side in sides
        }
        try:
            for worker in workers.values():
                worker.collect(max(self._timeout or 0, PATIENCE))
        except BenchError:
            for worker in workers.values():
                worker.kill()
            raise
        return workers

    def _new_seed(self) -> int:
        return self._rng.randrange(10**8, 10**9)


def _end(workers: Mapping[str, WorkerProcess]) -> None:
    for worker in workers.values():
        worker.dismiss()
    for worker in workers.values():
        worker.close()


def _current_core() -> int | None:
    """The core that the kernel chose for this process, and so one that is not busy."""
    with contextlib.suppress(AttributeError):
        return psutil.Process().cpu_num()
    return None
