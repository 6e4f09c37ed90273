"""The way into measuring: two revisions in lock step, or one alone."""

import time
from dataclasses import dataclass, field, replace
from typing import Self

from bench_core.measure.comparing import Comparing
from bench_core.measure.harness.pytest import Pytest
from bench_core.measure.metrics.alone import Readings
from bench_core.measure.progress import Progress
from bench_core.measure.results import result, samples_json
from bench_core.measure.schedule.alone import sample_alone
from bench_core.measure.schedule.evidence import Evidence
from bench_core.measure.schedule.pairs import Pairs
from bench_core.measure.schedule.plan import Sample
from bench_core.measure.schedule.sampler import PATIENCE
from bench_core.measure.scope import Scope
from bench_core.measure.trees.caveats import caveats
from bench_core.measure.trees.copies import BASE, HEAD, Copy, DoesNotRun, Suite, prepare
from bench_core.measure.trees.export import is_dirty
from bench_core.measure.workspace import Workspace
from bench_core.project.policy import Policy
from bench_core.records import Code, Result, Row, Shard, Side, Status

__all__ = ["PATIENCE", "DoesNotRun", "Measurement", "Progress", "Scope", "Session", "Suite", "is_dirty"]

_INTERRUPTIONS = (KeyboardInterrupt, SystemExit, DoesNotRun)


@dataclass(frozen=True)
class Measurement:
    """Two revisions, judged. `base` and `head` hold only each side's environment and protocol.

    `interruption` is what cut it short: Ctrl-C, termination, or a side that no longer starts. The caller raises it
    once the rows are safe.
    """

    base: Side
    head: Side
    rows: tuple[Row, ...]
    notes: tuple[str, ...]
    uncovered: tuple[Code, ...]
    shard: Shard | None
    interruption: BaseException | None
    _evidence: dict[str, Evidence] = field(repr=False)

    def samples_json(self) -> str:
        return samples_json(self._evidence)


@dataclass(frozen=True)
class Results:
    """One revision, measured alone. `side` and `interruption` are as in `Measurement`."""

    side: Side
    results: tuple[Result, ...]
    interruption: BaseException | None


class Session:
    """Owns the copies and the processes, none of which outlives it. A commit of None means the working tree."""

    def __init__(self, suite: Suite, progress: Progress) -> None:
        self._suite, self._progress = suite, progress
        self._base_suite = replace(suite, settings=suite.base_settings or suite.settings)
        self._workspace = Workspace()
        self._base: tuple[str, Copy] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._workspace.__exit__(*error)

    def compare(self, base: str, head: str | None, policy: Policy, scope: Scope) -> Measurement:
        """The base's copy is kept for the next call."""
        started = time.monotonic()
        self._progress.phase("Preparing both trees")
        if self._base is None or self._base[0] != base:
            self._base = None
            self._base = base, prepare(self._workspace, self._base_suite, BASE, base, self._progress)
        old, new = self._base[1], prepare(self._workspace, self._suite, HEAD, head, self._progress)
        notes = tuple(caveats(old, new))
        comparing = Comparing(self._workspace, self._suite, [old, new], self._harness(), policy, self._progress)
        interruption = None
        try:
            comparing.run(scope, started)
        except _INTERRUPTIONS as error:
            if comparing.main is None:
                raise
            interruption = error
        rows, main = comparing.rows(), comparing.main
        assert main is not None
        notes += (*main.pairs.notes, *comparing.notes, *main.metrics.notes())
        sides = _side(old, main.pairs), _side(new, main.pairs)
        return Measurement(*sides, rows, notes, comparing.uncovered, main.shard, interruption, comparing.evidence())

    def run(self, commit: str | None) -> Results:
        """Measure one revision alone."""
        self._progress.phase("Collecting benchmarks")
        copy = prepare(self._workspace, self._suite, HEAD, commit, self._progress)
        pairs = Pairs(self._workspace, self._harness(), [copy], timeout=self._suite.settings.timeout, apart=False)
        pairs.collect()
        samples: dict[str, list[Sample]] = {name: [] for name in pairs.found[HEAD]}
        readings, interruption = Readings(samples, self._suite.settings), None
        try:
            sample_alone(pairs, samples, self._progress)
            readings.measure(pairs, self._progress)
        except _INTERRUPTIONS as error:
            interruption = error
        for note in pairs.notes:
            self._progress.say(note)
        results = (
            result(name, each) if each else Result(name=name, status=Status.SKIPPED, note="measuring was cut short")
            for name, each in samples.items()
        )
        return Results(_side(copy, pairs), tuple(map(readings.add_to, results)), interruption)

    def leave_out_memory(self) -> None:
        """From now on, spare the passes that measure it."""
        self._suite = replace(self._suite, settings=self._suite.settings.model_copy(update={"memory": False}))

    def _harness(self) -> Pytest:
        return Pytest({BASE: self._base_suite.settings.pytest_args, HEAD: self._suite.settings.pytest_args})


def _side(copy: Copy, pairs: Pairs) -> Side:
    gpu = pairs.gpus.get(copy.side, copy.environment.gpu)
    return Side(environment=copy.environment.replace(gpu=gpu), protocol=copy.protocol)
