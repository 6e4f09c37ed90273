"""Which clock times a block. Both sides always get the same one.

cpu       the thread's CPU time, if on each side it worked alone and never slept
unqueued  wall time without the waits for a core, if on each side it worked alone
wall      wall time, for work on other threads, in child processes or on a GPU
custom    the timer that the benchmark itself names
"""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import replace

from bench_core.measure.harness.protocol import Timing
from bench_core.measure.schedule.plan import Sample


def shared(timings: Sequence[Timing]) -> str:
    """The clock least disturbed by other programs that is right for all of `timings`."""
    if not all(timing.wall_clock for timing in timings):
        return "custom"
    if all(timing.alone for timing in timings):
        return "cpu"
    return "unqueued" if all(timing.unqueued for timing in timings) else "wall"


def read(timing: Timing, clock: str) -> float:
    corrected = {"cpu": timing.alone, "unqueued": timing.unqueued}.get(clock)
    return min(timing.seconds, corrected - timing.untimed) if corrected else timing.seconds


def busy(timing: Timing) -> float:
    """The real seconds that a block would take on a quiet machine, as far as that is known."""
    return timing.alone or timing.unqueued or timing.wall


def on_one_clock(samples: Mapping[str, Sample]) -> dict[str, Sample]:
    """Time each block by the clock that it shares with the other side's."""
    series = [sample.timings for sample in samples.values() if sample.blocks]
    if len({len(timings) for timings in series}) == 1:
        clocks = [shared(turn) for turn in zip(*series, strict=True)]
    else:
        clocks = [shared([timing for timings in series for timing in timings])] * max(map(len, series), default=0)
    return {
        side: replace(
            sample,
            blocks=replace(sample.blocks, seconds=tuple(map(read, sample.timings, clocks))),
            clock=statistics.mode(clocks),
        )
        if sample.blocks
        else sample
        for side, sample in samples.items()
    }
