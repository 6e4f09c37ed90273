"""What the server and its client agree on: version 1 of the JSON API's shapes and limits."""

from typing import Annotated, Generic, TypeVar

from pydantic import Field

from bench_core.records import Comparison, Label, PullNumber, Record, StoredPolicy
from bench_core.store import Series

PREFIX = "/api/v1"
ARROW = "application/vnd.apache.arrow.stream"
JSON_LINES = "application/x-ndjson"

MAX_PAGE = 1000
MAX_COMMITS = 500
MAX_VALUE_RUNS = 100
MAX_UPLOAD_BYTES = 256 * 2**20
MAX_RECORD_BYTES = 32 * 2**20
MAX_RECORD_VALUES = 2_000_000
MAX_RECORD_CONTAINERS = 300_000
MAX_NESTING = 64

Item = TypeVar("Item")
Id = Annotated[int, Field(ge=1, lt=2**31)]
Limit = Annotated[int, Field(ge=1, le=MAX_PAGE, description="The most items on one page.")]


class Page(Record, Generic[Item]):
    items: list[Item]
    next: int | None = Field(description="Send it as `cursor` for the next page. Null on the last one.")


class Problem(Record):
    detail: str


class Access(Record):
    """What the request's token allows. Without a token, `project` is null."""

    project: str | None
    can_write: bool
    metrics: bool = Field(default=False, description="Whether the server keeps benchmarks' other metrics.")
    edits: bool = Field(default=False, description="Whether it keeps edits, ratios and policies, and has `/results`.")


class Listing(Record):
    project: Label
    testbed: Label | None = None
    cursor: Id | None = None
    limit: Limit = 100


class RunQuery(Listing):
    commit: list[Label] | None = Field(None, max_length=MAX_COMMITS, description="Ids or their beginnings.")
    pr: PullNumber | None = None
    mainline: bool | None = None
    dirty: bool | None = None


class Standing(Record):
    """A pull request's newest push on one testbed."""

    testbed: str
    comparison: Comparison | None
    problem: str | None = Field(description="Why there is no comparison.")


class Judging(Record):
    policy: StoredPolicy | None = Field(description="Null if no run of the default branch carries one.")


class SeriesValues(Record):
    series: Series
    values: list[float | None] = Field(description="One for each run asked for; null where it has none.")


class SeriesRatios(Record):
    series: Series
    ratios: list[tuple[int, int, float, float, float]] = Field(
        description="Each is a position in the runs asked for, one in that run's `paired`, log, error and flagged."
    )
