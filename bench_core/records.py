"""Frozen records that the readers, the judge, the store and the reports exchange.

A record that exists is safe to store and to serve: its numbers are finite, its times are UTC, and its text
holds no NUL or lone surrogate.
"""

import hashlib
import math
from collections import Counter
from collections.abc import Iterable
from datetime import UTC, datetime
from enum import StrEnum
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    computed_field,
    model_validator,
)

SECONDS = "s"
OPS = "ops/s"
DETACHED = "(detached head)"
MAX_NAME_LENGTH = 4096
MAX_LABEL_LENGTH = 255
MAX_BENCHMARKS = 100_000
MAX_PAIRED = 2
MAX_STACKS, MAX_FRAMES, MAX_DEPTH = 300, 300, 64


def _storable(value: Any) -> Any:
    """Replace what PostgreSQL or strict JSON would refuse, at any depth."""
    if type(value) is str and value.isprintable():
        return value
    if isinstance(value, str):
        return value.encode("utf-8", "backslashreplace").decode().replace("\0", "\\x00")
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if isinstance(value, dict):
        return {_storable(key): _storable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_storable(item) for item in value]
    return value


def shortened(text: str, limit: int = MAX_NAME_LENGTH) -> str:
    """Text within `limit` characters. A digest of the whole keeps different texts different."""
    text = str(_storable(text))
    if len(text) <= limit:
        return text
    return f"{text[: min(limit - 17, 200)]}…{hashlib.sha256(text.encode()).hexdigest()[:16]}"


def _utc(time: datetime) -> datetime:
    try:
        return time.replace(tzinfo=UTC) if time.tzinfo is None else time.astimezone(UTC)
    except OverflowError as error:
        raise ValueError("the time is out of range") from error


def _require_unique(keys: Iterable[tuple[str, str]]) -> None:
    for (name, _unit), count in Counter(keys).items():
        if count > 1:
            raise ValueError(f"the benchmark {name!r} appears {count} times")


Text = Annotated[str, BeforeValidator(_storable)]
Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME_LENGTH), BeforeValidator(_storable)]
Label = Annotated[str, Field(min_length=1, max_length=MAX_LABEL_LENGTH), BeforeValidator(_storable)]
SuiteOption = Annotated[str, Field(pattern=r"^--(isolate$|harness=|needs=)"), BeforeValidator(_storable)]
Details = Annotated[dict[str, Any], BeforeValidator(_storable)]
Time = Annotated[datetime, AfterValidator(_utc)]
Count = Annotated[int, Field(ge=0, lt=2**63)]
PullNumber = Annotated[int, Field(ge=1, lt=2**31)]


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, validate_by_name=True, serialize_by_alias=True)

    def replace(self, **changes: Any) -> Self:
        """A copy with some fields changed, checked like a new record."""
        return type(self)(**{**dict(self), **changes})


class Verdict(StrEnum):
    SLOWER = "slower"
    FASTER = "faster"
    SAME = "same"
    UNSURE = "unsure"
    INCOMPARABLE = "incomparable"
    ADDED = "added"
    REMOVED = "removed"
    FAILED = "failed"
    SKIPPED = "skipped"


class MetricVerdict(StrEnum):
    WORSE = "worse"
    BETTER = "better"
    SAME = "same"
    UNSURE = "unsure"


class Method(StrEnum):
    PAIRED = "paired"
    HISTORY = "history"
    FILES = "files"
    FIXED = "fixed"


class Status(StrEnum):
    """What became of one benchmark on one side. All but `MEASURED` come with a note."""

    MEASURED = "measured"
    FAILED = "failed"
    SKIPPED = "skipped"
    INCOMPARABLE = "incomparable"


class Environment(Record):
    """Where a run was measured. None means that the source did not say."""

    cpu: Text | None = None
    cores: Count | None = None
    gpu: Text | None = None
    system: Text | None = None
    architecture: Text | None = None
    python: Text | None = None
    packages: dict[Text, Text] = {}


class Protocol(Record):
    """How a run was measured: `blocks` by this tool's own worker, `plain` by any other tool."""

    timing: Literal["blocks", "plain"] = "plain"
    fixed_allocator: bool = False
    statistic: Literal["median", "mean"] = "median"


