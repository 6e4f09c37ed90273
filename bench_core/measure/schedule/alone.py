"""The schedule for one revision measured alone."""

from collections.abc import Sequence

from bench_core.measure.progress import Progress
from bench_core.measure.schedule.looks import PairSource
from bench_core.measure.schedule.sampler import Plan, Sample
from bench_core.measure.trees.copies import HEAD
from bench_core.records import Status

# The fewest whose median is not moved by one process that is off for its whole life.
_PROCESSES = 3


def sample_alone(pairs: PairSource, names: Sequence[str], progress: Progress) -> dict[str, list[Sample]]:
    samples: dict[str, list[Sample]] = {name: [] for name in names}
    waiting = dict.fromkeys(samples, Plan())
    progress.phase("Measuring", _PROCESSES * len(samples))
    while waiting:
        for name, sides in pairs.sample(dict(waiting), 0):
            progress.advance(name)
            sample = sides[HEAD]
            if sample.outcome.status is Status.FAILED and sample.cut:
                waiting[name] = Plan(every_round=True)
                continue
            samples[name].append(sample)
            if len(samples[name]) == _PROCESSES or not sample.blocks:
                del waiting[name]
    return samples
