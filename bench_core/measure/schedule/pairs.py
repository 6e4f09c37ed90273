"""A pair: one fresh worker for each side, which sample some benchmarks and end."""

import functools
import itertools
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from bench_core.errors import BenchError
from bench_core.measure.harness.protocol import TRACE, Benchmark, Gaps, Harness, Outcome
from bench_core.measure.harness.worker import NeverAnswered, WorkerProcess
from bench_core.measure.schedule import earlier
from bench_core.measure.schedule.clocks import on_one_clock
from bench_core.measure.schedule.machine import Machine
from bench_core.measure.schedule.plan import Earlier, Plan, Sample
from bench_core.measure.schedule.sampler import GRACE, PATIENCE, Sampler
from bench_core.measure.schedule.visits import Tour, Visit, Visited, at_once
from bench_core.measure.trees.copies import Copy
from bench_core.measure.workspace import Workspace
from bench_core.names import parts
from bench_core.project.policy import matches
from bench_core.records import Status

Samples = dict[str, Sample]
T = TypeVar("T")

_UNSTABLE_ID = Sample(Outcome(Status.INCOMPARABLE, "Its id changes from one process to the next; give it a fixed one."))
_APART = "The suite hung while both sides were loading it, so only one was alive at a time, which is noisier."
_SECOND_TIMING = "A second timing in {} has no row. Give it a test of its own."
_WITHOUT = "It ran without the exclusive benchmarks before it in its file. If it needs what they leave, mark it too."
# Left alone, the allocator carries one benchmark's habits over to the next, so such rows get workers of their own.
_MOST_PLAIN_WORKERS = 8
# Once one benchmark has hung, others may wait for the same lock. Giving up early only has them measured apart.
_SHORT_GRACE = 5.0
# Under an instrument, a benchmark gets so many times its own limit, and so many seconds more.
_INSTRUMENTED = 5, 10.0


