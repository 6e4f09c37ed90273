"""One benchmark's stored results in commit order, with its noise and its shifts."""

import difflib
from collections.abc import Sequence

from pydantic import Field

from bench_core.analysis.conditions import caveats, obstacles
from bench_core.analysis.series import Line, read_branch_lines, read_lines
from bench_core.analysis.shifts import Shift
from bench_core.errors import BenchError
from bench_core.project.policy import Policy, matches
from bench_core.records import Record, Status, Time
from bench_core.store import NotFoundError, Series, Store, metric_of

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
    moved: Shift | None = Field(default=None, description="Of a metric: the whole shift, which may have no size.")
    level: float | None = Field(default=None, description="Chained from lock-step ratios, where there are such.")


class BenchmarkHistory(Record):
    name: str
    unit: str
    testbed: str
    setting: str | None = Field(description="Set where the testbed holds unlike ones.")
    mainline: bool = Field(description="False if only other branches have measured it.")
    noise: float | None = Field(description="One run's relative standard deviation about its level.")
    points: tuple[Entry, ...]
    metric: str | None = Field(default=None, description="Set in the history of one of a benchmark's other metrics.")
    metrics: tuple["BenchmarkHistory", ...] = Field(default=(), description="The histories of its other metrics.")


def read_histories(
    store: Store,
    project: str,
    name: str,
    policy: Policy,
    *,
    testbed: str | None = None,
    last: int | None = None,
    metric: str | None = None,
) -> list[BenchmarkHistory]:
    """A history for each testbed, lane and unit of the one benchmark that `name` means, or of its `metric`."""
    chosen, labels = _choose(store.series(project), name), store.testbeds(project)
    name = chosen[0].name
    others = [series for series in store.series(project, metrics=True) if series.name == name]
    if metric is not None:
        chosen = [series for series in others if series.metric == metric]
        if not chosen:
            known = ", ".join(dict.fromkeys(repr(series.metric) for series in others))
            raise NotFoundError(f"{name} has no metric {metric!r}. It has {known or 'no other metrics'}")

    def read(wanted: Sequence[Series], *, mainline: bool) -> list[Line]:
        places = [(series, label) for series in wanted for label in labels if testbed in (None, label)]
        if mainline:
            return [line for s, label in places for line in read_lines(store, project, s, label, policy, last)]
        return [line for s, label in places for line in read_branch_lines(store, project, s, label, last)]

    lines = read(chosen, mainline=True) or read(chosen, mainline=False)
    if not lines:
        raise NotFoundError(f"{name} has no results on {testbed!r}. The testbeds are {', '.join(labels)}")
    beside: dict[tuple[str, str | None], list[Line]] = {}
    for line in [] if metric else read(others, mainline=lines[0].points[-1].run.mainline):
        beside.setdefault((line.testbed, line.setting), []).append(line)
    return [_history(line, beside.pop((line.testbed, line.setting), [])) for line in lines]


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


def _history(line: Line, others: Sequence[Line] = ()) -> BenchmarkHistory:
    points = line.points
    at_commit = {group.run.commit or group.run.id: group.shifts[0] for group in line.shifts}
    chained = {one.run.id: level for one, level, on in zip(line.steady, line.levels, line.paired, strict=True) if on}
    shifts = {point.run.id: at_commit.get(point.run.commit or point.run.id) for point in line.steady}
    return BenchmarkHistory(
        name=points[-1].result.name,
        unit=metric_of(line.series).shown_unit,
        metric=line.series.metric,
        metrics=tuple(map(_history, others)),
        testbed=line.testbed,
        setting=line.setting,
        mainline=points[-1].run.mainline,
        noise=line.noise,
        points=tuple(
            Entry(
                **point.run.model_dump(include={"commit", "dirty", "branch", "message"}),
                **point.result.model_dump(include={"status", "mean", "max"}),
                time=point.run.commit_time or point.run.time,
                value=line.shown(point),
                shift=shift.change if (shift := shifts.get(point.run.id)) else None,
                moved=shift if line.series.metric else None,
                level=chained.get(point.run.id),
                differences=(*obstacles(before.run, point.run), *caveats(before.run, point.run)),
            )
            for before, point in zip([points[0], *points], points, strict=False)
        ),
    )
