"""`bench_core.store.Store` over SQL. The protocol says what each method returns."""

import json
import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import RowMapping, Select, false, func, null, select, tuple_

from bench_core.records import Comparison, Result, Run
from bench_core.store import ComparisonSummary, NotFoundError, Point, Receipt, RunSummary, Series
from bench_db import schema
from bench_db.database import Database
from bench_db.queries import (
    READING_COLUMNS,
    RESULT_COLUMNS,
    comparison_summary,
    has_id,
    in_project,
    is_commit,
    newest,
    of_pulls,
    run_summary,
    series_record,
    with_tallies,
)
from bench_db.writes import add_record, series_digest

_IDS_PER_QUERY = 5000
_SERIES = {False: schema.series, True: schema.metric_series}


class SqlStore:
    def __init__(self, database: Database) -> None:
        self.database = database

    def add(self, records: Iterable[Run | Comparison]) -> list[Receipt]:
        with self.database.writing() as connection:
            return [add_record(connection, record) for record in records]

    def projects(self) -> list[str]:
        # A project that only has a token so far has no testbed.
        used = select(schema.projects.c.name).where(schema.projects.c.id.in_(select(schema.testbeds.c.project_id)))
        return sorted(row["name"] for row in self._rows(used))

    def projects_of(self, run_ids: Sequence[int]) -> set[str]:
        query = select(schema.projects.c.name).join(schema.runs).where(schema.runs.c.id.in_(run_ids))
        return {row["name"] for row in self._rows(query)}

    def testbeds(self, project: str) -> list[str]:
        query = select(schema.testbeds.c.name).where(in_project(schema.testbeds, project))
        return sorted(row["name"] for row in self._rows(query))

    def runs(
        self,
        project: str,
        *,
        testbed: str | None = None,
        commits: Sequence[str] | None = None,
        pr: int | None = None,
        mainline: bool | None = None,
        dirty: bool | None = None,
        before: int | None = None,
        last: int | None = None,
    ) -> list[RunSummary]:
        query = newest(
            schema.runs,
            project,
            before=before,
            last=last,
            pr=pr,
            testbed=testbed,
            mainline=mainline,
            dirty=dirty,
        )
        if commits is not None:
            # Asked apart, since with an order and a limit the planners would walk the whole history instead.
            found = select(schema.runs.c.id).where(
                in_project(schema.runs, project), is_commit(schema.runs.c.sha, commits)
            )
            query = query.where(schema.runs.c.id.in_([row["id"] for row in self._rows(found)]))
        return [run_summary(row, project) for row in reversed(self._rows(query))]

    def run_summary(self, run_id: int) -> RunSummary:
        query = select(schema.runs, schema.projects.c.name).join(schema.projects)
        row = self._one(query.where(has_id(schema.runs.c.id, run_id)), f"run {run_id}")
        return run_summary(row, row["name"])

    def run(self, run_id: int) -> Run:
        summary = self.run_summary(run_id)
        packed = self._one(select(schema.run_extras).filter_by(run_id=run_id), f"run {run_id}")
        extras = json.loads(zlib.decompress(packed["document"]))
        query = select(schema.series.c.name, schema.series.c.unit, *RESULT_COLUMNS).join_from(
            schema.results, schema.series
        )
        query = query.where(schema.results.c.run_id == run_id).order_by(schema.results.c.place)
        with self.database.reading() as connection:
            rows = connection.execute(query)
            names = list(rows.keys())
            results = [dict(zip(names, row, strict=True)) for row in rows.all()]
        for place, extra in extras["results"].items():
            results[int(place)].update(extra)
        return Run.model_validate({**dict(summary), **extras["run"], "results": results})

    def comparisons(
        self,
        project: str,
        *,
        testbed: str | None = None,
        commit: str | None = None,
        pr: int | None = None,
        before: int | None = None,
        last: int | None = None,
    ) -> list[ComparisonSummary]:
        query = newest(schema.comparisons, project, before=before, last=last, pr=pr, testbed=testbed)
        if commit is not None:
            query = query.where(is_commit(schema.comparisons.c.head, [commit]))
        return self._comparisons(query, project)[::-1]

    def comparison(self, comparison_id: int) -> Comparison:
        query = select(schema.comparisons.c.document).where(has_id(schema.comparisons.c.id, comparison_id))
        row = self._one(query, f"comparison {comparison_id}")
        return Comparison.model_validate_json(zlib.decompress(row["document"]))

    def series(self, project: str, *, metrics: bool = False) -> list[Series]:
        return list(self._series(metrics, in_project(_SERIES[metrics], project)).values())

    def series_after(self, project: str, after: int, limit: int, *, metrics: bool = False) -> dict[int, Series]:
        """A page of series by id, which new benchmarks cannot disturb."""
        table = _SERIES[metrics]
        ids = select(table.c.id).where(in_project(table, project), table.c.id > after)
        return self._series(metrics, table.c.id.in_(ids.order_by(table.c.id).limit(limit)))

    def find_series(self, project: str, name: str, *, metrics: bool = False) -> list[Series]:
        """One benchmark in each of its units or, with `metrics`, each of its other metrics as they first appeared."""
        table = _SERIES[metrics]
        found = self._series(metrics, in_project(table, project), table.c.name == name)
        return [found[key] for key in (sorted(found) if metrics else found)]

    def history(
        self,
        project: str,
        name: str,
        unit: str,
        *,
        testbed: str | None = None,
        before: int | None = None,
        last: int | None = None,
        metric: str | None = None,
    ) -> list[Point]:
        if metric is None:
            series, table, columns, key = schema.series, schema.results, RESULT_COLUMNS, [name, unit]
        elif self.database.is_current():
            series, table, columns, key = schema.metric_series, schema.readings, READING_COLUMNS, [name, metric, unit]
        else:
            return []
        found = self._rows(
            select(series.c.id).where(in_project(series, project), series.c.digest == series_digest(*key))
        )
        if not found:
            return []
        query = newest(schema.runs, project, before=before, last=last, testbed=testbed, mainline=True)
        query = query.add_columns(*columns).join_from(schema.runs, table)
        rows = self._rows(query.where(table.c.series_id == found[0]["id"]))
        return [
            Point(
                run=run_summary(row, project),
                result=Result(name=name, unit=unit, **{c.name: row[c.name] for c in columns}),
            )
            for row in reversed(rows)
        ]

    def values(self, run_ids: Sequence[int], *, metrics: bool = False) -> dict[Series, NDArray[np.float64]]:
        if metrics and not self.database.is_current():
            return {}
        source = schema.run_readings if metrics else schema.run_values
        query = select(schema.runs.c.id, schema.runs.c.project_id, source).outerjoin_from(schema.runs, source)
        packed = {row["id"]: row for row in self._of_runs(query, run_ids)}
        projects = {row["project_id"] for row in packed.values()}
        series = self._series(metrics, _SERIES[metrics].c.project_id.in_(projects))
        line_of = np.zeros(max(series, default=0) + 1, np.intp)
        line_of[list(series)] = np.arange(len(series))
        table = np.full((len(series), len(run_ids)), np.nan)
        for column, run_id in enumerate(run_ids):
            if run_id not in packed:
                raise NotFoundError(f"the store has no run {run_id}")
            lines = line_of[np.frombuffer(packed[run_id]["series_ids"] or b"", "<i4")]
            table[lines, column] = np.frombuffer(packed[run_id]["numbers"] or b"", "<f8")
        measured = ~np.isnan(table).all(axis=1)
        return {one: table[line] for line, one in enumerate(series.values()) if measured[line]}

    def pulls(self, project: str, *, before: int | None = None, last: int | None = None) -> list[int]:
        """The numbers of the pull requests with a run or a comparison, by when they were last measured."""
        table = schema.pulls
        query = select(table.c.number).where(in_project(table, project))
        if before is not None:
            mark = table.alias()
            time = select(mark.c.updated).where(in_project(mark, project), mark.c.number == before)  # type: ignore[arg-type]
            query = query.where(tuple_(table.c.updated, table.c.number) < tuple_(time.scalar_subquery(), before))
        query = query.order_by(table.c.updated.desc(), table.c.number.desc()).limit(last)
        return [row["number"] for row in reversed(self._rows(query))]

    def latest_of_pulls(self, project: str, numbers: Sequence[int]) -> list[RunSummary | ComparisonSummary]:
        """Each pull request's last run and last comparison on each testbed."""
        found = sorted(self.of_pulls(project, numbers), key=lambda stored: (stored.time, stored.id))
        return list({(type(stored), stored.pr, stored.testbed): stored for stored in found}.values())

    def of_pulls(self, project: str, numbers: Sequence[int]) -> list[RunSummary | ComparisonSummary]:
        """All the runs and comparisons of these pull requests, in no order."""
        return [
            *(run_summary(row, project) for row in self._rows(of_pulls(schema.runs, project, numbers))),
            *self._comparisons(of_pulls(schema.comparisons, project, numbers), project),
        ]

    def revision(self, project: str, testbed: str, *, mainline: bool = False) -> int:
        """A number that rises whenever the testbed gets a run, or a run gains readings.

        With `mainline`, only a new run of the default branch counts.
        """
        runs = schema.runs
        query = select(func.max(runs.c.id).label("id")).where(in_project(runs, project), runs.c.testbed == testbed)
        queries = [query.filter_by(mainline=True) if mainline else query]
        if self.database.is_current():
            amended = select(func.max(schema.amendments.c.id).label("id")).join_from(schema.amendments, runs)
            queries.append(amended.where(in_project(runs, project), runs.c.testbed == testbed))
        return sum(int(self._rows(each)[0]["id"] or 0) for each in queries)

    def positions(self, run_ids: Sequence[int]) -> dict[int, int]:
        """By run, a number that sorts in commit order, across testbeds too."""
        return {
            row["id"]: row["position"]
            for row in self._of_runs(select(schema.runs.c.id, schema.runs.c.position), run_ids)
        }

    def _of_runs(self, query: Select[Any], run_ids: Sequence[int]) -> Iterator[RowMapping]:
        wanted = sorted({run_id for run_id in run_ids if 0 < run_id <= schema.MAX_ID})
        for start in range(0, len(wanted), _IDS_PER_QUERY):
            yield from self._rows(query.where(schema.runs.c.id.in_(wanted[start : start + _IDS_PER_QUERY])))

    def _comparisons(self, query: Select[Any], project: str) -> list[ComparisonSummary]:
        rows = self._rows(with_tallies(query) if self.database.is_current() else query)
        return [comparison_summary(row, project) for row in rows]

    def _series(self, metrics: bool, *conditions: Any) -> dict[int, Series]:
        if metrics and not self.database.is_current():
            return {}
        table = _SERIES[metrics].c
        metric, exact = (table.metric, table.exact) if metrics else (null(), false())
        query = select(table.name, metric, table.unit, table.higher_is_better, exact, table.id).where(*conditions)
        with self.database.reading() as connection:
            rows: list[Any] = sorted(map(tuple, connection.execute(query).all()))
        return {row[-1]: series_record(*row[:-1]) for row in rows}

    def _rows(self, query: Select[Any]) -> Sequence[RowMapping]:
        with self.database.reading() as connection:
            return connection.execute(query).mappings().all()

    def _one(self, query: Select[Any], what: str) -> RowMapping:
        rows = self._rows(query)
        if not rows:
            raise NotFoundError(f"the store has no {what}")
        return rows[0]
