"""The schedule for one revision measured alone."""

from dataclasses import replace

from bench_core.measure.progress import Progress
from bench_core.measure.schedule.looks import PairSource
from bench_core.measure.schedule.plan import Earlier, Plan, Sample
from bench_core.measure.trees.copies import HEAD
from bench_core.records import Status

# The fewest whose median is not moved by one process that is off for its whole life.
_PROCESSES = 3


def sample_alone(pairs: PairSource, samples: dict[str, list[Sample]], progress: Progress) -> None:
    """Fill in each benchmark's samples, so that an interruption leaves the caller those taken so far."""
    waiting = dict.fromkeys(samples, Plan(earlier=Earlier.FULL))
    progress.phase("Measuring", _PROCESSES * len(samples))
    while waiting:
        for name, sides in pairs.sample(dict(waiting), 0):
            progress.advance(name)
            sample = sides[HEAD]
            if sample.outcome.status is Status.FAILED and sample.cut and not waiting[name].every_round:
                waiting[name] = replace(waiting[name], every_round=True)
                continue
            if sample.blocks:
                waiting[name] = waiting[name].after(sides)
            samples[name].append(sample.in_whole_periods(waiting[name].period))
            if len(samples[name]) == _PROCESSES or not sample.blocks:
                del waiting[name]
