"""`bench_core.store.Store` over SQL. The protocol says what each method returns."""

import json
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

from sqlalchemy import Column, Select, Table, func, or_, select, tuple_

from bench_core.edits import Edit
from bench_core.records import Comparison, Result, Run, StoredPolicy
from bench_core.store import ComparisonSummary, Item, NotFoundError, Point, Receipt, RunSummary, Series, Storable
from bench_db import schema
from bench_db.contents import read_contents
from bench_db.database import Database
from bench_db.edits import read_edits
from bench_db.packed import Floats, Packed, unpack_ratios, unpack_values
from bench_db.queries import (
    BESIDE,
    READING_COLUMNS,
    RESULT_COLUMNS,
    RESULTS_OF_RUN,
    Row,
    comparison_summary,
    has_id,
    in_chunks,
    in_project,
    is_commit,
    is_shown,
    last_edit_of,
    latest_ids,
    latest_policy,
    listed,
    newest,
    read_series,
    run_summary,
    summaries,
)
from bench_db.renamed import Edited
from bench_db.writes import add_records, series_digest

if TYPE_CHECKING:
    import pyarrow as pa

_Unpack = Callable[[Sequence[Packed | None], Mapping[int, Series]], dict[Series, Floats]]


class SqlStore:
    def __init__(self, database: Database) -> None:
        self.database = database
        self._known_edits: dict[str, tuple[int, Edited]] = {}

    def add(self, records: Iterable[Storable]) -> list[Receipt]:
        return self.restore((record, None) for record in records)

    def restore(self, records: Iterable[tuple[Storable, datetime | None]]) -> list[Receipt]:
        with self.database.writing() as connection:
            return add_records(connection, records)

    def projects(self) -> list[str]:
        # A project that only has a token so far has no testbed.
        used = select(schema.projects.c.name).where(schema.projects.c.id.in_(select(schema.testbeds.c.project_id)))
        return sorted(row["name"] for row in self._rows(used))

    def projects_of(self, run_ids: Sequence[int]) -> set[str]:
        query = select(schema.projects.c.name).join(schema.runs).where(schema.runs.c.id.in_(run_ids))
        return {row["name"] for row in self._rows(query)}

    def testbeds(self, project: str) -> list[str]:
        name = schema.testbeds.c.name
        query = self._in_use(select(name).where(in_project(schema.testbeds, project)), project, name, "testbed")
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
        runs = schema.runs
        query = self._newest(runs, project, before, last, pr=pr, testbed=testbed, mainline=mainline, dirty=dirty)
        if commits is not None:
            # Asked apart, since with an order and a limit the planners would walk the whole history instead.
            found = select(runs.c.id).where(in_project(runs, project), is_commit(runs.c.sha, commits))
            query = query.where(runs.c.id.in_([row["id"] for row in self._rows(found)]))
        return [run_summary(row, project) for row in reversed(self._rows(query))]

    def run_summary(self, run_id: int) -> RunSummary:
        query = summaries(schema.runs, self.database.has(BESIDE[schema.runs].table)).add_columns(schema.projects.c.name)
        query = query.join_from(schema.runs, schema.projects).where(has_id(schema.runs.c.id, run_id))
        row = self._one(query, f"run {run_id}")
        return run_summary(row, row["name"])

    def run(self, run_id: int, *, original: bool = False) -> Run:
        summary = self.run_summary(run_id)
        packed = self._one(select(schema.run_extras).filter_by(run_id=run_id), f"run {run_id}")
        extras = json.loads(zlib.decompress(packed["document"]))
        results = self._rows(RESULTS_OF_RUN, run_id=run_id)
        for place, extra in extras["results"].items():
            results[int(place)].update(extra)
        if not original and (edited := self._edited(summary.project)):
            changes = edited.renames.within(result["name"] for result in results)
            for result in results:
                result["name"] = changes.get(result["name"], result["name"])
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
        query = self._newest(schema.comparisons, project, before, last, pr=pr, testbed=testbed)
        if commit is not None:
            query = query.where(is_commit(schema.comparisons.c.head, [commit]))
        return [comparison_summary(row, project) for row in reversed(self._rows(query))]

    def comparison(self, comparison_id: int, *, original: bool = False) -> Comparison:
        query = select(schema.comparisons.c.document).where(has_id(schema.comparisons.c.id, comparison_id))
        row = self._one(query, f"comparison {comparison_id}")
        stored = Comparison.model_validate_json(zlib.decompress(row["document"]))
        edited = None if original else self._edited(stored.project)
        if not edited or not (changes := edited.renames.within(row.name for row in stored.rows)):
            return stored
        return stored.replace(rows=[r.replace(name=changes[r.name]) if r.name in changes else r for r in stored.rows])

    def series(self, project: str, *, metrics: bool = False) -> list[Series]:
        return list(self._series(project, metrics).values())

    def series_after(self, project: str, after: int, limit: int, *, metrics: bool = False) -> dict[int, Series]:
        """A page of series by id, which new benchmarks cannot disturb."""
        table = schema.SERIES[metrics]
        ids = select(table.c.id).where(in_project(table, project), table.c.id > after)
        found = self._series(project, metrics, table.c.id.in_(ids.order_by(table.c.id).limit(limit)))
        return {key: found[key] for key in sorted(key for key in found if key > after)[:limit]}

    def find_series(self, project: str, name: str, *, metrics: bool = False) -> list[Series]:
        """One benchmark in each of its units or, with `metrics`, each of its other metrics as they first appeared."""
        found = self._series(project, metrics, schema.SERIES[metrics].c.name == name)
        edited = self._edited(project)
        return [found[key] for key in (sorted(found) if metrics else found) if not edited or found[key].name == name]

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
        series = schema.SERIES[metric is not None]
        table, columns = (schema.results, RESULT_COLUMNS) if metric is None else (schema.readings, READING_COLUMNS)
        if not self.database.has(series):
            return []
        edited = self._edited(project)
        renamed = edited if edited and name in edited.renames.names else None
        rest = [unit] if metric is None else [metric, unit]
        digests = [series_digest(each, *rest) for each in (renamed.renames.former(name) if renamed else [name])]
        found = select(series.c.id, series.c.name).where(in_project(series, project), series.c.digest.in_(digests))
        names = {row["id"]: row["name"] for row in self._rows(found)}
        if not names:
            return []
        query = self._newest(schema.runs, project, before, None if renamed else last, testbed=testbed, mainline=True)
        query = query.add_columns(table.c.series_id, *columns).join_from(schema.runs, table)
        rows = self._rows(query.where(table.c.series_id.in_(names)))
        if renamed:
            stored = [names[row["series_id"]] for row in rows]
            changes = [layout.changes for layout in renamed.layouts([row["id"] for row in rows])]
            rows = [row for row, old, new in zip(rows, stored, changes, strict=True) if new.get(old, old) == name]
        fields = [column.name for column in columns]
        return [
            Point(run=run_summary(row, project), result=Result(name=name, unit=unit, **{f: row[f] for f in fields}))
            for row in reversed(rows[:last])
        ]

    def values(self, run_ids: Sequence[int], *, metrics: bool = False) -> dict[Series, Floats]:
        return self._arrays(schema.run_readings if metrics else schema.run_values, unpack_values, run_ids, metrics)

    def ratios(self, run_ids: Sequence[int], *, metrics: bool = False, name: str | None = None) -> dict[Series, Floats]:
        source = schema.reading_ratios if metrics else schema.run_ratios
        return self._arrays(source, unpack_ratios, run_ids, metrics, name)

    def result_table(self, project: str, run_ids: Sequence[int]) -> "pa.Table":
        from bench_db.result_table import read_result_table

        return read_result_table(self, self.database, project, run_ids)

    def edits(self, project: str) -> list[Edit]:
        edited = self._edited(project)
        return list(edited.edits) if edited else []

    def contents(self, project: str) -> list[Item]:
        return read_contents(self.database, project, partial(self.run, original=True))

    def policy(self, project: str) -> StoredPolicy | None:
        rows = self._rows(latest_policy(project)) if self.database.has(schema.policies) else []
        return StoredPolicy.model_validate_json(rows[0]["document"]) if rows else None

    def pulls(self, project: str, *, before: int | None = None, last: int | None = None) -> list[int]:
        """The numbers of the pull requests with a run or a comparison, by when they were last measured."""
        table = schema.pulls
        query = self._in_use(select(table.c.number).where(in_project(table, project)), project, table.c.number, "pr")
        if before is not None:
            mark = table.alias()
            time = select(mark.c.updated).where(in_project(mark, project), mark.c.number == before)
            query = query.where(tuple_(table.c.updated, table.c.number) < tuple_(time.scalar_subquery(), before))
        query = query.order_by(table.c.updated.desc(), table.c.number.desc()).limit(last)
        return [row["number"] for row in reversed(self._rows(query))]

    def latest_of_pulls(self, project: str, numbers: Sequence[int]) -> list[RunSummary | ComparisonSummary]:
        """Each pull request's last run and last comparison on each testbed."""
        found = sorted(self.of_pulls(project, numbers), key=lambda stored: (stored.time, stored.id))
        return list({(type(stored), stored.pr, stored.testbed): stored for stored in found}.values())

    def of_pulls(self, project: str, numbers: Sequence[int]) -> list[RunSummary | ComparisonSummary]:
        """All the runs and comparisons of these pull requests, in no order."""
        runs, comparisons = (
            self._rows(listed(self.database, table, project).where(table.c.pr.in_(numbers)))
            for table in (schema.runs, schema.comparisons)
        )
        return [
            *(run_summary(row, project) for row in runs),
            *(comparison_summary(row, project) for row in comparisons),
        ]

    def revision(self, project: str, testbed: str | None, *, mainline: bool = False) -> int:
        """A number that rises whenever the testbed gets a run, a run gains readings, or an edit or a new policy comes.

        With `mainline`, only a new run of the default branch counts. A testbed of None stands for all.
        """
        tables = tuple(filter(self.database.has, (schema.runs, schema.amendments, schema.revisions)))
        return sum(number or 0 for number in self._rows(latest_ids(tables, project, testbed, mainline))[0].values())

    def last_edit(self) -> int:
        """A number that rises with each edit of any project."""
        latest = select(func.max(schema.edits.c.id).label("id"))
        return int(self._rows(latest)[0]["id"] or 0) if self.database.has(schema.edits) else 0

    def is_deleted(self, kind: Literal["run", "comparison"], number: int) -> bool:
        hidden = schema.HIDDEN[schema.runs if kind == "run" else schema.comparisons]
        return self.database.has(hidden.table) and bool(self._rows(select(hidden).where(has_id(hidden, number))))

    def positions(self, run_ids: Sequence[int]) -> dict[int, int]:
        """By run, a number that sorts in commit order, across testbeds too."""
        return {
            row["id"]: row["position"]
            for row in self._of_runs(select(schema.runs.c.id, schema.runs.c.position), run_ids)
        }

    def _edited(self, project: str) -> Edited | None:
        """None for a project without edits. Another program may add one at any time."""
        if not self.database.has(schema.edits):
            return None
        with self.database.reading() as connection:
            last = connection.execute(last_edit_of(project)).first()
            if last is None:
                return None
            known = self._known_edits.get(project)
            if known is None or known[0] != last.id:
                edited = Edited(self.database, project, read_edits(connection, last.project_id))
                known = self._known_edits[project] = last.id, edited
        return known[1]

    def _series(self, project: str, metrics: bool, *shortcut: Any) -> dict[int, Series]:
        """Where nothing is edited, only those that pass `shortcut` are read."""
        if (edited := self._edited(project)) and edited.changes_series:
            return edited.series(metrics, self.revision(project, None))
        return read_series(self.database, metrics, in_project(schema.SERIES[metrics], project), *shortcut)

    def _arrays(
        self, source: Table, unpack: _Unpack, run_ids: Sequence[int], metrics: bool, name: str | None = None
    ) -> dict[Series, Floats]:
        if not self.database.has(source):
            return {}
        query = select(schema.runs.c.id, schema.projects.c.name, source.c.series_ids, source.c.numbers)
        query = query.join_from(schema.runs, schema.projects).outerjoin_from(schema.runs, source)
        rows = {row["id"]: row for row in self._of_runs(query, run_ids)}
        if missing := [run_id for run_id in run_ids if run_id not in rows]:
            raise NotFoundError(f"the store has no run {missing[0]}")
        packed = [None if rows[run_id]["series_ids"] is None else rows[run_id] for run_id in run_ids]
        table = schema.SERIES[metrics]
        found: dict[Series, Floats] = {}
        for project in sorted({row["name"] for row in rows.values() if row["series_ids"]}):
            edited = self._edited(project)
            conditions = [in_project(table, project)]
            if name is not None:
                conditions.append(table.c.name.in_(edited.renames.former(name) if edited else [name]))
            arrays = unpack(packed, read_series(self.database, metrics, *conditions))
            if edited and edited.renames.names:
                arrays = edited.joined(arrays, run_ids, metrics)
            found |= {series: numbers for series, numbers in arrays.items() if name in (None, series.name)}
        return found

    def _newest(self, table: Table, project: str, before: int | None, last: int | None, **equal: Any) -> Select[Any]:
        return newest(listed(self.database, table, project), table, before=before, last=last, **equal)

    def _in_use(self, query: Select[Any], project: str, label: Column[Any], field: str) -> Select[Any]:
        """Without the testbeds or pull requests whose records are all deleted."""
        if not self._edited(project):
            return query
        shown = (select(t.c.id).where(in_project(t, project), t.c[field] == label, is_shown(t)) for t in schema.HIDDEN)
        return query.where(or_(*(each.exists() for each in shown)))

    def _of_runs(self, query: Select[Any], run_ids: Sequence[int]) -> Iterator[Row]:
        for some in in_chunks(run_ids):
            yield from self._rows(query.where(schema.runs.c.id.in_(some)))

    def _rows(self, query: Select[Any], **parameters: Any) -> list[Row]:
        with self.database.reading() as connection:
            rows = connection.execute(query, parameters)
            names = list(map(str, rows.keys()))
            return [dict(zip(names, row, strict=True)) for row in rows.all()]

    def _one(self, query: Select[Any], what: str) -> Row:
        rows = self._rows(query)
        if not rows:
            raise NotFoundError(f"the store has no {what}")
        return rows[0]
