"""The way into measuring: two revisions in lock step, or one alone."""

import time
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Self

from bench_core.measure.caveats import caveats
from bench_core.measure.lockstep import measure
from bench_core.measure.progress import Progress
from bench_core.measure.results import result, samples_json
from bench_core.measure.rig import Rig
from bench_core.measure.schedule import Case
from bench_core.measure.stage import BASE, HEAD, DoesNotRun, Stage, Suite, prepare
from bench_core.measure.trees import is_dirty
from bench_core.measure.visit import Manner, Sample
from bench_core.measure.workspace import Workspace
from bench_core.project.policy import Policy
from bench_core.records import Result, Row, Shard, Side, Status

__all__ = ["DoesNotRun", "Measurement", "Progress", "Session", "Suite", "is_dirty"]

# The fewest whose median is not moved by one process that is off for its whole life.
_PROCESSES = 3


@dataclass(frozen=True)
class Measurement:
    """Two revisions, judged. `base` and `head` hold only each side's environment and protocol."""

    base: Side
    head: Side
    rows: tuple[Row, ...]
    notes: tuple[str, ...]
    shard: Shard | None
    _cases: dict[str, Case] = field(repr=False)

    def samples_json(self) -> str:
        return samples_json(self._cases)


class Session:
    """Owns the copies and the processes, none of which outlives it. A commit of None means the working tree."""

    def __init__(self, suite: Suite, progress: Progress) -> None:
        self._suite, self._progress = suite, progress
        self._workspace = Workspace()
        self._base: tuple[str, Stage] | None = None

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
        found = measure(
            self._workspace,
            old,
            new,
            self._suite.settings,
            policy,
            progress=self._progress,
            started=started,
            shard=shard,
            only=only,
        )
        return Measurement(_side(old), _side(new), tuple(found.rows), notes, found.shard, found.cases)

    def run(self, commit: str | None) -> tuple[Side, tuple[Result, ...]]:
        """Measure one revision alone."""
        self._progress.phase("Collecting benchmarks")
        stage = prepare(self._workspace, self._suite, HEAD, commit)
        rig = Rig(self._workspace, [stage], timeout=self._suite.settings.timeout, apart=False)
        rig.survey()
        samples: dict[str, list[Sample]] = {name: [] for name in rig.found[HEAD]}
        waiting = dict.fromkeys(samples, Manner())
        self._progress.phase("Measuring", _PROCESSES * len(samples))
        while waiting:
            for name, sides in rig.pair(dict(waiting), 0):
                self._progress.advance(name)
                sample = sides[HEAD]
                if sample.outcome.status is Status.FAILED and sample.cut:
                    waiting[name] = Manner(every_round=True)
                    continue
                samples[name].append(sample)
                if len(samples[name]) == _PROCESSES or not sample.blocks:
                    del waiting[name]
        return _side(stage), tuple(result(name, each) for name, each in samples.items())


def _side(stage: Stage) -> Side:
    return Side(environment=stage.environment, protocol=stage.protocol)
