"""The pieces that the store's queries share, and rows back into summaries."""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from typing import Any

from sqlalchemy import (
    Column,
    ColumnElement,
    Select,
    Table,
    and_,
    bindparam,
    false,
    func,
    null,
    or_,
    select,
    tuple_,
)

from bench_core.records import Environment, Protocol
from bench_core.store import MIN_COMMIT_PREFIX, ComparisonSummary, RunSummary, Series
from bench_db import schema
from bench_db.database import Database

Row = dict[str, Any]

_PREFIX = re.compile(f"[0-9a-fA-F]{{{MIN_COMMIT_PREFIX},39}}")
_IDS_PER_QUERY = 5000
_ORDER = {schema.runs: ("position", "time", "id"), schema.comparisons: ("time", "id")}
_MARKS = {table: table.alias() for table in _ORDER}

RESULT_COLUMNS = [schema.results.c[n] for n in ("higher_is_better", "status", "note", "rounds")] + [
    schema.results.c[name] for name in schema.STATISTICS
]
READING_COLUMNS: list[Any] = [
    schema.readings.c.higher_is_better,
    schema.readings.c.note,
    schema.readings.c.value.label("median"),
]
RESULTS_OF_RUN = (
    select(schema.series.c.name, schema.series.c.unit, *RESULT_COLUMNS)
    .join_from(schema.results, schema.series)
    .where(schema.results.c.run_id == bindparam("run_id"))
    .order_by(schema.results.c.place)
)
BESIDE = {schema.runs: schema.pairings.c.commits, schema.comparisons: schema.comparison_tallies.c.tally}
"""What a summary has from another table."""

# A page sends some thirty queries, and building one takes longer than the database needs to answer it.
_built_once = lru_cache(maxsize=512)

# Hundreds of runs share one environment, and its list of packages is slow to check.
_environment = lru_cache(maxsize=256)(Environment.model_validate_json)
_protocol = lru_cache(maxsize=16)(Protocol.model_validate_json)


@_built_once
def in_project(table: Table, project: str) -> ColumnElement[bool]:
    its_id = select(schema.projects.c.id).where(schema.projects.c.name == project)
    return table.c.project_id == its_id.scalar_subquery()


def has_id(column: Column[int], number: int) -> ColumnElement[bool]:
    """A number too large for the column matches nothing, where the drivers would raise."""
    return column == number if 0 < number <= schema.MAX_ID else false()


def is_commit(column: Column[str], commits: Sequence[str]) -> ColumnElement[bool]:
    prefixes = {commit.lower() for commit in commits if _PREFIX.fullmatch(commit)}
    # A range uses the index on both databases, which LIKE does on neither.
    return or_(column.in_(commits), *(and_(column >= start, column < f"{start}g") for start in prefixes))


@_built_once
def is_shown(table: Table) -> ColumnElement[bool]:
    """Whether a run or a comparison is not deleted."""
    return table.c.id.not_in(select(schema.HIDDEN[table]))


def in_chunks(ids: Collection[int]) -> Iterator[list[int]]:
    """As many at a time as a query can name. Those that no column can hold are left out."""
    wanted = sorted({number for number in ids if 0 < number <= schema.MAX_ID})
    return (wanted[start : start + _IDS_PER_QUERY] for start in range(0, len(wanted), _IDS_PER_QUERY))


def listed(database: Database, table: Table, project: str) -> Select[Any]:
    """The summaries of a project's runs or comparisons that are not deleted."""
    query = summaries(table, database.has(BESIDE[table].table)).where(in_project(table, project))
    return query.where(is_shown(table)) if database.has(schema.edits) else query


@_built_once
def summaries(table: Table, with_beside: bool) -> Select[Any]:
    query = select(*(column for column in table.c if column.name not in ("digest", "document")))
    return query.add_columns(BESIDE[table]).outerjoin_from(table, BESIDE[table].table) if with_beside else query


def newest(
    query: Select[Any], table: Table, *, before: int | None, last: int | None, pr: int | None = None, **equal: Any
) -> Select[Any]:
    """A query's runs or comparisons, newest first. A filter of None is no filter."""
    order = [table.c[name] for name in _ORDER[table]]
    query = query.where(*(table.c[name] == value for name, value in equal.items() if value is not None))
    if pr is not None:
        query = query.where(has_id(table.c.pr, pr))
    if before is not None:
        mark = _MARKS[table]
        places = (select(mark.c[name]).where(has_id(mark.c.id, before)) for name in _ORDER[table])
        query = query.where(tuple_(*order) < tuple_(*(place.scalar_subquery() for place in places)))
    limit = None if last is None else max(0, min(last, schema.MAX_ID))
    return query.order_by(*(column.desc() for column in order)).limit(limit)


@_built_once
def latest_policy(project: str) -> Select[Any]:
    runs = schema.runs
    query = select(schema.policies.c.document).join_from(runs, schema.policies)
    return newest(query.where(in_project(runs, project), is_shown(runs)), runs, before=None, last=1)


@_built_once
def last_edit_of(project: str) -> Select[Any]:
    edits = schema.edits
    query = select(edits.c.id, edits.c.project_id).where(in_project(edits, project))
    return query.order_by(edits.c.id.desc()).limit(1)


@_built_once
def latest_ids(tables: tuple[Table, ...], project: str, testbed: str | None, mainline: bool) -> Select[Any]:
    """One row, with the last id in each of `tables` that bears on the testbed."""
    runs, amendments, revisions = schema.runs, schema.amendments, schema.revisions
    own = [in_project(runs, project), *([] if testbed is None else [runs.c.testbed == testbed])]
    of_runs = select(func.max(runs.c.id)).where(*own)
    latest = {
        runs: of_runs.filter_by(mainline=True) if mainline else of_runs,
        amendments: select(func.max(amendments.c.id)).join_from(amendments, runs).where(*own),
        revisions: select(func.max(revisions.c.id)).where(in_project(revisions, project)),
    }
    return select(*(latest[table].label(table.name) for table in tables))


def read_series(database: Database, metrics: bool, *conditions: Any) -> dict[int, Series]:
    """By id, as they are stored, sorted by name, metric and unit."""
    if not database.has(schema.SERIES[metrics]):
        return {}
    table = schema.SERIES[metrics].c
    metric, exact = (table.metric, table.exact) if metrics else (null(), false())
    query = select(table.name, metric, table.unit, table.higher_is_better, exact, table.id).where(*conditions)
    with database.reading() as connection:
        rows: list[Any] = sorted(map(tuple, connection.execute(query).all()))
    return {row[-1]: series_record(*row[:-1]) for row in rows}


def run_summary(row: Row, project: str) -> RunSummary:
    parsed = {"environment": _environment(row["environment"]), "protocol": _protocol(row["protocol"])}
    paired = json.loads(commits) if (commits := row.get("commits")) else ()
    return RunSummary.model_validate({**row, **parsed, "project": project, "commit": row["sha"], "paired": paired})


def comparison_summary(row: Row, project: str) -> ComparisonSummary:
    tally = json.loads(row.get("tally") or "{}")
    return ComparisonSummary.model_validate({**row, **tally, "project": project, "counts": json.loads(row["counts"])})


@lru_cache(maxsize=2**15)  # Every judged run reads all of its project's series.
def series_record(name: str, metric: str | None, unit: str, higher_is_better: bool, exact: bool) -> Series:
    return Series(name=name, unit=unit, higher_is_better=higher_is_better, metric=metric, exact=exact)
