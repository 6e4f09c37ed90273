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

from evaluation import commands
from evaluation.accuracy import repository
from evaluation.accuracy.kinds import KINDS
from evaluation.accuracy.repository import BASE, HEAD, Edit, Files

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

    def __str__(self) -> str:
        return f"{self.ratio - 1:+.1%} ({self.low - 1:+.1%} to {self.high - 1:+.1%})"


@dataclass(frozen=True)
class Loop:
    """Each side's process takes `turns` turns of `calls` calls to the `work` of one module."""

    module: str
    calls: int
    turns: int
    pythons: tuple[str, str] = (sys.executable, sys.executable)


def measure(edit: Edit, count: int) -> list[tuple[float, float]]:
    kind = KINDS[edit.kind]
    return run(Loop(edit.module, kind.calls, kind.turns), *repository.sides([edit]), count)


def run(loop: Loop, base: Files, head: Files, count: int) -> list[tuple[float, float]]:
    """The mean seconds per call of base and head, in `count` rounds of one new process each."""
    with tempfile.TemporaryDirectory() as scratch:
        for side, files in ((BASE, base), (HEAD, head)):
            repository.write(Path(scratch, side), files)
            repository.build(Path(scratch, side))
        return [_round(loop, Path(scratch)) for _ in range(count)]


def _round(loop: Loop, folder: Path) -> tuple[float, float]:
    old, new = ([python, "-c", _LOOP.format(module=loop.module, calls=loop.calls)] for python in loop.pythons)
    options: dict[str, Any] = {"env": commands.environment(), "stdin": PIPE, "stdout": PIPE, "bufsize": 0}
    with Popen(old, cwd=folder / BASE, **options) as base, Popen(new, cwd=folder / HEAD, **options) as head:
        seconds = {process: _answer(process) for process in (base, head)}
        for turn in range(loop.turns):
            for process in (head, base) if turn % 2 else (base, head):
                seconds[process] += _answer(process, b"\n")
    calls = loop.calls * loop.turns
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
