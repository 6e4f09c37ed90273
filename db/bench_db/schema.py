"""The tables as they are today. A change here needs a new file in `migrations/versions`."""

from datetime import UTC, datetime
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    DateTime,
    Dialect,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    UniqueConstraint,
    text,
)

from bench_core import records

MAX_ID = 2**31 - 1
STATISTICS = ("median", "mean", "min", "max", "stddev", "q1", "q3")

_storable = TypeAdapter(records.Text).validate_python


class SafeText(TypeDecorator[str]):
    """Text cleaned as records clean it, so that looking for a name with a NUL in it is no error."""

    impl = Text().with_variant(Text(collation="C"), "postgresql")
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return None if value is None else _storable(value)


class UtcTime(TypeDecorator[datetime]):
    """Stored without a zone, so that no session setting can shift it."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


def _required(name: str, kind: Any, **options: Any) -> Column[Any]:
    return Column(name, kind, nullable=False, **options)


def _id() -> Column[int]:
    return Column("id", Integer, primary_key=True)


def _reference(name: str, table: str, *, key: bool = False) -> Column[int]:
    return Column(name, Integer, ForeignKey(f"{table}.id"), nullable=False, primary_key=key)


metadata = MetaData()

projects = Table("projects", metadata, _id(), _required("name", SafeText, unique=True))

testbeds = Table(
    "testbeds",
    metadata,
    _reference("project_id", "projects", key=True),
    Column("name", SafeText, primary_key=True),
)

pulls = Table(
    "pulls",
    metadata,
    _reference("project_id", "projects", key=True),
    Column("number", Integer, primary_key=True, autoincrement=False),
    _required("updated", UtcTime),
    Index("pulls_by_time", "project_id", "updated", "number"),
)

# For a commit known only as an ancestor, `position` is the latest place that it can take.
commits = Table(
    "commits",
    metadata,
    _reference("project_id", "projects", key=True),
    Column("sha", SafeText, primary_key=True),
    _required("position", BigInteger),
    _required("measured", Boolean),
)

runs = Table(
    "runs",
    metadata,
    _id(),
    _reference("project_id", "projects"),
    _required("digest", LargeBinary, unique=True),
    _required("testbed", SafeText),
    Column("sha", SafeText),
    _required("dirty", Boolean),
    Column("message", SafeText),
    Column("commit_time", UtcTime),
    Column("branch", SafeText),
    Column("pr", Integer),
    Column("base", SafeText),
    _required("mainline", Boolean),
    _required("position", BigInteger),
    _required("time", UtcTime),
    _required("source", SafeText),
    _required("benchmarks", Integer),
    _required("protocol", Text),
    _required("environment", Text),
    Index("runs_in_order", "project_id", "position", "time", "id"),
    Index("runs_by_testbed", "project_id", "testbed", "mainline", "position", "time", "id"),
    Index("runs_by_commit", "project_id", "sha"),
    Index("runs_by_pull", "project_id", "pr", "position", "time", "id"),
)

# `digest` stands in for the name and unit in the key: a name can be longer than a PostgreSQL index entry.
series = Table(
    "series",
    metadata,
    _id(),
    _reference("project_id", "projects"),
    _required("digest", LargeBinary),
    _required("name", SafeText),
    _required("unit", SafeText),
    _required("higher_is_better", Boolean),
    UniqueConstraint("project_id", "digest"),
)

# Spelt out, since a planner must see that a query's condition is the index's.
UNMEASURED = text("status <> 'measured'")

results = Table(
    "results",
    metadata,
    _reference("run_id", "runs", key=True),
    _reference("series_id", "series", key=True),
    _required("place", Integer),
    _required("higher_is_better", Boolean),
    _required("status", Text),
    Column("note", Text),
    *(Column(name, Double) for name in STATISTICS),
    Column("rounds", BigInteger),
    Index("unmeasured_results", "run_id", "series_id", "status", sqlite_where=UNMEASURED, postgresql_where=UNMEASURED),
    sqlite_with_rowid=False,
)


def _packed(name: str) -> Table:
    """Some of a run's numbers once more, in the form of `bench_db.packed`."""
    arrays = (_required("series_ids", LargeBinary), _required("numbers", LargeBinary))
    return Table(name, metadata, _reference("run_id", "runs", key=True), *arrays)


