"""The way into measuring: two revisions in lock step, or one alone."""

import time
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Self

from bench_core.measure.harness.pytest import Pytest
from bench_core.measure.lockstep import LockStep
from bench_core.measure.progress import Progress
from bench_core.measure.results import result, samples_json
from bench_core.measure.schedule.alone import sample_alone
from bench_core.measure.schedule.evidence import Evidence
from bench_core.measure.schedule.pairs import Pairs
from bench_core.measure.trees.caveats import caveats
from bench_core.measure.trees.copies import BASE, HEAD, Copy, DoesNotRun, Suite, prepare
from bench_core.measure.trees.export import is_dirty
from bench_core.measure.workspace import Workspace
from bench_core.project.policy import Policy
from bench_core.records import Result, Row, Shard, Side

__all__ = ["DoesNotRun", "Measurement", "Progress", "Session", "Suite", "is_dirty"]


@dataclass(frozen=True)
class Measurement:
    """Two revisions, judged. `base` and `head` hold only each side's environment and protocol."""

    base: Side
    head: Side
    rows: tuple[Row, ...]
    notes: tuple[str, ...]
    shard: Shard | None
    _evidence: dict[str, Evidence] = field(repr=False)

    def samples_json(self) -> str:
        return samples_json(self._evidence)


class Session:
    """Owns the copies and the processes, none of which outlives it. A commit of None means the working tree."""

    def __init__(self, suite: Suite, progress: Progress) -> None:
        self._suite, self._progress = suite, progress
        self._workspace = Workspace()
        self._base: tuple[str, Copy] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._workspace.__exit__(*error)

    def compare(
        self,
        base: str,
        head: str | None,
        policy: Policy,
        *,
        shard: tuple[int, int] | None = None,
        only: Collection[str] | None = None,
    ) -> Measurement:
        """Measure the suite, one `shard` of it, or `only` some names. The base's copy is kept for the next call."""
        started = time.monotonic()
        self._progress.phase("Preparing both trees")
        if self._base is None or self._base[0] != base:
            self._base = None
            self._base = base, prepare(self._workspace, self._suite, BASE, base)
        old, new = self._base[1], prepare(self._workspace, self._suite, HEAD, head)
        notes = tuple(caveats(old, new))
        self._progress.phase("Collecting benchmarks")
        pairs = self._pairs(old, new)
        pairs.collect()
        step = LockStep(pairs, self._suite.settings, policy, progress=self._progress, shard=shard, only=only)
        step.run(started)
        return Measurement(_side(old), _side(new), step.rows(), notes, step.shard, step.evidence)

    def run(self, commit: str | None) -> tuple[Side, tuple[Result, ...]]:
        """Measure one revision alone."""
        self._progress.phase("Collecting benchmarks")
        copy = prepare(self._workspace, self._suite, HEAD, commit)
        pairs = self._pairs(copy)
        pairs.collect()
        samples = sample_alone(pairs, list(pairs.found[HEAD]), self._progress)
        return _side(copy), tuple(result(name, each) for name, each in samples.items())

    def _pairs(self, *copies: Copy) -> Pairs:
        settings = self._suite.settings
        harness = Pytest(settings.pytest_args)
        return Pairs(self._workspace, harness, copies, timeout=settings.timeout, apart="*" in settings.exclusive)


def _side(copy: Copy) -> Side:
    return Side(environment=copy.environment, protocol=copy.protocol)
