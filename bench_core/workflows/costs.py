"""What each benchmark costs to measure, by an earlier result. Shards are balanced with it."""

from collections.abc import Iterator
from pathlib import Path

from bench_core.formats import read_file
from bench_core.judge.blocks import CYCLE
from bench_core.metrics import TIME
from bench_core.records import Comparison, Run

# Roughly how a side is sampled: for a tenth of a second, or for a cycle of calls, or for a few if they are slow.
_SHORTEST_SAMPLE, _SLOW_SAMPLE, _FEWEST_CALLS = 0.1, 2.5, 4


def read_costs(path: Path) -> dict[str, float]:
    """The seconds that one pair spends on each benchmark, by the newest run or comparison in any known format.

    Where the file recorded no cost, it is estimated from the time per call. A benchmark with neither is left out.
    """
    record = read_file(path)[-1]
    costs = {name: _estimate(seconds) for name, seconds in _times_per_call(record) if seconds > 0}
    if isinstance(record, Comparison):
        costs |= {row.name: row.cost for row in record.rows if row.cost is not None and row.cost >= 0}
    return costs


def _times_per_call(record: Run | Comparison) -> Iterator[tuple[str, float]]:
    if isinstance(record, Run):
        yield from ((each.name, each.value) for each in record.results if each.unit == TIME.unit and each.value)
    else:
        for row in record.rows:
            if row.unit == TIME.rate_unit and (rate := row.head or row.base):
                yield row.name, TIME.stored(rate)


def _estimate(seconds_per_call: float) -> float:
    cycle = min(CYCLE * seconds_per_call, _SLOW_SAMPLE)
    return 2 * max(_SHORTEST_SAMPLE, cycle, _FEWEST_CALLS * seconds_per_call)