class Pairs:
    """With `apart`, two sides are never alive together, not even to collect their tests.

    `exclusive` has the patterns of benchmarks that never run beside the other side.
    """

    def __init__(
        self,
        workspace: Workspace,
        harnesses: Mapping[str, Harness],
        copies: Sequence[Copy],
        *,
        timeout: float | None,
        apart: bool,
        exclusive: Sequence[str] = (),
    ) -> None:
        self._workspace, self._harnesses, self._timeout, self.apart = workspace, harnesses, timeout, apart
        self.copies, self._patterns = {copy.side: copy for copy in copies}, exclusive
        self._rng, self._machine, self._grace = random.Random(), Machine(), GRACE
        self._hash_seed = self._new_seed()
        self._tracing = False
        self._waiting: dict[str, WorkerProcess] = {}
        self._exclusive: set[str] = set()
        self._marked: set[str] = set()
        self._fatal: set[str] = set()
        self._sizes: dict[str, tuple[int, ...]] = {}
        self.found: dict[str, dict[str, Benchmark]] = {}
        self.gaps: dict[str, Gaps] = {}
        self.notes: list[str] = []
        """What concerns the whole suite, such as benchmarks that could not be measured and have no row."""
        self.gpus: dict[str, str] = {}
        """The GPU that each side has used."""

    def collect(self, *, traced: bool = False) -> None:
        """Fill in `found`, each side's benchmarks. The workers stay for the first pair, or if `traced` for `trace`."""
        self._tracing = traced
        try:
            self._collect()
        except NeverAnswered:
            if self.apart or len(self.copies) < 2:
                raise
            self.apart = True
            self.notes.append(_APART)
            self._collect()
        self._marked = {
            name
            for found in self.found.values()
            for name, benchmark in found.items()
            if benchmark.exclusive or matches(name, self._patterns)
        }
        self._look_for_unstable_ids()

    def _collect(self) -> None:
        for sides in [[side] for side in self.copies] if self.apart else [list(self.copies)]:
            self._waiting = self._start(sides)
            for side, worker in self._waiting.items():
                self.found[side], self.gaps[side] = worker.benchmarks, worker.gaps
                self.notes += [note for note in worker.notes if note not in self.notes]

    def _look_for_unstable_ids(self) -> None:
        """A test with other ids on each side has new parameters, or ids that no two processes agree on."""
        first, last = list(self.found)[0], list(self.found)[-1]  # noqa: RUF015
        old, new = self.found[first].keys(), self.found[last].keys()
        if suspects := {_test(name) for name in old - new} & {_test(name) for name in new - old}:
            self._waiting = self._start([last], fresh=True)
            unstable = sorted(suspects & {_test(name) for name in new - self._waiting[last].benchmarks.keys()})
            if unstable:
                self.notes.append(
                    f"These tests were not compared, since each process gives them another id: {', '.join(unstable)}. "
                    "Give their parameters fixed ids."
                )

    def close(self) -> None:
        """End the collecting workers if nothing was asked of them."""
        self._start([])
        self._tracing = False

    def sample(self, plans: Mapping[str, Plan], index: int) -> Iterator[tuple[str, Samples]]:
        """Sample each named benchmark once. `index` counts the pairs, whose sides take turns at going first."""
        if self._tracing:
            self.close()
        sides = list(self.copies)[:: -1 if index % 2 else 1]
        self._exclusive.update(name for name, plan in plans.items() if plan.exclusive)
        groups: dict[tuple[bool, int], dict[str, Plan]] = {}
        plain = 0
        for name, plan in plans.items():
            plain += plan.plain_allocator
            worker = plain % _MOST_PLAIN_WORKERS if plan.plain_allocator else -1
            groups.setdefault((plan.exclusive and len(sides) > 1, worker), {})[name] = plan
        for (apart, _), group in sorted(groups.items()):
            yield from self._sample_apart(sides, group) if apart else self._sample_all(sides, group, {})
        self.close()
        self._hash_seed = self._new_seed()

    def visit(
        self,
        plans: Mapping[str, Plan],
        act: Callable[[Visit], T],
        *,
        env: Mapping[str, str] | None = None,
        together: bool = True,
        instrumented: bool = True,
    ) -> dict[str, dict[str, Visited[T]]]:
        """Have `act` look at each named benchmark in fresh workers, untimed. The result is by name and side.

        With `together` the sides work at the same time, each calling `act` in a thread of its own, except on
        benchmarks that need their side to be alone. `env` is added to the workers' environment. Unless it is
        `instrumented`, a benchmark runs as in a plain run: with its own time limit, and the allocator left alone.
        """
        self.close()
        return self._tour(plans, act, env, together=together, instrumented=instrumented)

    def trace(self, plans: Mapping[str, Plan], act: Callable[[Visit], T]) -> dict[str, dict[str, Visited[T]]]:
        """A `visit` by the workers of a `traced` collection."""
        try:
            return self._tour(plans, act, None, together=True)
        finally:
            self.close()

    def _tour(
        self,
        plans: Mapping[str, Plan],
        act: Callable[[Visit], T],
        env: Mapping[str, str] | None,
        *,
        together: bool,
        instrumented: bool = True,
    ) -> dict[str, dict[str, Visited[T]]]:
        def limit(name: str) -> float:
            own, (times, more) = self._own_limit(name), _INSTRUMENTED if instrumented else (1, 0.0)
            return self._timeout or (own * times + more if own else PATIENCE)

        files = earlier.suite_order(reversed(self.found.values()))
        tours = [
            Tour(
                side,
                functools.partial(self._collected, side, env, not instrumented),
                act,
                limit=limit,
                sizes=self._sizes,
            )
            for side in self.copies
        ]
        alone = {name: plan for name, plan in plans.items() if plan.exclusive or self.apart or not together}
        shared = {name: plan for name, plan in plans.items() if name not in alone}
        unfit = self._fatal | self._exclusive | self._marked
        at_once({tour: functools.partial(tour.run, files, shared, unfit) for tour in tours})
        self._start([])
        for tour in tours:
            tour.run(files, alone, self._fatal)
        self._hash_seed = self._new_seed()
        return {name: {tour.side: tour.visited[name] for tour in tours if name in tour.visited} for name in plans}

    def _sample_apart(self, sides: Sequence[str], plans: Mapping[str, Plan]) -> Iterator[tuple[str, Samples]]:
        first = dict(self._sample_all(sides[:1], plans, {}))
        models = {name: s for name, samples in first.items() for s in samples.values() if s.blocks}
        for name, samples in self._sample_all(sides[1:], plans, models):
            yield name, on_one_clock({**first[name], **samples})

    def _sample_all(
        self, sides: Sequence[str], plans: Mapping[str, Plan], models: Mapping[str, Sample]
    ) -> Iterator[tuple[str, Samples]]:
        remaining, files = dict(plans), earlier.suite_order(reversed(self.found.values()))
        while remaining:
            unfit = self._fatal | self._exclusive | self._marked if len(sides) > 1 else self._fatal
            entries = earlier.queue(files, remaining, unfit)
            workers = self._start(sides, next(iter(remaining.values())))
            for worker in workers.values():
                worker.queue([entry.name for entry in entries if entry.name in worker.benchmarks], PATIENCE)
            for entry in entries:
                name = entry.name
                having = {side: workers[side] for side in sides if name in workers[side].benchmarks}
                if entry.plan is None:
                    for worker in having.values():
                        earlier.run_untimed(entry, worker, self._sizes, self._timeout or PATIENCE)
                else:
                    samples = self._sample_one(name, remaining.pop(name), having, models.get(name))
                    notes = self._row_notes(name, files if len(sides) > 1 and entry.plan.first else {})
                    bare = (
                        any(files[other] == files[name] for other in unfit & {*_before(files, name)})
                        if unfit and name in files
                        else False
                    )
                    samples = {side: replace(sample, unprepared=bare) for side, sample in samples.items()}
                    lost = {side: _UNSTABLE_ID for side in sides if name in self.found[side]}
                    yield name, lost | {side: _amended(s, entry.earlier, notes) for side, s in samples.items()}
                # After a crash both sides start afresh, so that their processes stay equally old.
                if not all(worker.alive for worker in workers.values()):
                    self._fatal.add(name)
                    break
            _end(workers)

    def _sample_one(self, name: str, plan: Plan, workers: Mapping[str, WorkerProcess], like: Sample | None) -> Samples:
        compared = sum(name in found for found in self.found.values()) > 1
        probe = compared and not plan.plain_allocator and all(copy.allocator for copy in self.copies.values())
        grace = self._grace if len(workers) > 1 else GRACE
        timeout = self._timeout or self._own_limit(name)
        sampler = Sampler(workers, plan, self._machine, rng=self._rng, probe=probe, timeout=timeout, grace=grace)
        samples = sampler.run(like)
        for side, sample in samples.items():
            if sample.outcome.hung:
                self._grace = _SHORT_GRACE
            if sample.outcome.gpu:
                self.gpus[side] = sample.outcome.gpu
            if sample.outcome.left_out and (note := _SECOND_TIMING.format(_test(name))) not in self.notes:
                self.notes.append(note)
            if sample.blocks:
                self._sizes[name] = sample.sizes
                self._fatal.discard(name)
        return samples

    def _row_notes(self, name: str, files: Mapping[str, str | None]) -> list[str]:
        notes = []
        values = [found[name].parameters for found in self.found.values() if name in found]
        if len(set(values)) > 1:
            notes.append(f"Its parameters differ between the two sides: {values[0][:80]} against {values[1][:80]}.")
        if self._marked and name in files:
            notes += [_WITHOUT] * any(
                other in self._marked and files[other] == files[name] for other in _before(files, name)
            )
        return notes

    def _start(
        self, sides: Sequence[str], plan: Plan | None = None, *, fresh: bool = False
    ) -> dict[str, WorkerProcess]:
        waiting, self._waiting = self._waiting, {}
        if set(waiting) == set(sides) and not fresh:
            return waiting
        _end(waiting)
        workers = {side: self._worker(side, plain=bool(plan and plan.plain_allocator)) for side in sides}
        try:
            for worker in workers.values():
                worker.collect(max(self._timeout or 0, PATIENCE))
        except BenchError:
            for worker in workers.values():
                worker.kill()
            raise
        return workers

    def _worker(self, side: str, *, plain: bool = False, env: Mapping[str, str] | None = None) -> WorkerProcess:
        copy = self.copies[side]
        env = {TRACE: str(copy.layout.tree.resolve())} if self._tracing else env
        return WorkerProcess(
            self._workspace, self._harnesses[side], copy, self._hash_seed, plain_allocator=plain, env=env
        )

    def _own_limit(self, name: str) -> float | None:
        return max((found[name].time_limit or 0.0 for found in self.found.values() if name in found), default=0) or None

    def _collected(self, side: str, env: Mapping[str, str] | None, plain: bool) -> WorkerProcess:
        if waiting := self._waiting.pop(side, None):
            return waiting
        worker = self._worker(side, plain=plain, env=env)
        try:
            worker.collect(max(self._timeout or 0, PATIENCE))
        except BenchError:
            worker.kill()
            raise
        return worker

    def _new_seed(self) -> int:
        return self._rng.randrange(10**8, 10**9)


def _test(name: str) -> str:
    return parts(name).stem


def _before(files: Mapping[str, str | None], name: str) -> Iterator[str]:
    return itertools.takewhile(lambda other: other != name, files)


def _amended(sample: Sample, had: Earlier, notes: Sequence[str]) -> Sample:
    return replace(sample, earlier=had, outcome=replace(sample.outcome, notes=(*sample.outcome.notes, *notes)))


def _end(workers: Mapping[str, WorkerProcess]) -> None:
    for worker in workers.values():
        worker.dismiss()
    for worker in workers.values():
        worker.close()
