"""The schedule for one revision measured alone."""

from bench_core.measure.progress import Progress
from bench_core.measure.schedule.looks import PairSource
from bench_core.measure.schedule.sampler import Plan, Sample
from bench_core.measure.trees.copies import HEAD
from bench_core.records import Status

# The fewest whose median is not moved by one process that is off for its whole life.
_PROCESSES = 3


def sample_alone(pairs: PairSource, samples: dict[str, list[Sample]], progress: Progress) -> None:
    """Fill in each benchmark's samples, so that an interruption leaves the caller those taken so far."""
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
