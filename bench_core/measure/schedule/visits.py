"""Untimed passes over some benchmarks, for instruments that must never run inside a timed block."""

from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Generic, TypeVar

from bench_core.measure.harness.protocol import Outcome, Target, Worker
from bench_core.measure.harness.worker import WorkerProcess
from bench_core.measure.schedule import earlier
from bench_core.measure.schedule.plan import Plan
from bench_core.measure.schedule.sampler import PATIENCE

T = TypeVar("T")


@dataclass(frozen=True)
class Visit:
    """A benchmark that has reached its timed call. `limit` is the seconds that one order may take."""

    name: str
    side: str
    worker: Worker
    target: Target
    limit: float


@dataclass(frozen=True)
class Visited(Generic[T]):
    """`found` is None if the benchmark ended before its timed call. Those of one `process` ran in one worker."""

    found: T | None
    outcome: Outcome
    process: WorkerProcess


class Tour(Generic[T]):
    """One side's workers, going through `plans` in the order of `files`. After a crash a new one goes on."""

    def __init__(
        self,
        side: str,
        start: Callable[[], WorkerProcess],
        act: Callable[[Visit], T],
        *,
        limit: Callable[[str], float],
        sizes: Mapping[str, Sequence[int]],
    ) -> None:
        self.side = side
        self.visited: dict[str, Visited[T]] = {}
        self._start, self._act, self._limit, self._sizes = start, act, limit, sizes
        self._worker: WorkerProcess | None = None
        self._stopped = False

    def run(self, files: Mapping[str, str | None], plans: Mapping[str, Plan], unfit: Collection[str]) -> None:
        remaining, unfit = dict(plans), set(unfit)
        while remaining and not self._stopped:
            self._worker = worker = self._start()
            remaining = {name: plan for name, plan in remaining.items() if name in worker.benchmarks}
            entries = [entry for entry in earlier.queue(files, remaining, unfit) if entry.name in worker.benchmarks]
            worker.queue([entry.name for entry in entries], PATIENCE)
            for entry in entries:
                if self._stopped:
                    break
                limit = self._limit(entry.name)
                if remaining.pop(entry.name, None):
                    target = worker.begin(limit)
                    found = self._act(Visit(entry.name, self.side, worker, target, limit)) if target else None
                    self.visited[entry.name] = Visited(found, worker.finish(limit), worker)
                else:
                    earlier.run_untimed(entry, worker, self._sizes, limit)
                if not worker.alive:
                    unfit.add(entry.name)
                    break
            worker.dismiss()
            worker.close()

    def stop(self) -> None:
        """End it from another thread."""
        self._stopped = True
        if self._worker:
            self._worker.interrupt()


def at_once(tours: Mapping[Tour[T], Callable[[], None]]) -> None:
    """Run each tour's function in a thread. An error or Ctrl-C stops them all."""
    with ThreadPoolExecutor(len(tours)) as threads:
        try:
            for running in [threads.submit(run) for run in tours.values()]:
                running.result()
        except BaseException:
            for tour in tours:
                tour.stop()
            raise
