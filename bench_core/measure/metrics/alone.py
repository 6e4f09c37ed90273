"""The other metrics of one revision, measured alone."""

import statistics
from collections.abc import Mapping, Sequence

from bench_core.measure.metrics import declared
from bench_core.measure.metrics.first_call import first_calls
from bench_core.measure.metrics.footprints import Footprint, Subject, footprints
from bench_core.measure.progress import Progress
from bench_core.measure.schedule.pairs import Pairs
from bench_core.measure.schedule.plan import Plan, Sample
from bench_core.measure.trees.copies import HEAD
from bench_core.metrics import FIRST_CALL, GPU_MEMORY, PEAK_MEMORY
from bench_core.project.settings import Settings, declared_metrics
from bench_core.records import Reading, Result, Status


class Readings:
    """`samples` has each benchmark's, and may still be filling."""

    def __init__(self, samples: Mapping[str, Sequence[Sample]], settings: Settings) -> None:
        self._samples, self._settings = samples, settings
        self._memory: Mapping[str, Mapping[str, Footprint] | str] = {}

    def measure(self, pairs: Pairs, progress: Progress) -> None:
        """Called once, when timing is over."""
        timed = {name: each for name, each in self._samples.items() if each and all(s.blocks for s in each)}
        subjects = {name: Subject(Plan(period=each[0].period), each) for name, each in timed.items()}
        self._memory = footprints(pairs, subjects if self._settings.memory else {}, progress, "Measuring memory")

    def add_to(self, result: Result) -> Result:
        """It may be asked at any time, also after an interruption."""
        if result.status is not Status.MEASURED:
            return result
        samples, memory = self._samples[result.name], self._memory.get(result.name, {})
        readings = _of_memory(memory[HEAD]) if memory and not isinstance(memory, str) else {}
        notes = [result.note, memory if isinstance(memory, str) else None]
        if extras := tuple(first.extra for sample in samples for first in first_calls({HEAD: sample}).values()):
            middle = statistics.median_low(extras)
            readings[FIRST_CALL.name] = Reading(unit=FIRST_CALL.unit, value=middle, samples=extras)
        for name, metric in declared_metrics(self._settings).items():
            reported = declared.Reported.of(name, samples)
            if reading := declared.reading(metric, reported):
                readings[name] = reading
            elif reported.ever:
                notes.append(f"Its `{name}` is not a finite number.")
        return result.replace(metrics=readings, note=_joined(notes))


def _of_memory(found: Footprint) -> dict[str, Reading]:
    notes = [*found.caveats(), found.doubt("Its"), found.leak("It"), None if found.gpu else found.gpu_caveat()]
    readings = {PEAK_MEMORY.name: Reading(unit=PEAK_MEMORY.unit, value=found.peak, note=_joined(notes))}
    if found.gpu:
        readings[GPU_MEMORY.name] = Reading(unit=GPU_MEMORY.unit, value=found.gpu, note=found.gpu_caveat())
    return readings


def _joined(notes: Sequence[str | None]) -> str | None:
    return " ".join(filter(None, notes)) or None