run_values = _packed("run_values")
run_ratios = _packed("run_ratios")

# Benchmarks' other metrics have tables like the three above, so that a query about results never meets them.
metric_series = Table(
    "metric_series",
    metadata,
    _id(),
    _reference("project_id", "projects"),
    _required("digest", LargeBinary),
    _required("name", SafeText),
    _required("metric", SafeText),
    _required("unit", SafeText),
    _required("higher_is_better", Boolean),
    _required("exact", Boolean),
    UniqueConstraint("project_id", "digest"),
)

readings = Table(
    "readings",
    metadata,
    _reference("run_id", "runs", key=True),
    _reference("series_id", "metric_series", key=True),
    _required("higher_is_better", Boolean),
    _required("value", Double),
    Column("note", Text),
    sqlite_with_rowid=False,
)

run_readings = _packed("run_readings")
reading_ratios = _packed("reading_ratios")

pairings = Table("pairings", metadata, _reference("run_id", "runs", key=True), _required("commits", Text))
policies = Table("policies", metadata, _reference("run_id", "runs", key=True), _required("document", Text))

# Of a run with readings, its key without and with them. `runs.digest` is the first, unless a twin had taken that.
run_keys = Table(
    "run_keys",
    metadata,
    _reference("run_id", "runs", key=True),
    _required("digest", LargeBinary),
    _required("whole", LargeBinary),
)

# A row for each time that a stored run gained readings, which tells a server that what it worked out is stale.
amendments = Table("amendments", metadata, _id(), _reference("run_id", "runs"))

# What no query looks into, kept apart so that it does not spread the other tables over more pages.
run_extras = Table("run_extras", metadata, _reference("run_id", "runs", key=True), _required("document", LargeBinary))

comparisons = Table(
    "comparisons",
    metadata,
    _id(),
    _reference("project_id", "projects"),
    _required("digest", LargeBinary, unique=True),
    _required("testbed", SafeText),
    Column("pr", Integer),
    _required("method", Text),
    Column("base", SafeText),
    Column("head", SafeText),
    _required("dirty", Boolean),
    Column("branch", SafeText),
    Column("message", SafeText),
    _required("time", UtcTime),
    _required("counts", Text),
    _required("document", LargeBinary),
    Index("comparisons_in_order", "project_id", "time", "id"),
    Index("comparisons_by_commit", "project_id", "head"),
    Index("comparisons_by_pull", "project_id", "pr", "time", "id"),
)

# Not a column of `comparisons`: SQLite would read through each `document`, profiles and all, to get to it.
comparison_tallies = Table(
    "comparison_tallies",
    metadata,
    _reference("comparison_id", "comparisons", key=True),
    _required("tally", Text),
)

tokens = Table(
    "tokens",
    metadata,
    _id(),
    _reference("project_id", "projects"),
    _required("digest", LargeBinary, unique=True),
    _required("name", SafeText),
    _required("can_write", Boolean),
    _required("created", UtcTime),
    Column("revoked", UtcTime),
)

edits = Table(
    "edits",
    metadata,
    _id(),
    _reference("project_id", "projects"),
    _required("digest", LargeBinary, unique=True),
    _required("document", Text),
)

hidden_runs = Table("hidden_runs", metadata, _reference("run_id", "runs", key=True))
hidden_comparisons = Table("hidden_comparisons", metadata, _reference("comparison_id", "comparisons", key=True))

# A row for each edit and each change of policy, after which all that was worked out about the project is stale.
revisions = Table("revisions", metadata, _id(), _reference("project_id", "projects"))

SERIES = {False: series, True: metric_series}
HIDDEN = {runs: hidden_runs.c.run_id, comparisons: hidden_comparisons.c.comparison_id}

ADDED_IN = {
    **dict.fromkeys((metric_series, readings, run_readings, amendments, comparison_tallies), "v0002"),
    **dict.fromkeys((run_ratios, reading_ratios, pairings, policies, run_keys), "v0003"),
    **dict.fromkeys((edits, hidden_runs, hidden_comparisons, revisions), "v0003"),
}


def exists(table: Table, version: str | None) -> bool:
    """Whether a store of that format has the table."""
    return ADDED_IN.get(table, "") <= (version or "")
