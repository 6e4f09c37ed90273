"""Stored results as flat rows, written one at a time so that a store of any size fits in memory."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from pydantic_core import to_json

from bench_core.analysis.rows import shown_value
from bench_core.metrics import TIME
from bench_core.records import Result
from bench_core.report.csv import Cell, csv_lines
from bench_core.store import RunSummary

__all__ = ["results_as_csv", "results_as_json"]

_OF_RUN = ("project", "testbed", "commit", "dirty", "branch", "pr", "commit_time", "time", "source")
_OF_RESULT = (
    "name",
    "unit",
    "higher_is_better",
    "status",
    "median",
    "mean",
    "min",
    "max",
    "stddev",
    "q1",
    "q3",
    "rounds",
    "note",
)
_COLUMNS = ("run", *_OF_RUN, *_OF_RESULT, "ops")


def results_as_csv(
    results: Iterable[tuple[RunSummary, Result]], metrics: Iterable[tuple[str, str]] = ()
) -> Iterator[str]:
    """Each of `metrics`, a name with its unit, gets a column after the others."""
    others = metric_columns(metrics)
    rows = ([*_cells(run, result), *(column(result) for column in others.values())] for run, result in results)
    return csv_lines((*_COLUMNS, *others), rows)


def metric_columns(metrics: Iterable[tuple[str, str]]) -> dict[str, Callable[[Result], Cell]]:
    """By a header such as `peak-memory (bytes)`, what gives a result's value."""

    def column(name: str, unit: str) -> Callable[[Result], Cell]:
        return lambda result: found.value if (found := result.metrics.get(name)) and found.unit == unit else None

    return {f"{name} ({unit})": column(name, unit) for name, unit in sorted(set(metrics))}


def results_as_json(results: Iterable[tuple[RunSummary, Result]]) -> Iterator[str]:
    """One array, with an object on each line."""
    return rows_as_json(_whole(run, result) for run, result in results)


def rows_as_csv(columns: Sequence[str], rows: Iterable[Mapping[str, Cell]]) -> Iterator[str]:
    return csv_lines(columns, ([row[name] for name in columns] for row in rows))


def rows_as_json(rows: Iterable[Mapping[str, Any]]) -> Iterator[str]:
    yield "["
    for index, row in enumerate(rows):
        yield (",\n" if index else "\n") + to_json(row).decode()
    yield "\n]\n"


def _whole(run: RunSummary, result: Result) -> dict[str, Any]:
    row = dict(zip(_COLUMNS, _cells(run, result), strict=True))
    row |= {"samples": result.samples, "details": result.details}
    return row | {"metrics": result.metrics} if result.metrics else row


def _cells(run: RunSummary, result: Result) -> list[Any]:
    return [
        run.id,
        *(getattr(run, name) for name in _OF_RUN),
        *(getattr(result, name) for name in _OF_RESULT),
        shown_value(result) if result.unit == TIME.unit else None,
    ]
