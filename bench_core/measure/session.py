"""The way into measuring: two revisions in lock step, or one alone."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Self, TypeVar

from bench_core.measure.comparing import Comparing
from bench_core.measure.harness.choice import harness_for
from bench_core.measure.metrics.alone import Readings
from bench_core.measure.metrics.gauges import Gauges
from bench_core.measure.progress import Progress
from bench_core.measure.results import result, rounded, samples_json
from bench_core.measure.schedule.alone import sample_alone
from bench_core.measure.schedule.evidence import Evidence
from bench_core.measure.schedule.pairs import Pairs
from bench_core.measure.schedule.plan import Sample
from bench_core.measure.schedule.sampler import PATIENCE
from bench_core.measure.scope import Scope
from bench_core.measure.trees import finding
from bench_core.measure.trees.advice import lacks_a_package
from bench_core.measure.trees.caveats import caveats
from bench_core.measure.trees.copies import BASE, HEAD, Copy, DoesNotRun, Suite, prepare
from bench_core.measure.trees.export import is_dirty
from bench_core.measure.workspace import Workspace
from bench_core.project.policy import Policy
from bench_core.records import Code, Result, Row, Shard, Side, Status

__all__ = ["PATIENCE", "DoesNotRun", "Measurement", "Progress", "Results", "Scope", "Session", "Suite", "is_dirty"]

_INTERRUPTIONS = (KeyboardInterrupt, SystemExit, DoesNotRun)

T = TypeVar("T")


@dataclass(frozen=True)
class Measurement:
    """Two revisions, judged. `base` and `head` hold only each side's environment and protocol.

    `interruption` is what cut it short: Ctrl-C, termination, or a side that no longer starts. The caller raises it
    once the rows are safe. `edited` names the benchmarks whose own code differs between the sides.
    """

    base: Side
    head: Side
    rows: tuple[Row, ...]
    notes: tuple[str, ...]
    uncovered: tuple[Code, ...]
    shard: Shard | None
    interruption: BaseException | None
    edited: frozenset[str]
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
        self._workspace = Workspace()
        self._base: tuple[str, Copy] | None = None
        self._may_choose = not (suite.settings.python or suite.settings.isolate)
        self._notes: tuple[str, ...] = ()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._workspace.__exit__(*error)

    def compare(self, base: str, head: str | None, policy: Policy, scope: Scope) -> Measurement:
        """The base's copy is kept for the next call."""
        return self._on_an_interpreter(partial(self._compare, base, head, policy, scope))

    def run(self, commit: str | None) -> Results:
        """Measure one revision alone."""
        return self._on_an_interpreter(partial(self._run, commit))

    def leave_out_memory(self) -> None:
        """From now on, spare the passes that measure it."""
        self._change_settings(memory=False)

    def _compare(self, base: str, head: str | None, policy: Policy, scope: Scope) -> Measurement:
        started, suite = time.monotonic(), self._suite
        base_suite = replace(suite, settings=suite.base_settings or suite.settings)
        self._progress.phase("Preparing both trees")
        if self._base is None or self._base[0] != base:
            self._base = None
            self._base = base, prepare(self._workspace, base_suite, BASE, base, self._progress)
        old, new = self._base[1], prepare(self._workspace, suite, HEAD, head, self._progress)
        notes = (*self._notes, *caveats(old, new))
        harnesses = {BASE: harness_for(old), HEAD: harness_for(new)}
        comparing = Comparing(self._workspace, suite, [old, new], harnesses, policy, self._progress)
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
        edited, evidence = frozenset(comparing.edited), comparing.evidence()
        return Measurement(*sides, rows, notes, comparing.uncovered, main.shard, interruption, edited, evidence)

    def _run(self, commit: str | None) -> Results:
        self._progress.phase("Collecting benchmarks")
        copy, settings = prepare(self._workspace, self._suite, HEAD, commit, self._progress), self._suite.settings
        harnesses = {HEAD: harness_for(copy)}
        pairs = Pairs(self._workspace, harnesses, [copy], timeout=settings.timeout, apart=False)
        pairs.collect()
        names = list(pairs.found[HEAD])
        gauges = Gauges(pairs, names, settings.policy(), rows=len(names))
        samples: dict[str, list[Sample]] = {name: [] for name in names if name not in gauges}
        readings, interruption = Readings(samples, settings), None
        try:
            sample_alone(pairs, samples, self._progress)
            gauges.measure(self._progress)
            readings.measure(pairs, self._progress)
        except _INTERRUPTIONS as error:
            interruption = error
        for note in pairs.notes:
            self._progress.say(note)

        def timed(name: str) -> Result:
            if not samples[name]:
                return Result(name=name, status=Status.SKIPPED, note="measuring was cut short")
            return rounded(readings.add_to(result(name, samples[name])))

        results = tuple(gauges.result(name) if name in gauges else timed(name) for name in names)
        return Results(_side(copy, pairs), results, interruption)

    def _on_an_interpreter(self, attempt: Callable[[], T]) -> T:
        """Unless the user chose one, it is ours, or the project's if ours lacks what the suite needs."""
        may_choose, self._may_choose = self._may_choose, False
        others = finding.other_interpreters(self._workspace, self._suite) if may_choose else {}
        if others and (lacked := finding.lacking(self._workspace, self._suite)):
            for python in (python for python, packages in others.items() if lacked <= packages):
                self._use(python, f"lacks {min(lacked)}")
                return attempt()
        while True:
            try:
                return attempt()
            except DoesNotRun as error:
                if not others or not lacks_a_package(str(error)):
                    raise
            python = next(iter(others))
            del others[python]
            self._use(python, "cannot load it")

    def _use(self, python: Path, why: str) -> None:
        self._notes, self._base = (f"The suite ran on {python}, because bench's own interpreter {why}.",), None
        self._progress.say(f"Running the suite on {python}, because bench's own interpreter {why}.")
        self._change_settings(python=str(python))

    def _change_settings(self, **changes: object) -> None:
        own, of_base = self._suite.settings, self._suite.base_settings
        of_base = of_base and of_base.model_copy(update=changes)
        self._suite = replace(self._suite, settings=own.model_copy(update=changes), base_settings=of_base)


def _side(copy: Copy, pairs: Pairs) -> Side:
    gpu = pairs.gpus.get(copy.side, copy.environment.gpu)
    return Side(environment=copy.environment.replace(gpu=gpu), protocol=copy.protocol)
