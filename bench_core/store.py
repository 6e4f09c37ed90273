"""What a store can do. `bench_db` implements it over SQL, and `bench_core.remote` over HTTP.

Runs are listed in commit order, oldest first: by commit time, corrected so that a commit follows its
ancestors, and then by when they were measured. Comparisons are listed by when they were measured.
In every listing, `last=n` keeps the newest n, and `before=id` keeps what comes before that run or comparison.

A benchmark's other metrics are series of their own, which a method gives only when asked with `metric` or `metrics`.
"""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Literal
from typing import Protocol as Interface

from pydantic import Field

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
    Time,
    Verdict,
)

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

MIN_COMMIT_PREFIX = 4


class NotFoundError(BenchError):
    """The store holds no such thing."""


class Receipt(Record):
    """Where a record is stored. `new` is false if the same content was there already."""

    kind: Literal["run", "comparison"]
    id: int
    new: bool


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


def metric_of(series: Series) -> Metric:
    return Metric.named(series.metric, series, exact=series.exact) if series.metric else Metric.of(series)


class Point(Record):
    """One result in a benchmark's history, without its samples and details."""

    run: RunSummary
    result: Result


class Store(Interface):
    def add(self, records: Sequence[Run | Comparison]) -> list[Receipt]:
        """Store all of the records or none. The same content is stored once."""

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

    def run(self, run_id: int) -> Run:
        """The run exactly as it was stored, or `NotFoundError`."""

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

    def comparison(self, comparison_id: int) -> Comparison:
        """The comparison exactly as it was stored, or `NotFoundError`."""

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


def require_whole(record: Run | Comparison) -> None:
    """A partial result would join the history, or take the place of a whole one."""
    if record.partial:
        raise BenchError("measuring was cut short, and a partial result is not stored. Measure again")


def every_result(store: Store, project: str, *, testbed: str | None = None) -> Iterator[tuple[RunSummary, Result]]:
    """All of a project's results in commit order, with one run in memory at a time."""
    for summary in store.runs(project, testbed=testbed):
        for result in store.run(summary.id).results:
            yield summary, result