class Ratio(Record):
    """What lock step found between an earlier commit and a run's own.

    `log` is the logarithm of how many times better the run's commit is, and `error` is its standard error. Both are 0
    where the change reaches nothing. It is `flagged` if the verdict was that something changed.
    """

    log: float = Field(default=0.0, ge=-50, le=50)
    error: float = Field(default=0.0, ge=0, le=50)
    flagged: bool = False


Ratios = Annotated[
    tuple[Ratio | None, ...],
    Field(max_length=MAX_PAIRED, description="Against each of the run's `paired` commits. Null where there is none."),
]


class Reading(Record):
    """One of a benchmark's other metrics in one run. `samples` has the value that each process gave."""

    unit: Label
    value: float
    higher_is_better: bool = False
    exact: bool = False
    samples: tuple[float, ...] = ()
    note: Text | None = None
    ratios: Ratios = ()


class Result(Record):
    """One benchmark in one run. Statistics are per call, in `unit`; every time is in `SECONDS`."""

    name: Name
    unit: Label = SECONDS
    higher_is_better: bool = False
    status: Status = Status.MEASURED
    note: Text | None = None
    median: float | None = None
    mean: float | None = None
    min: float | None = None
    max: float | None = None
    stddev: float | None = None
    q1: float | None = None
    q3: float | None = None
    rounds: Count | None = None
    samples: tuple[float, ...] = ()
    details: Details = Field(default_factory=dict)
    metrics: dict[Label, Reading] = Field(default_factory=dict, description="By name, such as `peak-memory`.")
    ratios: Ratios = ()

    @model_validator(mode="after")
    def _measured_has_a_value(self) -> Self:
        if self.status is Status.MEASURED and self.value is None:
            raise ValueError("a measured result needs a median or a mean")
        return self

    @property
    def value(self) -> float | None:
        """The most robust statistic that the source gave."""
        return self.mean if self.median is None else self.median


class StoredPolicy(Record):
    """A project's thresholds and mutes, as its `[tool.bench]` gave them."""

    threshold: float = Field(ge=0)
    thresholds: dict[Text, Annotated[float, Field(ge=0)]] = Field(default={}, description="By pattern, in order.")
    mute: tuple[Text, ...] = ()
    metric_thresholds: dict[Label, Annotated[float, Field(ge=0)]] = {}
    directions: dict[Label, bool] = Field(default={}, description="Whether higher is better, by metric.")


class Run(Record):
    """One suite measured once, at one commit, on one testbed."""

    project: Label = "default"
    testbed: Label = "cpu"
    commit: Label | None = None
    dirty: bool = False
    message: Text | None = None
    commit_time: Time | None = None
    branch: Label | None = None
    default_branch: Label | None = None
    pr: PullNumber | None = None
    base: Label | None = Field(default=None, description="The commit that this run should be compared with.")
    ancestors: tuple[Label, ...] = Field(default=(), description="Recent first-parent ancestors, nearest first.")
    time: Time | None = Field(default=None, description="When it was measured, if the source says.")
    source: Label = Field(default="bench", description="The tool or file format that it came from.")
    environment: Environment = Environment()
    protocol: Protocol = Protocol()
    details: Details = Field(default_factory=dict)
    partial: bool = Field(default=False, description="Measuring was cut short. No store takes it.")
    paired: tuple[Label, ...] = Field(
        default=(),
        max_length=MAX_PAIRED,
        description="The commits that it was compared with in lock step: the last measured, and at times an anchor.",
    )
    policy: StoredPolicy | None = Field(default=None, description="It counts only on the default branch.")
    results: tuple[Result, ...] = Field(min_length=1, max_length=MAX_BENCHMARKS)

    @model_validator(mode="after")
    def _results_are_unique(self) -> Self:
        _require_unique((result.name, result.unit) for result in self.results)
        return self

    @property
    def mainline(self) -> bool:
        """Whether it belongs to the default branch's history. A source that knows no branches counts."""
        defaults = (self.default_branch,) if self.default_branch else ("main", "master")
        return self.pr is None and (self.branch is None or self.branch in defaults)


