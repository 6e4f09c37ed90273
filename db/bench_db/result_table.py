"""Many runs' results as columns, read with no record made for any of them."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from sqlalchemy import Integer, select

from bench_core.analysis.tables import OF_RESULT, metric_column
from bench_core.edits import Renames
from bench_core.store import Series, Store
from bench_db import schema
from bench_db.database import Database
from bench_db.packed import Floats
from bench_db.queries import in_chunks, in_project, read_series

Places = NDArray[np.intp]

_ROWS_AT_ONCE = 2000
_FLOATS = [(name, pa.float64()) for name in schema.STATISTICS]
_STORED = pa.struct(
    [
        *((name, pa.int64()) for name in ("run_id", "series_id", "place", "higher_is_better", "rounds")),
        *((name, pa.string()) for name in ("status", "note")),
        *_FLOATS,
    ]
)


def read_result_table(store: Store, database: Database, project: str, run_ids: Sequence[int]) -> pa.Table:
    """See `Store.result_table`."""
    stored = _stored(database, project, run_ids)
    ids = np.array(list(dict.fromkeys(run_ids)), np.int64)
    runs = _places(stored["run_id"].to_numpy(), ids)
    order = np.lexsort((stored["place"].to_numpy(), runs))
    stored, runs = stored.take(order), runs[order]

    series = read_series(database, False, in_project(schema.series, project))
    lines = _places(stored["series_id"].to_numpy(), np.array(list(series), np.int64))
    renames = Renames(store.edits(project))
    names = sorted({each.name for each in series.values()} | renames.names)
    code_of = {name: code for code, name in enumerate(names)}
    codes = np.array([code_of[each.name] for each in series.values()], np.intp)[lines]
    _rename(codes, runs, names, renames)

    units = np.array([each.unit for each in series.values()], object)
    held, columns = np.unique(stored["run_id"].to_numpy(), return_inverse=True)

    def beside(arrays: Mapping[str, Floats]) -> Floats:
        """For each result, its benchmark's number in its run."""
        table = np.full((len(names), len(held)), np.nan)
        for name, numbers in arrays.items():
            table[code_of[name]] = numbers
        return table[codes, columns]

    logs = np.full(len(stored), np.nan)
    for unit, arrays in _grouped(store.ratios(held.tolist()), lambda each: each.unit).items():
        logs = np.where((units == unit)[lines], beside({name: found[:, 0, 0] for name, found in arrays.items()}), logs)
    table = pa.table(
        {
            **{name: stored[name] for name in stored.column_names if name in OF_RESULT.names},
            "run": stored["run_id"],
            "name": pa.DictionaryArray.from_arrays(codes, pa.array(names, pa.string())),
            "unit": pa.array(units, pa.string()).take(lines),
            "paired_change": pa.array(np.expm1(logs), from_pandas=True),
        }
    )
    table = table.select(OF_RESULT.names).cast(OF_RESULT)
    metrics = _grouped(store.values(held.tolist(), metrics=True), lambda s: metric_column(s.metric or "", s.unit))
    for column, arrays in metrics.items():
        table = table.append_column(column, pa.array(beside(arrays), from_pandas=True))
    return table


def _stored(database: Database, project: str, run_ids: Sequence[int]) -> pa.Table:
    results, runs = schema.results.c, schema.runs
    # SQLite gives a boolean as a number, and here nothing converts it.
    columns = [results[name].cast(Integer) if name == "higher_is_better" else results[name] for name in _STORED.names]
    parts = [pa.array([], _STORED)]
    with database.reading() as connection:
        for some in in_chunks(run_ids):
            own = connection.scalars(select(runs.c.id).where(in_project(runs, project), runs.c.id.in_(some))).all()
            # The driver's own tuples, which Arrow reads as they are.
            with connection.execute(select(*columns).where(results.run_id.in_(own))) as found:
                while rows := found.cursor.fetchmany(_ROWS_AT_ONCE):
                    parts.append(pa.array(rows, _STORED))
    return pa.Table.from_struct_array(pa.concat_arrays(parts))


def _places(wanted: NDArray[np.int64], ids: NDArray[np.int64]) -> Places:
    """Where each of `wanted` stands in `ids`."""
    order = ids.argsort()
    return order[np.searchsorted(ids, wanted, sorter=order)]


def _rename(codes: Places, runs: Places, names: Sequence[str], renames: Renames) -> None:
    """`codes` are positions in `names`, and are changed in place. A rename depends on what else its run holds."""
    code_of = {name: code for code, name in enumerate(names) if name in renames.names}
    involved = np.flatnonzero(np.isin(codes, list(code_of.values())))
    changes: dict[bytes, list[int]] = {}
    for rows in np.split(involved, np.flatnonzero(np.diff(runs[involved])) + 1):
        key = codes[rows].tobytes()
        if key not in changes:
            held = [names[code] for code in codes[rows]]
            new = renames.within(held)
            changes[key] = [code_of[new.get(name, name)] for name in held]
        codes[rows] = changes[key]


def _grouped(arrays: Mapping[Series, Floats], key: Callable[[Series], str]) -> dict[str, dict[str, Floats]]:
    """By `key`, and then by the benchmark's name."""
    groups: dict[str, dict[str, Floats]] = {}
    for series, numbers in arrays.items():
        groups.setdefault(key(series), {})[series.name] = numbers
    return groups
