"""What the timed samples show of a benchmark's first call."""

from collections.abc import Mapping
from dataclasses import replace

from bench_core.judge.first_call import FirstCall
from bench_core.measure.schedule import clocks
from bench_core.measure.schedule.plan import Sample


def first_calls(samples: Mapping[str, Sample]) -> dict[str, FirstCall]:
    """By side, on one clock. A sample of a single block has no later call to tell the first from, and is left out."""
    clock = clocks.shared([sample.first for sample in samples.values() if sample.first])
    found = {}
    for side, sample in samples.items():
        if sample.first and sample.blocks and len(sample.sizes) > 1:
            later = replace(sample.blocks, seconds=sample.blocks.seconds[-(len(sample.sizes) - 1) :])
            found[side] = FirstCall.of(clocks.read(sample.first, clock), sample.sizes[0], later)
    return found
