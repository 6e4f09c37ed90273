"""Stored results and comparison rows as Arrow tables, from which come the DataFrames and the Parquet files."""

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from bench_core.analysis.projects import chosen_projects
from bench_core.analysis.trials import as_reported
from bench_core.api import MAX_VALUE_RUNS
from bench_core.metrics import SMALLEST, TIME
from bench_core.records import Comparison, Row, Status
from bench_core.store import ComparisonSummary, RunSummary, Store

_LABEL = pa.dictionary(pa.int32(), pa.string())
_TIME = pa.timestamp("us", "UTC")
_ROWS_AT_ONCE = 100_000


def _fields(kind: pa.DataType, *names: str) -> list[tuple[str, pa.DataType]]:
    return [(name, kind) for name in names]


OF_RESULT = pa.schema(
    [
        ("run", pa.int64()),
        *_fields(_LABEL, "name", "unit"),
        ("higher_is_better", pa.bool_()),
        ("status", _LABEL),
        *_fields(pa.float64(), "median", "mean", "min", "max", "stddev", "q1", "q3"),
        ("rounds", pa.int64()),
        ("note", pa.string()),
        ("paired_change", pa.float64()),
    ]
)
_OF_RUN = pa.schema(
    [
        *_fields(_LABEL, "project", "testbed", "commit"),
        ("dirty", pa.bool_()),
        ("branch", _LABEL),
        ("pr", pa.int64()),
        *_fields(_TIME, "commit_time", "time"),
        ("source", _LABEL),
        ("mainline", pa.bool_()),
        *_fields(_LABEL, "message", "cpu", "python", "paired_with"),
    ]
)
_OF_ROW = pa.schema(
    [
        ("comparison", pa.int64()),
        *_fields(_LABEL, "project", "testbed"),
        ("pr", pa.int64()),
        *_fields(_LABEL, "method", "base_commit", "head_commit"),
        ("dirty", pa.bool_()),
        *_fields(_LABEL, "branch", "message"),
        ("time", _TIME),
        *_fields(_LABEL, "name", "unit"),
        *_fields(pa.float64(), "base", "head", "change", "low", "high", "threshold"),
        ("verdict", _LABEL),
        *_fields(pa.bool_(), "muted", "reached"),
        ("pairs", pa.int64()),
        ("notes", pa.string()),
    ]
)
_OF_METRIC = {"base": pa.float64(), "head": pa.float64(), "change": pa.float64(), "verdict": _LABEL}


def metric_column(name: str, unit: str) -> str:
    return f"{name} ({unit})"


def result_batches(
    store: Store, project: str | None = None, *, testbed: str | None = None, pr: int | None = None
) -> pa.RecordBatchReader:
    """A row for each result, in commit order. Only a few runs are in memory at a time."""
    runs = {name: store.runs(name, testbed=testbed, pr=pr) for name in chosen_projects(store, project, testbed)}
    metrics = {metric_column(s.metric or "", s.unit) for name in runs for s in store.series(name, metrics=True)}
    run, *others = OF_RESULT
    schema = pa.schema([run, *_OF_RUN, *others, *_fields(pa.float64(), "value", "ops", *sorted(metrics))])
    chunks = [some for own in runs.values() for some in _few_at_a_time(own)]
    parts = (_joined(some, results, schema) for some, results in zip(chunks, _read_ahead(store, chunks), strict=True))
    return pa.RecordBatchReader.from_batches(schema, (batch for part in parts for batch in part.to_batches()))


def _few_at_a_time(runs: Sequence[RunSummary]) -> Iterator[Sequence[RunSummary]]:
    largest = max((run.benchmarks for run in runs), default=1)
    step = min(max(_ROWS_AT_ONCE // largest, 1), MAX_VALUE_RUNS)
    return (runs[start : start + step] for start in range(0, len(runs), step))


def _read_ahead(store: Store, chunks: Sequence[Sequence[RunSummary]]) -> Iterator[pa.Table]:
    """Each chunk's results. The store works on the next while the caller has this one."""
    with ThreadPoolExecutor(1) as reader:
        asked: deque[Future[pa.Table]] = deque()
        for runs in chunks:
            asked.append(reader.submit(store.result_table, runs[0].project, [run.id for run in runs]))
            if len(asked) > 1:
                yield asked.popleft().result()
        yield from (last.result() for last in asked)


def _joined(runs: Sequence[RunSummary], results: pa.Table, schema: pa.Schema) -> pa.Table:
    places = pc.index_in(results["run"], pa.array([run.id for run in runs], pa.int64()))
    of_runs = pa.Table.from_pylist(list(map(_run_cells, runs)), _OF_RUN).take(places)
    value = pc.coalesce(results["median"], results["mean"])
    value = pc.if_else(pc.equal(results["status"], Status.MEASURED.value), value, None)
    timed = pc.and_(pc.equal(results["unit"], TIME.unit), pc.greater(value, SMALLEST))
    columns = {"value": value, "ops": pc.divide(1.0, pc.if_else(timed, value, None))}
    columns |= {name: table[name] for table in (results, of_runs) for name in table.column_names}
    return pa.table([columns.get(field.name, pa.nulls(len(results), field.type)) for field in schema], schema=schema)


def _run_cells(run: RunSummary) -> dict[str, Any]:
    return {**dict(run), **dict(run.environment), "paired_with": next(iter(run.paired), None)}


def comparison_table(
    store: Store, project: str | None = None, *, testbed: str | None = None, pr: int | None = None
) -> pa.Table:
    """A row for each row of each stored comparison, oldest first, as reports show it."""
    parts = [
        _rows(summary, as_reported(store.comparison(summary.id)))
        for name in chosen_projects(store, project, testbed)
        for summary in store.comparisons(name, testbed=testbed, pr=pr)
    ]
    return pa.concat_tables([_OF_ROW.empty_table(), *parts], promote_options="default")


def _rows(summary: ComparisonSummary, comparison: Comparison) -> pa.Table:
    shared = {**dict(summary), "comparison": summary.id, "base_commit": summary.base, "head_commit": summary.head}
    metrics = sorted({metric_column(name, each.unit) for row in comparison.rows for name, each in row.metrics.items()})
    schema = pa.schema([*_OF_ROW, *((f"{m} {part}", kind) for m in metrics for part, kind in _OF_METRIC.items())])
    return pa.Table.from_pylist([shared | _row_cells(row, comparison.threshold) for row in comparison.rows], schema)


def _row_cells(row: Row, threshold: float) -> dict[str, Any]:
    cells = {
        **vars(row),
        "notes": " ".join(row.notes) or None,
        "threshold": threshold if row.threshold is None else row.threshold,
    }
    for name, each in row.metrics.items():
        cells |= {f"{metric_column(name, each.unit)} {part}": getattr(each, part) for part in _OF_METRIC}
    return cells