class Code(Record):
    """A function by its qualified name, or `<module>`. `file` starts at the repository's root, if it lies there."""

    function: Text
    file: Text | None = None
    line: Count | None = None


class Cause(Record):
    """One way in which the change reaches a benchmark.

    It `runs` a changed function, `uses` a changed constant or class, `imports` changed code that acts when it is
    loaded, or `reads` a changed file. In `doubt`, tracing could not rule the change out, and `why` says what hid it.
    """

    how: Literal["runs", "uses", "imports", "reads", "doubt"]
    name: Text | None = None
    file: Text | None = None
    line: Count | None = None
    why: Text | None = None


class Hotspot(Code):
    """A function behind a change. `base` and `head` are its part of one call: seconds, or a metric's own unit."""

    base: float
    head: float
    share: float | None = Field(default=None, description="Its part of the measured change, from 0 to 1.")
    lines: tuple[Count, ...] = Field(default=(), max_length=100, description="Its lines that the change touched.")
    side: Literal["base", "head"] = Field(default="head", description="Whose lines: the base's if head lacks it.")


class Stack(Record):
    """The seconds of one call that were spent in the last of `frames`, which are positions in `Profile.frames`."""

    frames: tuple[Count, ...] = Field(min_length=1, max_length=MAX_DEPTH)
    base: float = Field(ge=0)
    head: float = Field(ge=0)


class Profile(Record):
    """Where one call's time goes on both sides. Each side's stacks add up to its measured time."""

    frames: tuple[Code, ...] = Field(max_length=MAX_FRAMES)
    stacks: tuple[Stack, ...] = Field(max_length=MAX_STACKS)

    @model_validator(mode="after")
    def _frames_exist(self) -> Self:
        if any(max(stack.frames) >= len(self.frames) for stack in self.stacks):
            raise ValueError("a stack names a frame that the profile lacks")
        return self


class MetricChange(Record):
    """One of a benchmark's other metrics on both sides. `change` is positive when head is better.

    As in a `Row`, it is how many times better head is, less one. It is None where a side is zero or below.
    """

    unit: Label
    base: float | None = None
    head: float | None = None
    change: float | None = None
    low: float | None = None
    high: float | None = None
    verdict: MetricVerdict
    notes: tuple[Text, ...] = ()
    hotspots: tuple[Hotspot, ...] = ()
    watched: Count | None = Field(
        default=None, description="Calls whose memory was watched. A rarer peak may have been missed."
    )


class Trial(Record):
    """One side's `definition` of a benchmark, run on both sides' code. The other fields are as in a `Row`.

    Where the definition does not run on the other side there are no numbers, and `notes` say why.
    """

    definition: Literal["base", "head"]
    base: float | None = None
    head: float | None = None
    change: float | None = None
    low: float | None = None
    high: float | None = None
    verdict: Verdict
    notes: tuple[Text, ...] = ()
    mean: float | None = None
    max: float | None = None
    pairs: Count | None = None
    watched: Count | None = None
    hotspots: tuple[Hotspot, ...] = ()
    profile: Profile | None = None
    times: tuple[tuple[float, float], ...] = ()
    metrics: dict[Label, MetricChange] = Field(default_factory=dict)


