"""What a store can do. `bench_db` implements it over SQL, and `bench_core.remote` over HTTP.

Runs are listed in commit order, oldest first: by commit time, corrected so that a commit follows its
ancestors, and then by when they were measured. Comparisons are listed by when they were measured.
In every listing, `last=n` keeps the newest n, and `before=id` keeps what comes before that run or comparison.

A benchmark's other metrics are series of their own, which a method gives only when asked with `metric` or `metrics`.

Edits are in effect in all that is read. What is deleted is in no listing, though its id still opens it, and a renamed
benchmark has its newest name everywhere. Only `contents` and `original=True` show the records as they were stored.
"""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal
from typing import Protocol as Interface

from pydantic import Field

from bench_core.edits import Edit
from bench_core.errors import BenchError
from bench_core.metrics import Metric
from bench_core.records import (
    Comparison,
    Environment,
    Method,
    Protocol,
    Record,
    Result,
    Run,
    StoredPolicy,
    Time,
    Verdict,
)

if TYPE_CHECKING:
    import numpy as np
    import pyarrow as pa
    from numpy.typing import NDArray

MIN_COMMIT_PREFIX = 4

Kind = Literal["run", "comparison", "edit"]
Storable = Run | Comparison | Edit

# What a clone adds to a result file depends on its depth and its settings, and must not make the same file a new run.
_FROM_THE_CLONE = {"ancestors", "message", "commit_time", "default_branch", "policy"}


class NotFoundError(BenchError):
    """The store holds no such thing."""


class Receipt(Record):
    """Where a record is stored. `new` is false if the same content was there already."""

    kind: Kind
    id: int
    new: bool


class Item(Record):
    """A run or a comparison in a store's table of contents."""

    kind: Literal["run", "comparison"]
    id: int
    key: str = Field(description="Names it by its content, in any store.")
    whole_key: str = Field(description="The same with its other metrics, so it changes when a run gains some.")
    time: Time = Field(description="When it was measured or, if it did not say, stored.")
    hidden: bool = Field(description="Whether it is deleted.")


class RunSummary(Record):
    """A stored run without its results, ancestors and details."""

    id: int
    project: str
    testbed: str
    commit: str | None
    dirty: bool
    message: str | None
    commit_time: Time | None
    branch: str | None
    pr: int | None
    base: str | None
    mainline: bool
    time: Time = Field(description="When it was measured or, if the source did not say, stored.")
    source: str
    environment: Environment
    protocol: Protocol
    benchmarks: int
    paired: tuple[str, ...] = Field(default=(), description="The commits that it was compared with in lock step.")


class ComparisonSummary(Record):
    """A stored comparison without its rows. `dirty`, `branch` and `message` describe the head side.

    `counts` are the comparison's `reported` ones.
    """

    id: int
    project: str
    testbed: str
    pr: int | None
    method: Method
    base: str | None
    head: str | None
    dirty: bool
    branch: str | None
    message: str | None
    time: Time = Field(description="When it was measured or, if it did not say, stored.")
    counts: dict[Verdict, int]
    worse: dict[str, int] = Field(default={}, description="By metric, the rows in which it is `worse`.")
    better: dict[str, int] = Field(default={}, description="By metric, the rows in which it is `better`.")
    reached: int | None = Field(default=None, description="The rows that the change can affect, if that is known.")


class Series(Record):
    """One benchmark in one unit, or one of its other metrics. The flags are those of the run stored last."""

    name: str
    unit: str
    higher_is_better: bool
    metric: str | None = Field(default=None, description="Such as `peak-memory`. Null for the benchmark's own result.")
    exact: bool = False


def identity(series: Series) -> tuple[str, str, str]:
    """What tells one series from another, and sorts them."""
    return series.name, series.metric or "", series.unit


def metric_of(series: Series) -> Metric:
    return Metric.named(series.metric, series, exact=series.exact) if series.metric else Metric.of(series)


class Point(Record):
    """One result in a benchmark's history, without its samples and details."""

    run: RunSummary
    result: Result


