"""How many calls make a block, and how many blocks make a sample.

Each function calls `take(calls)` to run one block on every side, and returns how many of the last blocks count.
"""

import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from bench_core.judge.blocks import CYCLE, spikes
from bench_core.measure.harness.protocol import Target

BLOCK_SECONDS = 0.004
# A sample spends this share of the benchmark's `max_time`, 1 s by default, on each side.
_SHARE_OF_MAX_TIME = 0.1
_SHORTEST_SAMPLE = 0.02
# Where a cycle would take longer than the first, a sample spends the second in its place.
_LONGEST_CYCLE, _SLOW_SAMPLE = 4.0, 2.5
_LONGEST_PEDANTIC_SAMPLE = 0.5
_LEAST_BLOCKS, _LEAST_PEDANTIC_ROUNDS = 3, 5
_SIZES = tuple(size for size in range(1, CYCLE + 1) if CYCLE % size == 0)


@dataclass(frozen=True)
class Cost:
    """A block on its slowest side: seconds in the calls, and seconds with set-up and interruptions."""

    calls: float
    whole: float


Take = Callable[[int], Cost]


def automatic(take: Take, target: Target, *, recurring: bool | None) -> int:
    """Grow blocks to `BLOCK_SECONDS`, then time whole cycles.

    `recurring` says whether some calls cost more than the rest, and is None while that is not known.
    If none do, slow calls may stop mid-cycle.
    """
    wanted = max(_SHORTEST_SAMPLE, _SHARE_OF_MAX_TIME * target.max_time)
    take(1)  # The first call pays for imports, caches and compilation.
    warming_calls, warming_time = target.warmup, target.max_time
    calls = 1
    costs: list[Cost] = []
    while not _enough(calls, costs, wanted, recurring):
        cost = take(calls)
        costs.append(cost)
        warming_calls, warming_time = warming_calls - calls, warming_time - cost.whole
        if len(costs) <= _LEAST_BLOCKS and cost.calls < BLOCK_SECONDS / 3:
            calls, costs = _block_size(calls * min(100, BLOCK_SECONDS / max(cost.calls, 1e-9))), []
        elif warming_calls > 0 and warming_time > 0:
            costs = []
    return len(costs)


def _enough(calls: int, costs: Sequence[Cost], wanted: float, recurring: bool | None) -> bool:
    seconds = [cost.calls for cost in costs]
    spent = sum(seconds)
    if len(seconds) < 2 or max(spent, len(seconds) * BLOCK_SECONDS / 4) < wanted:
        return False
    # One spike in one cycle may be a one-off or a recurring cost. A second cycle tells which.
    least_cycles = 2 if recurring is None and spikes(seconds) else 1
    if spent >= max(wanted, _SLOW_SAMPLE * least_cycles) and _too_slow_for_cycles(calls, seconds):
        return True
    if len(seconds) < _LEAST_BLOCKS:
        return False
    cycles, rest = divmod(calls * len(seconds), CYCLE)
    return (calls == 1 and recurring is False) or (rest == 0 and cycles >= least_cycles)


def _too_slow_for_cycles(calls: int, seconds: Sequence[float]) -> bool:
    """Going by all blocks but the slowest tenth, so that the spikes which a cycle is to catch do not rule it out."""
    usual = statistics.fmean(sorted(seconds)[: -max(1, len(seconds) // 10)])
    return usual / calls * CYCLE > _LONGEST_CYCLE


def pedantic(take: Take, target: Target, *, every_round: bool) -> int:
    """Run the rounds asked for, and never more. Unless `every_round`, stop early when they take long."""
    rounds = target.rounds or 1
    for _ in range(target.warmup_rounds):
        take(target.iterations)
    spent = 0.0
    for done in range(1, rounds):
        spent += take(target.iterations).whole
        if not every_round and done >= _LEAST_PEDANTIC_ROUNDS and spent >= _LONGEST_PEDANTIC_SAMPLE:
            return done
    take(target.iterations)
    return rounds


def _block_size(ideal: float) -> int:
    """The nearest size below that is a whole number of cycles, or divides one."""
    return int(ideal // CYCLE) * CYCLE or max(size for size in _SIZES if size <= ideal)
