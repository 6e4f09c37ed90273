"""Which flagged rows are profiled, and with how many calls."""

import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from bench_core.judge.blocks import CYCLE
from bench_core.measure.harness.protocol import Target
from bench_core.measure.schedule import clocks
from bench_core.measure.schedule.evidence import Evidence
from bench_core.records import Row, Verdict

BUDGET = 45.0
"""The seconds that profiling may take in all, without starting the workers."""

# A function's share of a change of `_LARGE` is known well after the least seconds. Half of it needs four times as long.
_LEAST_SECONDS, _MOST_SECONDS, _LARGE = 0.25, 1.5, 0.2
_WARM_UP_SECONDS, _WATCH_SECONDS = 0.04, 0.004
_BLOCKS = 8
_INTERVAL, _SHORTEST_INTERVAL, _ENOUGH_SAMPLES = 200e-6, 20e-6, 1000


@dataclass(frozen=True)
class Calls:
    """Blocks of the sizes in `warm_up`, then `blocks` of `size` calls with a sample every `interval` seconds."""

    warm_up: tuple[int, ...]
    size: int
    blocks: int
    interval: float


def real_seconds(known: Evidence, side: str) -> float:
    """What one call takes on a quiet machine, whatever the benchmark's own timer says."""
    return statistics.median(
        sum(map(clocks.busy, sample.timings)) / (blocks.calls * len(sample.timings))
        for pair in known.samples
        if (blocks := (sample := pair[side]).blocks)
    )


def allot(rows: Sequence[Row], evidence: Mapping[str, Evidence]) -> dict[str, float]:
    """The seconds of sampling for each row that fits the budget. Slower rows come first, and large changes."""
    sizes = {row.name: abs(math.log1p(row.change or 0.0)) or _LARGE for row in rows}
    wanted = {name: min(_MOST_SECONDS, _LEAST_SECONDS * max(1, _LARGE / size) ** 2) for name, size in sizes.items()}
    cut = min(1.0, BUDGET / (2 * sum(wanted.values()))) if wanted else 1.0
    allotted: dict[str, float] = {}
    left = BUDGET
    for row in sorted(rows, key=lambda row: (row.verdict is not Verdict.SLOWER, -sizes[row.name])):
        seconds, known = max(_LEAST_SECONDS, cut * wanted[row.name]), evidence[row.name]
        # A pair's time covers the fixtures, the warm-up and a call that outlasts `seconds`.
        cost = seconds + known.seconds
        if cost <= left or not allotted:
            allotted[row.name], left = seconds, left - cost
    return allotted


def calls(seconds: float, known: Evidence, side: str, target: Target) -> Calls:
    """Both sides make the same calls, so that they meet the same states and the same recurring costs."""
    each = max(real_seconds(known, name) for name in known.samples[-1])
    if target.most_rounds is not None:
        size = target.iterations
        fitting = math.ceil(seconds / (each * size))
        warm_up = (size,) * min(max(1, min(target.warmup_rounds, fitting)), target.most_rounds - 1)
        cycle = math.ceil(_cycle(known) / size)
        blocks = min(math.ceil(fitting / cycle) * cycle, target.most_rounds - len(warm_up))
    else:
        cycle = _cycle(known)
        # Where the cost grows with the calls made, as many are needed as were timed.
        timed = sum(known.samples[-1][side].sizes) if known.plan.full_length else 0
        cycles = math.ceil(max(seconds / each, timed) / cycle)
        blocks = min(_BLOCKS, cycles)
        size = cycle * round(cycles / blocks)
        settle = max(int(_WARM_UP_SECONDS / each), min(target.warmup, int(seconds / each)))
        warm_up = (*[settle] * bool(settle), max(1, min(CYCLE, int(_WATCH_SECONDS / each))))
    interval = size * blocks * real_seconds(known, side) / _ENOUGH_SAMPLES
    return Calls(warm_up, size, blocks, min(_INTERVAL, max(_SHORTEST_INTERVAL, interval)))


def _cycle(known: Evidence) -> int:
    return known.plan.period or (CYCLE if known.plan.recurring else 1)