class Store(Interface):
    def add(self, records: Sequence[Storable]) -> list[Receipt]:
        """Store all of the records or none. The same content is stored once."""

    def restore(self, records: Iterable[tuple[Storable, datetime | None]]) -> list[Receipt]:
        """`add`, with each record's `Item.time` in another store. One that has no time of its own is placed by it."""

    def projects(self) -> list[str]:
        """Sorted by name."""

    def testbeds(self, project: str) -> list[str]:
        """The labels of the project's runs and comparisons, sorted."""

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
        """The runs that pass every filter given. Each of `commits` is an id or its first 4+ digits."""

    def run(self, run_id: int, *, original: bool = False) -> Run:
        """The run, or `NotFoundError`. With `original` it is exactly as it was stored, whatever was renamed since."""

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
        """The comparisons that pass every filter given. `commit` is the head's id, or its beginning."""

    def comparison(self, comparison_id: int, *, original: bool = False) -> Comparison:
        """The comparison, or `NotFoundError`. `original` is as for `run`."""

    def series(self, project: str, *, metrics: bool = False) -> list[Series]:
        """Every benchmark that one of the project's runs holds, sorted by name and unit.

        With `metrics`, their other metrics instead, sorted by name, metric and unit.
        """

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
        """One series over the mainline runs that hold it, dirty runs and unmeasured results included.

        With `metric`, each point's result stands for that metric's reading, and has its value as the `median`.
        """

    def values(self, run_ids: Sequence[int], *, metrics: bool = False) -> "dict[Series, NDArray[np.float64]]":
        """`Result.value` of every series measured in any of the runs: shape `[len(run_ids)]`, NaN where not.

        This is the fast way to read many runs. With `metrics`, it gives the values of the other metrics instead.
        """

    def ratios(
        self, run_ids: Sequence[int], *, metrics: bool = False, name: str | None = None
    ) -> "dict[Series, NDArray[np.float64]]":
        """The lock-step ratios of every series that has one in any of the runs, or of the benchmark `name` alone.

        The shape is `[len(run_ids), 2, 3]`: the run, the position in its `paired`, and `log`, `error` and `flagged`
        as 0 or 1. Where there is no ratio, all three are NaN.
        """

    def result_table(self, project: str, run_ids: Sequence[int]) -> "pa.Table":
        """The results of those of the runs that are the project's, in order, as an Arrow table.

        Its columns are `analysis.tables.OF_RESULT` and one for each other metric. It is the fast way to read them all.
        """

    def edits(self, project: str) -> list[Edit]:
        """All that were ever made, undone ones and undoings included, oldest first."""

    def contents(self, project: str) -> list[Item]:
        """Every run and then every comparison, deleted ones included, in the order in which they were stored."""

    def policy(self, project: str) -> StoredPolicy | None:
        """That of the last clean run of the default branch, in commit order, which carries one."""


def record_key(record: Storable, *, metrics: bool = False) -> str:
    """A digest of the content, which is the same in every store and after every release.

    Defaults are left out, so that a field added later does not make old content new. So are a run's other metrics,
    unless asked for: a file gives more of them after an upgrade or a new setting.
    """
    if isinstance(record, Edit):
        return record.key
    if isinstance(record, Comparison):
        content = record.model_dump_json(exclude_defaults=True, exclude={"counts", "reported"})
    else:
        left_out: dict[str, Any] = dict.fromkeys(_FROM_THE_CLONE, True)
        if not metrics:
            left_out["results"] = {"__all__": {"metrics"}}
        content = f"{record.mainline}{record.model_dump_json(exclude_defaults=True, exclude=left_out)}"
    return hashlib.sha256(content.encode()).hexdigest()


def require_whole(record: Storable) -> None:
    """A partial result would join the history, or take the place of a whole one."""
    if not isinstance(record, Edit) and record.partial:
        raise BenchError("measuring was cut short, and a partial result is not stored. Measure again")


def every_result(store: Store, project: str, *, testbed: str | None = None) -> Iterator[tuple[RunSummary, Result]]:
    """All of a project's results in commit order, with one run in memory at a time."""
    for summary in store.runs(project, testbed=testbed):
        for result in store.run(summary.id).results:
            yield summary, result
