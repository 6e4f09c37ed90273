"""Stored results and comparison rows as pandas DataFrames. docs/analysis.md describes the columns."""

import pandas as pd
import pyarrow as pa

from bench_core.analysis.tables import comparison_table, result_batches
from bench_core.store import Store

__all__ = ["comparisons_frame", "results_frame"]


def results_frame(
    store: Store, project: str | None = None, *, testbed: str | None = None, pr: int | None = None
) -> pd.DataFrame:
    """A row for each benchmark in each run, in commit order. Without `project`, those of all projects."""
    return _frame(result_batches(store, project, testbed=testbed, pr=pr).read_all())


def comparisons_frame(
    store: Store, project: str | None = None, *, testbed: str | None = None, pr: int | None = None
) -> pd.DataFrame:
    """A row for each benchmark in each stored comparison, oldest first. Without `project`, those of all projects."""
    return _frame(comparison_table(store, project, testbed=testbed, pr=pr))


def _frame(table: pa.Table) -> pd.DataFrame:
    """A column has the same type whether or not it has gaps, and labels sort as text does."""
    frame: pd.DataFrame = table.to_pandas()
    for name, kind in {"pr": "Int64", "rounds": "Int64", "pairs": "Int64", "reached": "boolean"}.items():
        if name in frame:
            frame[name] = table[name].to_pandas(types_mapper={table[name].type: pd.api.types.pandas_dtype(kind)}.get)
    for column in frame.select_dtypes("category"):
        labels = frame[column].cat
        used = labels.categories.take([code for code in labels.codes.unique() if code >= 0])
        frame[column] = labels.set_categories(used.sort_values())
    return frame
