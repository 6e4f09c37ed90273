"""From one process's timed blocks to its time per call."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

CYCLE = 20
"""Calls are timed in multiples of this, so a cost paid on every 2nd, 4th, 5th, 10th or 20th is counted exactly."""

_SPIKE = 1.5
# Slow blocks that add less than this share to a sample's time are not followed up.
_WORTH_WATCHING = 0.04
_LEAST_FOR_A_TREND = 9
# A ratio wanders by about this much in a sample even where single blocks agree. A trend needs this many errors.
_UNSTEADY, _CLEAR_TREND = 0.01, 3.5


@dataclass(frozen=True)
class Blocks:
    """The seconds that consecutive blocks of `calls` calls took.

    `recurring` says that spikes are known to recur in each cycle. `whole` says that the blocks span whole periods
    of a rarer cost, so that all of them count.
    """

    calls: int
    seconds: tuple[float, ...]
    recurring: bool = False
    whole: bool = False

    @property
    def per_call(self) -> list[float]:
        return [seconds / self.calls for seconds in self.seconds]


def time_per_call(blocks: Blocks) -> float:
    """The mean, with the slowest stretch counted as the second slowest.

    A median would hide a cost that is paid on every Nth call, and a plain mean would count a one-off such as
    a full garbage collection. This counts whatever happens at least twice. A stretch is the fewest blocks
    that hold a cycle of calls, or one block if there are not two such stretches. Where spikes are known to
    recur, one stretch is enough, and counts whole.
    """
    times = blocks.per_call
    if blocks.whole:
        return statistics.fmean(times)
    size = -(-CYCLE // blocks.calls)
    if len(times) < (1 if blocks.recurring else 2) * size:
        size = 1
    stretches = sorted(sum(times[start : start + size]) for start in range(0, len(times) - size + 1, size))
    if len(stretches) > 1:
        stretches[-1] = stretches[-2]
    return sum(stretches) / (len(stretches) * size)


def spikes(seconds: Sequence[float]) -> int:
    """How many blocks took much longer than their neighbours."""
    padded = [0.0, *seconds, 0.0]
    return sum(
        middle > _SPIKE * max(before, after) > 0
        for before, middle, after in zip(padded, padded[1:], padded[2:], strict=False)
    )


def watched(seconds: Sequence[float]) -> int:
    """A cost paid once in this many blocks, or more often, cannot have been missed or taken for a one-off.

    That is all the blocks, unless exactly one stands out. Then it is the longer of the runs before and after it.
    """
    excess = _excess(seconds)
    if not excess:
        return len(seconds)
    top = max(excess, key=excess.__getitem__)
    alone = sum(other > excess[top] / 2 for other in excess.values()) == 1
    return max(top, len(seconds) - 1 - top) if alone and excess[top] > _WORTH_WATCHING * sum(seconds) else len(seconds)


def period(calls: int, seconds: Sequence[float]) -> int | None:
    """The calls from one rare cost to the next, if blocks of `calls` met one twice and a cycle would not."""
    excess = _excess(seconds)
    if len(excess) < 2:
        return None
    *_, second, _ = sorted(excess.values())
    met = [index for index, extra in excess.items() if extra > second / 2]
    if sum(min(excess[index], second) for index in met) < _WORTH_WATCHING * sum(seconds):
        return None
    gaps = [after - before for before, after in pairwise(met)]
    gap: float = statistics.median_low(gaps)
    regular = [each for each in gaps if abs(each - gap) <= 1]
    # Noise may hide one of a regular series. Costs that come at random may fall close together.
    gap = statistics.fmean(regular) if 2 * len(regular) > len(gaps) > 1 else max(gap, len(seconds) / (len(met) + 1))
    return round(calls * gap) if round(calls * gap) > CYCLE else None


def _excess(seconds: Sequence[float]) -> dict[int, float]:
    """By position, how much longer than usual the blocks took that stand out from the noise of the rest."""
    ordered = sorted(seconds)
    usual, high = statistics.median_low(ordered), ordered[max(0, len(ordered) - 2 - len(ordered) // 10)]
    limit = max((_SPIKE - 1) * usual, 4 * (high - usual))
    return {index: each - usual for index, each in enumerate(seconds) if each - usual > limit}


@dataclass(frozen=True)
class Trend:
    """The log of the sides' ratio in one sample: its median, and its `move` from the first third to the last."""

    level: float
    move: float
    move_error: float

    def most_growth(self, times_longer: float) -> float:
        """The most that a cost which grows steadily from nothing could add to the mean of a longer run, as a log."""
        # The thirds lie 2/3 of the sample apart, and a run's mean is its value halfway.
        by_move = 0.75 * (abs(self.move) + 2 * self.move_error)
        by_level = abs(self.level) + 2 * self.move_error / math.sqrt(6)
        return min(by_move, by_level) * times_longer


def trend(base: Sequence[float], head: Sequence[float]) -> Trend | None:
    """None if there are too few blocks to tell."""
    ratios = [math.log(old / new) for old, new in zip(base, head, strict=False) if old > 0 and new > 0]
    if len(ratios) < _LEAST_FOR_A_TREND:
        return None
    third = len(ratios) // 3
    # For normal noise the median step is 0.95 deviations, and the median of n values errs by 1.25 deviations / √n.
    deviation = statistics.median(abs(after - before) for before, after in pairwise(ratios)) / 0.95
    move = statistics.median(ratios[-third:]) - statistics.median(ratios[:third])
    return Trend(statistics.median(ratios), move, 1.25 * deviation * math.sqrt(2 / third))


def drifts(pairs: Sequence[tuple[Blocks, Blocks]]) -> bool:
    """Whether one slope per call, fitted to the samples' trends, differs from zero, as when state grows on one side."""
    moved = weight = 0.0
    for base, head in pairs:
        if found := trend(base.seconds, head.seconds):
            span, variance = head.calls * len(head.seconds), found.move_error**2 + _UNSTEADY**2
            moved, weight = moved + found.move * span / variance, weight + span**2 / variance
    return abs(moved) > _CLEAR_TREND * math.sqrt(weight)
