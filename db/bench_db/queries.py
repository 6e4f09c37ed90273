"""The pieces that the store's queries share, and rows back into summaries."""

import json
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from sqlalchemy import (
    Column,
    ColumnElement,
    RowMapping,
    Select,
    Table,
    and_,
    false,
    or_,
    select,
    tuple_,
)

from bench_core.records import Environment, Protocol
from bench_core.store import MIN_COMMIT_PREFIX, ComparisonSummary, RunSummary, Series
from bench_db import schema

_PREFIX = re.compile(f"[0-9a-fA-F]{{{MIN_COMMIT_PREFIX},39}}")
_ORDER = {schema.runs: ("position", "time", "id"), schema.comparisons: ("time", "id")}

RESULT_COLUMNS = [schema.results.c[n] for n in ("higher_is_better", "status", "note", "rounds")] + [
    schema.results.c[name] for name in schema.STATISTICS
]
READING_COLUMNS: list[Any] = [
    schema.readings.c.higher_is_better,
    schema.readings.c.note,
    schema.readings.c.value.label("median"),
]

# Hundreds of runs share one environment, and its list of packages is slow to check.
_environment = lru_cache(maxsize=256)(Environment.model_validate_json)
_protocol = lru_cache(maxsize=16)(Protocol.model_validate_json)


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


def newest(
    table: Table, project: str, *, before: int | None, last: int | None, pr: int | None = None, **equal: Any
) -> Select[Any]:
    """A project's runs or comparisons, newest first. A filter of None is no filter."""
    order = [table.c[name] for name in _ORDER[table]]
    query = _summaries(table).where(in_project(table, project))
    query = query.where(*(table.c[name] == value for name, value in equal.items() if value is not None))
    if pr is not None:
        query = query.where(has_id(table.c.pr, pr))
    if before is not None:
        mark = table.alias()
        places = (select(mark.c[name]).where(has_id(mark.c.id, before)) for name in _ORDER[table])
        query = query.where(tuple_(*order) < tuple_(*(place.scalar_subquery() for place in places)))
    limit = None if last is None else max(0, min(last, schema.MAX_ID))
    return query.order_by(*(column.desc() for column in order)).limit(limit)


def of_pulls(table: Table, project: str, numbers: Sequence[int]) -> Select[Any]:
    return _summaries(table).where(in_project(table, project), table.c.pr.in_(numbers))


def _summaries(table: Table) -> Select[Any]:
    return select(*(column for column in table.c if column.name not in ("digest", "document")))


def with_tallies(comparisons: Select[Any]) -> Select[Any]:
    tallies = schema.comparison_tallies
    return comparisons.add_columns(tallies.c.tally).outerjoin_from(schema.comparisons, tallies)


def run_summary(row: RowMapping, project: str) -> RunSummary:
    parsed = {"environment": _environment(row["environment"]), "protocol": _protocol(row["protocol"])}
    return RunSummary.model_validate({**row, **parsed, "project": project, "commit": row["sha"]})


def comparison_summary(row: RowMapping, project: str) -> ComparisonSummary:
    tally = json.loads(row.get("tally") or "{}")
    return ComparisonSummary.model_validate({**row, **tally, "project": project, "counts": json.loads(row["counts"])})


@lru_cache(maxsize=2**15)  # Every judged run reads all of its project's series.
def series_record(name: str, metric: str | None, unit: str, higher_is_better: bool, exact: bool) -> Series:
    return Series(name=name, unit=unit, higher_is_better=higher_is_better, metric=metric, exact=exact)
