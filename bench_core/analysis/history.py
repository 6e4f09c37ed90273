"""One benchmark's stored results in commit order, with its noise and its shifts."""

import difflib
from collections.abc import Sequence

from pydantic import Field

from bench_core.analysis.conditions import caveats, obstacles
from bench_core.analysis.rows import shown_value
from bench_core.analysis.series import Line, read_branch_lines, read_lines
from bench_core.errors import BenchError
from bench_core.metrics import Metric
from bench_core.project.policy import Policy, matches
from bench_core.records import Record, Status, Time
from bench_core.store import NotFoundError, Series, Store

__all__ = ["BenchmarkHistory", "Entry", "read_histories"]

_MAX_LISTED = 10


class Entry(Record):
    """As in a comparison, `value` gives a time as Ops/s. `mean` and `max` are in the result's own unit."""

    commit: str | None
    dirty: bool
    branch: str | None
    message: str | None
    time: Time
    status: Status
    value: float | None
    mean: float | None
    max: float | None
    shift: float | None = Field(description="The size of the lasting change that first shows here.")
    differences: tuple[str, ...] = Field(description="What changed since the entry before, besides the code.")


class BenchmarkHistory(Record):
    name: str
    unit: str
    testbed: str
    setting: str | None = Field(description="Set where the testbed holds unlike ones.")
    mainline: bool = Field(description="False if only other branches have measured it.")
    noise: float | None = Field(description="One run's relative standard deviation about its level.")
    points: tuple[Entry, ...]


def read_histories(
    store: Store,
    project: str,
    name: str,
    policy: Policy,
    *,
    testbed: str | None = None,
    last: int | None = None,
) -> list[BenchmarkHistory]:
    """A history for each testbed, lane and unit of the one benchmark that `name` means."""
    chosen, labels = _choose(store.series(project), name), store.testbeds(project)
    places = [(series, label) for series in chosen for label in labels if testbed in (None, label)]
    lines = [line for s, label in places for line in read_lines(store, project, s, label, policy, last)]
    lines = lines or [line for s, label in places for line in read_branch_lines(store, project, s, label, last)]
    if not lines:
        raise NotFoundError(f"{chosen[0].name} has no results on {testbed!r}. The testbeds are {', '.join(labels)}")
    return [_history(line) for line in lines]


def _choose(every: Sequence[Series], name: str) -> list[Series]:
    """By the whole name, else as a pattern, else as a part of a name."""
    names = sorted({series.name for series in every})
    fitting = (
        [each for each in names if each == name]
        or [each for each in names if matches(each, [name])]
        or [each for each in names if name.casefold() in each.casefold()]
    )
    if not fitting:
        tests = {each.rpartition("::")[2]: each for each in names} | {each: each for each in names}
        close = difflib.get_close_matches(name, tests, n=1)
        hint = f" Did you mean {tests[close[0]]!r}?" if close else ""
        raise NotFoundError(f"no stored run has a benchmark {name!r}.{hint}")
    if len(fitting) > 1:
        listing = "".join(f"\n  {each!r}" for each in fitting[:_MAX_LISTED])
        more = f"\n  and {len(fitting) - _MAX_LISTED} more" if len(fitting) > _MAX_LISTED else ""
        raise BenchError(f"{name!r} fits {len(fitting)} benchmarks. Name one of them:{listing}{more}")
    return [series for series in every if series.name == fitting[0]]


def _history(line: Line) -> BenchmarkHistory:
    points = line.points
    at_commit = {group.run.commit or group.run.id: group.shifts[0].change for group in line.shifts}
    shifts = {point.run.id: at_commit.get(point.run.commit or point.run.id) for point in line.steady}
    return BenchmarkHistory(
        name=points[-1].result.name,
        unit=Metric.of(points[-1].result).shown_unit,
        testbed=line.testbed,
        setting=line.setting,
        mainline=points[-1].run.mainline,
        noise=line.noise,
        points=tuple(
            Entry(
                **point.run.model_dump(include={"commit", "dirty", "branch", "message"}),
                **point.result.model_dump(include={"status", "mean", "max"}),
                time=point.run.commit_time or point.run.time,
                value=shown_value(point.result),
                shift=shifts.get(point.run.id),
                differences=(*obstacles(before.run, point.run), *caveats(before.run, point.run)),
            )
            for before, point in zip([points[0], *points], points, strict=False)
        ),
    )
