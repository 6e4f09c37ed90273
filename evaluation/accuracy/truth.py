"""The true size of an edit: plain loops in fresh processes, with the default allocator and nothing of the product.

The figure is the wall clock's mean time per call. Even an idle virtual machine changes speed by tens of percent
within a second, and each core on its own. So the two sides' loops take turns, which start on the same core.
"""

import math
import statistics
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from subprocess import PIPE, Popen
from typing import Any

from scipy import stats

from evaluation.accuracy import repository
from evaluation.accuracy.kinds import KINDS
from evaluation.accuracy.repository import BASE, HEAD, Edit

_LOOP = """\
import os, sys, time
from library.{module} import work

work()
print(0, flush=True)
for turn, _ in enumerate(sys.stdin):
    if sys.platform == "linux":
        cores = sorted(os.sched_getaffinity(0))
        os.sched_setaffinity(0, [cores[turn % len(cores)]])
        os.sched_setaffinity(0, cores)
    start = time.perf_counter()
    for _ in range({calls}):
        work()
    print(time.perf_counter() - start, flush=True)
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
    def direction(self) -> str | None:
        """None where the loops do not settle it."""
        return "slower" if self.low > 1 else "faster" if self.high < 1 else None


def measure(edit: Edit, count: int) -> list[tuple[float, float]]:
    """The mean seconds per call of base and head, in `count` rounds of one new process each."""
    with tempfile.TemporaryDirectory() as scratch:
        for side in (BASE, HEAD):
            repository.write(Path(scratch, side), [edit], side)
            repository.build(Path(scratch, side))
        return [_round(edit, Path(scratch)) for _ in range(count)]


def _round(edit: Edit, folder: Path) -> tuple[float, float]:
    kind = KINDS[edit.kind]
    command = [sys.executable, "-c", _LOOP.format(module=edit.module, calls=kind.calls)]
    options: dict[str, Any] = {"env": repository.environment(), "stdin": PIPE, "stdout": PIPE, "bufsize": 0}
    with Popen(command, cwd=folder / BASE, **options) as base, Popen(command, cwd=folder / HEAD, **options) as head:
        seconds = {process: _answer(process) for process in (base, head)}
        for turn in range(kind.turns):
            for process in (head, base) if turn % 2 else (base, head):
                seconds[process] += _answer(process, b"\n")
    calls = kind.calls * kind.turns
    return seconds[base] / calls, seconds[head] / calls


def _answer(process: Popen[bytes], request: bytes = b"") -> float:
    assert process.stdin and process.stdout
    process.stdin.write(request)
    if not (line := process.stdout.readline()):
        raise SystemExit("A plain loop failed, with the error above.")
    return float(line)


def estimate(rounds: Sequence[Sequence[float]]) -> Truth:
    """The mean of the rounds' log ratios, without a fifth at each end, and Tukey and McLaughlin's interval for it."""
    count, cut = len(rounds), len(rounds) // 5
    kept = sorted(math.log(head / base) for base, head in rounds)[cut : count - cut]
    winsorized = [kept[0]] * cut + kept + [kept[-1]] * cut
    error = statistics.stdev(winsorized) * math.sqrt(count) / len(kept)
    mean, margin = statistics.fmean(kept), error * stats.t.ppf(0.975, len(kept) - 1)
    seconds = statistics.median(base for base, _ in rounds)
    return Truth(math.exp(mean), math.exp(mean - margin), math.exp(mean + margin), seconds)