class Row(Record):
    """One benchmark on both sides. `change` is positive when head is better.

    `low` to `high` is its 95% interval. Times are given as Ops/s. `mean` and `max` describe the head side in
    the result's own unit, so in seconds.
    """

    name: Name
    unit: Label = OPS
    base: float | None = None
    head: float | None = None
    change: float | None = None
    low: float | None = None
    high: float | None = None
    verdict: Verdict
    notes: tuple[Text, ...] = ()
    mean: float | None = None
    max: float | None = None
    threshold: float | None = Field(default=None, description="Set where it differs from the comparison's.")
    muted: bool = False
    pairs: Count | None = Field(default=None, description="Process pairs behind a paired verdict.")
    watched: Count | None = Field(
        default=None, description="Calls watched in a row. A cost that is paid less often may have been missed."
    )
    clock: Literal["cpu", "unqueued", "wall", "custom"] | None = Field(
        default=None, description="What timed both sides. Only `cpu` and `unqueued` leave out other programs' time."
    )
    hotspots: tuple[Hotspot, ...] = ()
    trial: Trial | None = Field(default=None, description="Set where the change touches the benchmark itself.")
    reached: bool | None = Field(default=None, description="Whether the change can affect it, if that was worked out.")
    causes: tuple[Cause, ...] = Field(default=(), description="The first few ways in which it is reached.")
    metrics: dict[Label, MetricChange] = Field(default_factory=dict, description="By name, such as `peak-memory`.")
    times: tuple[tuple[float, float], ...] = Field(
        default=(), description="Of a row that is not `same`: each pair's seconds per call, on base and head."
    )
    profile: Profile | None = Field(default=None, description="Of a `slower` or `faster` row.")
    cost: float | None = Field(default=None, description="The wall seconds that one pair spends on it.")

    @property
    def untouched(self) -> bool:
        """The change does not reach it, and measuring gave no sign of the contrary."""
        if self.reached is not False or self.reported is not Verdict.SAME:
            return False
        return all(each.verdict is MetricVerdict.SAME for each in self.metrics.values())

    @property
    def reported(self) -> Verdict:
        """The verdict that reports give: the trial's, unless that would hide bad news or say less than the row."""
        own, trial = self.verdict, self.trial
        if trial is None:
            return own
        if trial.verdict in (Verdict.SLOWER, Verdict.FAILED):
            return trial.verdict
        if own in (Verdict.SLOWER, Verdict.FAILED):
            return own
        if trial.change is None:
            # The two sides may have done different work, and nothing else could be compared.
            return own if self.change is None else Verdict.UNSURE
        return own if self.change is None and trial.verdict is Verdict.SAME else trial.verdict

    @property
    def verdicts(self) -> set[Verdict]:
        """What the gate goes by: the reported verdict, and what became of a benchmark with one side missing."""
        return {self.reported, self.verdict} if self.change is None else {self.reported}


class Side(Record):
    """One side of a comparison. `measured` is the merge commit, if that was run in place of `commit`."""

    commit: Label | None = None
    measured: Label | None = None
    dirty: bool = False
    branch: Label | None = None
    message: Text | None = None
    file: Text | None = Field(default=None, description="The result file, when two files were compared.")
    environment: Environment = Environment()
    protocol: Protocol = Protocol()


class Shard(Record):
    """Part `index` of `count`, from 1, of a suite of `rows` benchmarks."""

    index: Count
    count: Count
    rows: Count


class Comparison(Record):
    """The one record behind the terminal table, the comment, the API and the pages."""

    schema_version: Literal[1] = Field(default=1, alias="schema")
    method: Method
    threshold: float = Field(ge=0)
    project: Label = "default"
    testbed: Label = "cpu"
    pr: PullNumber | None = None
    base: Side
    head: Side
    time: Time | None = None
    shard: Shard | None = None
    partial: bool = Field(default=False, description="Measuring was cut short. No store takes it.")
    notes: tuple[Text, ...] = ()
    uncovered: tuple[Code, ...] = Field(default=(), description="Changed functions that no benchmark runs.")
    arguments: tuple[Text, ...] = Field(default=(), description="What was typed for the suite, after `--`.")
    options: tuple[SuiteOption, ...] = Field(default=(), description="The typed options that made the suite run.")
    rows: tuple[Row, ...] = Field(max_length=MAX_BENCHMARKS)

    @model_validator(mode="after")
    def _rows_are_unique(self) -> Self:
        _require_unique((row.name, row.unit) for row in self.rows)
        return self

    @computed_field  # type: ignore[prop-decorator]
    @property
    def counts(self) -> dict[Verdict, int]:
        found = Counter(row.verdict for row in self.rows)
        return {verdict: found[verdict] for verdict in Verdict}

    @computed_field  # type: ignore[prop-decorator]
    @property
    def reported(self) -> dict[Verdict, int]:
        """The counts that reports show and the gate goes by. They differ from `counts` only through trials."""
        found = Counter(row.reported for row in self.rows)
        return {verdict: found[verdict] for verdict in Verdict}
