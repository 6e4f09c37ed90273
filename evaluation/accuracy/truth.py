"""The true size of an edit: a plain loop in fresh processes, with the default allocator and nothing of the product."""

import math
import statistics
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from scipy import stats

from evaluation.accuracy import repository
from evaluation.accuracy.kinds import KINDS
from evaluation.accuracy.repository import BASE, HEAD, Edit

_LOOP = """\
import time
from library.{module} import work

work()
calls, start = 0, time.perf_counter()
while time.perf_counter() - start < 0.05:
    for _ in range({calls}):
        work()
    calls += {calls}
print((time.perf_counter() - start) / calls)
"""


@dataclass(frozen=True)
class Truth:
    """How many times as long head takes, with its 95% interval, and the seconds that a call of the base takes."""

    ratio: float
    low: float
    high: float
    seconds: float

    @property
    def size(self) -> float:
        """0.25 if either side takes 25% longer than the other."""
        return max(self.ratio, 1 / self.ratio) - 1

    @property
    def direction(self) -> str:
        return "slower" if self.ratio > 1 else "faster"


def measure(edit: Edit, count: int) -> list[tuple[float, float]]:
    """The mean seconds per call of base and head, in `count` rounds of one new process each."""
    loop = _LOOP.format(module=edit.module, calls=KINDS[edit.kind].calls)
    rounds: list[tuple[float, float]] = []
    with tempfile.TemporaryDirectory() as scratch:
        order = [Path(scratch, side) for side in (BASE, HEAD)]
        for folder in order:
            repository.write(folder, [edit], folder.name)
            repository.build(folder)
        for _ in range(count):
            means = {folder.name: float(repository.call(folder, sys.executable, "-c", loop)) for folder in order}
            rounds.append((means[BASE], means[HEAD]))
            order.reverse()
    return rounds


def estimate(rounds: Sequence[Sequence[float]]) -> Truth:
    """The mean of the rounds' log ratios, without a fifth at each end, and Tukey and McLaughlin's interval for it."""
    count, cut = len(rounds), len(rounds) // 5
    kept = sorted(math.log(head / base) for base, head in rounds)[cut : count - cut]
    winsorized = [kept[0]] * cut + kept + [kept[-1]] * cut
    error = statistics.stdev(winsorized) * math.sqrt(count) / len(kept)
    mean, margin = statistics.fmean(kept), error * stats.t.ppf(0.975, len(kept) - 1)
    seconds = statistics.median(base for base, _ in rounds)
    return Truth(math.exp(mean), math.exp(mean - margin), math.exp(mean + margin), seconds)
