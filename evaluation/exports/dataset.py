"""The project of `make scale` as the default-branch workflow would have stored it: paired, and with its metrics."""

import sys
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bench_core.analysis.partners import ANCHOR_EVERY
from bench_core.metrics import FIRST_CALL, PEAK_MEMORY
from bench_core.records import Comparison, Ratio, Reading, Run
from bench_db import Database, SqlStore
from evaluation.scale import dataset

_PLAIN_EVERY, _PULL_EVERY = 125, 10
_REACHED, _ERROR = 0.25, 0.006
_UNTOUCHED = Ratio()

_rng = np.random.default_rng(1)
_SECONDS = 10 ** _rng.uniform(-6, -1, dataset.BENCHMARKS)
_BYTES = 10 ** _rng.uniform(3, 8, dataset.BENCHMARKS)
_STEP_PERIODS = _rng.integers(60, 900, dataset.BENCHMARKS // 20).repeat(20)


def _slowness(number: int) -> NDArray[np.float64]:
    return np.where((number // _STEP_PERIODS) % 2, 1.3, 1.0)


def _ratios(base: int, head: int, reached: float) -> list[Ratio]:
    rng = np.random.default_rng([base, head])
    true = np.log(_slowness(base) / _slowness(head))
    measured = (true != 0) | (rng.random(dataset.BENCHMARKS) < reached)
    logs = true + rng.normal(0, _ERROR, dataset.BENCHMARKS)
    return [
        Ratio(log=log, error=_ERROR, flagged=moved != 0) if is_measured else _UNTOUCHED
        for log, moved, is_measured in zip(logs.tolist(), true.tolist(), measured.tolist(), strict=True)
    ]


def run(number: int) -> Run:
    """A quarter of its benchmarks are reached. Now and then a run has an anchor, or is not paired at all."""
    rng = np.random.default_rng(number)
    plain = dataset.run(number, "cpu")
    bases = [number - 1, *[number - ANCHOR_EVERY] * (number % ANCHOR_EVERY == 0)] if number % _PLAIN_EVERY else []
    ratios = [_ratios(base, number, reached) for base, reached in zip(bases, (_REACHED, 1.0), strict=False)]
    times = _SECONDS * _slowness(number) * rng.uniform(1, 1.5) * np.exp(rng.normal(0, 0.02, len(_BYTES)))
    peaks = (_BYTES * np.exp(rng.normal(0, 0.001, len(_BYTES)))).round().tolist()
    firsts = (times * rng.uniform(0.5, 2, len(_BYTES))).tolist()
    spreads = rng.uniform(1, 1.1, (len(_BYTES), 6)) * [1.0, 0.85, 1.8, 0.06, 0.9, 1.01] * times[:, None]
    results = []
    for at, (result, median, spread) in enumerate(zip(plain.results, times.tolist(), spreads.tolist(), strict=True)):
        metrics = {
            PEAK_MEMORY.name: Reading(unit=PEAK_MEMORY.unit, value=peaks[at], ratios=(_UNTOUCHED,) * len(bases)),
            FIRST_CALL.name: Reading(unit=FIRST_CALL.unit, value=firsts[at]),
        }
        numbers = dict(zip(("mean", "min", "max", "stddev", "q1", "q3"), spread, strict=True), median=median)
        own = tuple(against[at] for against in ratios)
        results.append(result.model_copy(update={**numbers, "metrics": metrics, "ratios": own}))
    return plain.model_copy(update={"paired": tuple(map(dataset.commit, bases)), "results": tuple(results)})


def records(number: int) -> Iterator[Run | Comparison]:
    """A commit's run, and after every tenth a pull request's comparison."""
    yield run(number)
    if number % _PULL_EVERY == _PULL_EVERY - 1:
        yield dataset.comparison(number, "cpu", number // _PULL_EVERY + 1)


def kept_store(folder: Path, runs: int) -> str:
    """The path of a store with this many runs, filled through `Store.add` unless it is there. Filling resumes."""
    path = folder / f"runs-{runs}.db"
    if not path.exists():
        print(f"Building {path}", file=sys.stderr)
        partial = path.with_suffix(".partial")
        with closing(Database(str(partial))) as database:
            store = SqlStore(database)
            for number in range(len(store.runs(dataset.PROJECT)), runs):
                store.add(records(number))
        partial.rename(path)
    return str(path)
